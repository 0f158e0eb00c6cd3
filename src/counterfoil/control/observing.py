"""Takes the provider's word for `Control`: finds its record, applies it, and says what it did."""

import shlex
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from counterfoil.common.text import printable, trimmed
from counterfoil.control import views
from counterfoil.core import accepted, advice, ids
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.observations import FAILED, HAPPENED, ObservationCode
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine import observing
from counterfoil.engine.codec import size_of
from counterfoil.engine.engine import Engine
from counterfoil.engine.observing import OutputCheck, Verdict
from counterfoil.engine.outcome_codec import MAX_STORED_BYTES
from counterfoil.store.evidence import EvidenceStore, KeptEvidence, evidence_store

_MESSAGES = {
    ObservationCode.APPLIED: "It is settled.",
    ObservationCode.AGREES: "The record already says so.",
    ObservationCode.DUPLICATE: "This was reported before.",
    ObservationCode.FLAGGED: "This disagrees with the record.",
    ObservationCode.KEPT: "It is kept, but settles nothing yet: it may be about another call.",
    ObservationCode.EARLY: "No caller has asked for it yet. It is on record, and will not be sent.",
    ObservationCode.NEEDS_OUTPUT: "It will not be sent again, and waits for its output.",
    ObservationCode.BAD_OUTPUT: "It will not be sent again, but its output was not taken.",
}
_UNMATCHED = "No record matches it yet, so it is kept. To list what is kept: counterfoil evidence"
_UNCHECKED = "The output could not be checked here, so a worker that has the command will do that."


@dataclass(frozen=True)
class Observation:
    """What came of one piece of evidence.

    Attributes:
        id: The id of the record, or None if none matches yet.
        state: The record's state afterwards, or None if there is no record.
        code: `applied`, `agrees`, `duplicate`, `flagged`, `kept`, `early`, `needs_output` or
            `bad_output`.
        message: The same in words, with what to do next.
        flags: The record's flags afterwards.
    """

    id: str | None
    state: State | None
    code: str
    message: str
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class EvidenceView:
    """Evidence that no record has used yet. `digest` names it, and `id` is a command id."""

    digest: str
    outcome: str
    command: str | None
    id: str | None
    provider_key: str | None
    reference: str | None
    receipt: str | None
    source: str
    output: Any
    observed_at: datetime


def require_valid(given: KeptEvidence) -> None:
    """Raises `ValueError` unless `given` names a write and says what became of it."""
    if given.outcome not in (HAPPENED, FAILED):
        raise ValueError(f"outcome must be {HAPPENED} or {FAILED}")
    names = {"provider_key": given.provider_key, "reference": given.reference}
    if given.command_id is None and not any(value is not None for value in names.values()):
        raise ValueError("Name the write by its id, its provider_key or its reference.")
    for name, value in (names | {"receipt": given.receipt, "source": given.source}).items():
        if value is not None and not accepted.is_name(value):
            raise ValueError(
                f"{name} must be text of 1 to {accepted.MAX_NAME_CHARS} printable characters, "
                "with no space at either end"
            )
    if given.command is not None:
        ids.check_name(given.command)
    if given.command_id is not None and not _is_id(given.command_id):
        raise ValueError("An id is the command's name, a colon and the key, as in charge:A-1001.")
    if given.command_id and given.command not in (None, given.command_id.partition(":")[0]):
        raise ValueError(f"That id is not one of the command {given.command}.")


async def observe(engine: Engine, check: OutputCheck, given: KeptEvidence) -> Observation:
    """Apply `given` to the record that it names, and keep it if that record cannot use it yet."""
    kept = evidence_store(engine.store)
    command_id = given.command_id or await _find(_required(kept), given)
    if is_kept := command_id is None:
        await _required(kept).keep(given)
        # A worker that saved this reference a moment ago may have looked for evidence too soon.
        if (command_id := await _find(_required(kept), given)) is None:
            return Observation(None, None, ObservationCode.EARLY, _UNMATCHED)
    verdict = await observing.check_and_apply(engine, command_id, given, check)
    if verdict.problem is not None and verdict.problem.code == RefusalCode.UNCHECKED_VALUE:
        # A worker that did not answer a moment ago is not waited for a second time.
        check = partial(_refuse, verdict.problem)
    if kept is not None and not is_kept and not observing.is_used(given, verdict):
        await kept.keep(given)
        # Applying it again covers a record that moved on before the evidence was kept.
        again, is_kept = await observing.check_and_apply(engine, command_id, given, check), True
        is_early = verdict.code is ObservationCode.EARLY
        verdict = again._replace(code=verdict.code) if is_early else again
    if kept is not None and is_kept and observing.is_used(given, verdict):
        await kept.drop(given.digest)
    if verdict.record is not None:
        # Other evidence may have been waiting for a record with this reference or key.
        verdict = verdict._replace(record=await observing.apply_kept(engine, verdict.record, check))
    await engine.deliver([verdict.record] if verdict.record else [])
    return _reply(given, verdict, is_kept)


async def encoded_output(engine: Engine, outcome: str, output: Any) -> str:
    if outcome != HAPPENED:
        raise ValueError("Only the outcome `happened` takes an output.")
    try:
        payloads = engine.codec.converter(("", None)).to_payloads([output])
    except Exception as error:
        raise ValueError(f"The output cannot be serialised ({type(error).__name__}).") from None
    encoded = await engine.codec.encode_payloads(payloads, ("", None))
    if size_of(encoded) > MAX_STORED_BYTES:
        raise ValueError(f"The output is over {MAX_STORED_BYTES >> 20} MB.")
    return encoded


async def kept_page(engine: Engine, after: str | None, limit: int) -> list[EvidenceView]:
    return [
        EvidenceView(
            kept.digest,
            *kept[:7],
            await views.decoded(engine.codec, kept.output),
            datetime.fromtimestamp(kept.observed_at, UTC),
        )
        for kept in await _required(evidence_store(engine.store)).page(after, limit)
    ]


async def _refuse(problem: Refused, _record: Record, _value: Any) -> str:
    raise problem


async def _find(kept: EvidenceStore, given: KeptEvidence) -> str | None:
    found = await kept.ids_named(given)
    if len(found) > 1:
        raise Refused(
            f"That names several records, such as {found[0]} and {found[1]}, so nothing was "
            "changed. Give the id, the provider key or the command's name too.",
            code=RefusalCode.BAD_REQUEST,
        )
    return found[0] if found else None


def _required(kept: EvidenceStore | None) -> EvidenceStore:
    if kept is None:
        raise Refused(
            "This store cannot search by provider key or reference, or keep evidence for later. "
            "Name the write by its id, or use a SqlStore.",
            code=RefusalCode.BAD_REQUEST,
        )
    return kept


def _is_id(text: object) -> bool:
    if not isinstance(text, str):
        return False
    name = text.partition(":")[0]
    try:
        ids.check_name(name)
        return ids.command_id(name, ids.key_of(text)) == text
    except ValueError:
        return False


def _reply(given: KeptEvidence, verdict: Verdict, is_kept: bool) -> Observation:
    code, record, problem = verdict
    if record is None:
        return Observation(given.command_id, None, code, _UNMATCHED)
    is_wrong = problem is not None and problem.code == RefusalCode.BAD_VALUE
    if is_wrong and given.output is not None:
        code = ObservationCode.BAD_OUTPUT
    parts = [_MESSAGES[code]]
    if problem is not None and code is ObservationCode.BAD_OUTPUT:
        parts.append(trimmed(printable(problem.message)))
    if problem is not None and not is_wrong and is_kept:
        parts.append(_UNCHECKED)
    elif record.flags or record.confirmed:
        parts.append(advice.next_step(record))
    elif code is ObservationCode.KEPT:
        parts.append(f"To see the record, run: counterfoil show {shlex.quote(record.id)}")
    flags = tuple(map(str, record.flags))
    return Observation(record.id, record.state, code, " ".join(parts), flags)
