"""Reads fields of users' input, and makes text safe for a protocol or an error message."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from counterfoil.core.outcomes import TerminalFailure

UNSAFE_IN_A_LINE = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def one_line(text: str, what: str) -> str:
    """Return `text`, unless it could end a header or a line of a protocol."""
    if UNSAFE_IN_A_LINE.search(text):
        raise TerminalFailure(
            f"nothing was sent: {what} holds a line break or a control character; remove it"
        )
    return text


def field_of(value: Any, path: str) -> Any:
    """The value at a dotted path in a JSON object, or None."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def field_text(value: Any, path: str) -> str:
    """An input's field as text, for a URL or a header."""
    found = field_of(value, path)
    if isinstance(found, bool):
        return str(found).lower()
    if isinstance(found, str | int | float):
        return str(found)
    problem = "is missing or null" if found is None else "must be text or a number"
    raise TerminalFailure(f"nothing was sent: the input's field {path!r} {problem}")


def excerpt(text: str, secrets: Iterable[str] = ()) -> str:
    """The start of a provider's text, on one line and without `secrets`."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:1000]).split())
    return line if len(line) <= 300 else line[:300] + "..."


def compact_json(value: Any) -> bytes:
    """`value` as UTF-8 JSON. It raises `TypeError`, `ValueError` or `RecursionError`."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def lower_snake(given: Any) -> Any:
    """Spell a setting's value as its choices are, so that `User-Action` means `user_action`."""
    return given.strip().lower().replace("-", "_") if isinstance(given, str) else given
