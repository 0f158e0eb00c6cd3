"""Says why records stopped, and sorts them so that one outage has one cause."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from counterfoil.control.console_app import words
from counterfoil.core import ids
from counterfoil.core.record import Record
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.outcome_codec import decode_error

# An error with more wordings than this probably names each write, so its wording is ignored.
_MAX_WORDINGS = 3
# A word with a digit is taken for an id or an amount, unless it could be an HTTP status.
_PARTICULAR = re.compile(r"(?<!\S)(?![45]\d\d\W?(?!\S))(?=\S*\d)\S+")
# The library's own errors say no more than the state does.
_OWN_ERRORS = {
    "AmbiguousOutcome": "The provider's answer was unclear",
    "RetryableFailure": "The provider could not take it",
    "TerminalFailure": "The provider refused it",
    "UserActionRequired": "The provider asks for a person",
}


class Cause(NamedTuple):
    """`text` is for the reader. `kind` and `wording` are digests, which an address may hold."""

    text: str
    kind: str
    wording: str


async def causes(codec: StorageCodec, records: Sequence[Record], payloads: bool) -> list[Cause]:
    """Without `payloads`, no error's message is shown, as it can quote one."""
    errors = {text: await decode_error(codec, text) for text in {r.error for r in records}}
    found = []
    for record in records:
        error = errors[record.error]
        kind, message = (error.type or "", error.message) if error else ("", "")
        name = words.sentence(record.reason or "") or _OWN_ERRORS.get(kind, kind)
        name = text = name or "No cause can be shown"
        if payloads and message:
            is_plain = kind in _OWN_ERRORS and not record.reason
            text = words.sentence(message) if is_plain else f"{name}: {message}"
        wording = message[:300]
        for part in ids.key_of(record.id):
            # A short key could also be an ordinary word, or a part of one.
            wording = wording.replace(part, "0") if len(part) > 3 else wording
        wording = _PARTICULAR.sub("0", wording)
        found.append(Cause(text, _digest(name), _digest(f"{name}\n{wording}")))
    return found


def of_flags(record: Record) -> Cause:
    text = "; ".join(map(words.flag_meaning, record.flags))
    return Cause(text, _digest(text), _digest(text))


def keys(found: Sequence[Cause]) -> list[str]:
    """The group of each cause: its wording, or only its kind if that has one wording or many."""
    wordings = defaultdict(set)
    for cause in found:
        wordings[cause.kind].add(cause.wording)
    return [c.wording if 1 < len(wordings[c.kind]) <= _MAX_WORDINGS else c.kind for c in found]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
