"""Keeps the values that a `default_factory` made for fields that the caller did not send.

Each decoding of a payload would make new ones, such as another UUID. A lookup would then search for
a value that the call never used. So the first values are stored in the payload's metadata.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

from temporalio.api.common.v1 import Payload

from counterfoil.core.columns import column, field_names
from counterfoil.core.decoding import json_or_bytes
from counterfoil.core.nested import MAX_DEPTH, Path, children, fields_of, part_at, set_part

_METADATA = "counterfoil-defaults"
# Values of these types can be written as text and read back unchanged.
_READERS: dict[type, Any] = {
    **{kind: kind for kind in (str, int, float, Decimal, UUID)},
    **{kind: kind.fromisoformat for kind in (datetime, date, time)},
}


def generated(payloads: Sequence[Payload], args: Sequence[Any]) -> dict[Path, Any]:
    """The simple values in `args` that came from a default factory, by their paths."""
    found: dict[Path, Any] = {}
    for index, arg in enumerate(args):
        if type(arg) not in _READERS and has_a_factory(arg):
            _collect(arg, (index,), False, _Sent(payloads[index]), found)
    return found


def may_be_generated(values: list[Any], depth: int = 0) -> bool:
    """Whether any part of `values` has a default factory."""
    if _READERS.keys() >= set(map(type, values)):
        return False
    fields = fields_of(values[0].__class__) if depth < MAX_DEPTH and field_names(values) else None
    if fields is None or fields.with_factory:
        return has_a_factory(values, depth - 1)
    return any(may_be_generated(column(values, name), depth + 1) for name in fields.names)


def has_a_factory(value: Any, depth: int = 0) -> bool:
    if depth > MAX_DEPTH:
        return False
    if (fields := fields_of(value.__class__)) is None:
        return any(
            type(part) not in _READERS and has_a_factory(part, depth + 1)
            for _, part in children(value)
        )
    if fields.with_factory or fields.is_container:
        return True
    for name in fields.names:
        part = getattr(value, name, None)
        if type(part) not in _READERS and has_a_factory(part, depth + 1):
            return True
    return False


class _Sent:
    """Says which fields a payload has. It is parsed only if a dataclass has a default factory."""

    def __init__(self, payload: Payload) -> None:
        self._payload = payload

    @cached_property
    def _content(self) -> Any:
        return json_or_bytes(self._payload)

    def has(self, owner: Any, path: Path) -> bool:
        if (names := getattr(owner, "model_fields_set", None)) is not None:
            return path[-1] in names
        try:
            part_at(self._content, path[1:])
        except (LookupError, ValueError):
            return False
        return True


def _collect(value: Any, path: Path, unsent: bool, sent: _Sent, found: dict[Path, Any]) -> None:
    fields = fields_of(value.__class__)
    with_factory = fields.with_factory if fields else ()
    for key, part in children(value) if len(path) <= MAX_DEPTH else ():
        made = unsent or (key in with_factory and not sent.has(value, (*path, key)))
        if type(part) not in _READERS:
            _collect(part, (*path, key), made, sent, found)
        elif made and type(key) in (str, int):
            found[(*path, key)] = part


def keep(payloads: Sequence[Payload], values: dict[Path, Any]) -> Sequence[Payload]:
    """The payloads to store: `payloads` itself, or a copy that holds the `generated` values."""
    if not values:
        return payloads
    first = Payload()
    first.CopyFrom(payloads[0])
    kept = [(path, type(value).__name__, str(value)) for path, value in values.items()]
    first.metadata[_METADATA] = json.dumps(kept, default=str).encode()
    return [first, *payloads[1:]]


def restore(payloads: Sequence[Payload], args: Sequence[Any]) -> None:
    """Put the values that `keep` stored in `payloads` back into the newly decoded `args`."""
    if not payloads or _METADATA not in payloads[0].metadata:
        return
    for path, type_name, text in json.loads(payloads[0].metadata[_METADATA]):
        # A later deploy may have removed the field, or changed its type.
        with suppress(LookupError):
            kind = type(part_at(args, path))
            if kind.__name__ == type_name:
                set_part(args, path, _READERS[kind](text))
