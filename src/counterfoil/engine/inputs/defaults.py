"""Keeps the values that a `default_factory` made for fields that the caller did not send.

Each decoding of a payload would make new ones, such as another UUID. A lookup would then search for
a value that the call never used. So the first values are stored in the payload's metadata.
"""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from temporalio.api.common.v1 import Payload

from counterfoil.core.decoding import json_or_bytes
from counterfoil.core.fingerprint import MAX_DEPTH
from counterfoil.core.nested import Path, children, part_at, set_part

_METADATA = "counterfoil-defaults"
# Values of these types can be written as text and read back unchanged.
_READERS: dict[type, Any] = {
    **{kind: kind for kind in (str, int, float, Decimal, UUID)},
    **{kind: kind.fromisoformat for kind in (datetime, date, time)},
}


def generated(payloads: Sequence[Payload], args: Sequence[Any]) -> dict[Path, Any]:
    """The simple values in `args` that came from a default factory, by their paths."""
    sent: dict[int, Any] = {}

    def was_sent(owner: Any, path: Path) -> bool:
        if (names := getattr(owner, "model_fields_set", None)) is not None:
            return path[-1] in names
        # A dataclass does not remember which fields it was given.
        try:
            if path[0] not in sent:
                sent[path[0]] = json_or_bytes(payloads[path[0]])
            part_at(sent, path)
        except (LookupError, ValueError):
            return False
        return True

    def walk(value: Any, path: Path, unsent: bool) -> Iterator[tuple[Path, Any]]:
        for key, part in children(value) if len(path) <= MAX_DEPTH else ():
            place = (*path, key)
            made = unsent or (_has_factory(value, key) and not was_sent(value, place))
            if type(part) not in _READERS:
                yield from walk(part, place, made)
            elif made and type(key) in (str, int):
                yield place, part

    return dict(walk(list(args), (), False))


def _has_factory(owner: Any, name: Any) -> bool:
    kind = type(owner)
    fields = getattr(kind, "__pydantic_fields__", None) or getattr(kind, "__dataclass_fields__", ())
    return bool(fields) and fields[name].default_factory not in (None, dataclasses.MISSING)


def keep(payloads: Sequence[Payload], args: Sequence[Any]) -> Sequence[Payload]:
    """The payloads to store: `payloads` itself, or a copy that holds the generated values."""
    if not (values := generated(payloads, args)):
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
