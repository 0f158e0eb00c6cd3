"""Hashes of an input, by which a repeat is told from another write under the same key.

A fingerprint is a version and its hashes, joined by colons. Two inputs match if they share a hash.

- `v2` has a hash of what the input means, a hash of the bytes that were sent, or both.
- `v1`, from release 0.1, has only the first kind.

Stores keep these, so the hash of a given value must never change.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from counterfoil.common.compact_json import compact_json
from counterfoil.core.columns import column, field_names, json_texts
from counterfoil.core.nested import MAX_DEPTH, PLAIN, fields_of

_encode = compact_json()

Fallback = Callable[[Any], Any]
"""Turns a value of a type that `canonical` does not know into one that it does."""


class TooDeep(ValueError):
    """A value is nested more than `MAX_DEPTH` deep, or contains itself."""


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def fingerprint(meaning: Any, version: str = "v1") -> str:
    """The fingerprint of a value that `canonical` returned."""
    return f"{version}:{hash_of(_encode(meaning).encode())}"


def argument_fingerprints(values: Sequence[Any], fallback: Fallback, version: str) -> list[str]:
    """`fingerprint(canonical([value], fallback), version)` for each of `values`."""

    def text_of(value: Any, depth: int) -> str:
        return _encode(canonical(value, fallback, depth))

    texts = json_texts(values, _bare_fields, text_of, 1, _whole_as_int)
    return [f"{version}:{hash_of(f'[{text}]'.encode())}" for text in texts]


def _whole_as_int(number: float) -> float:
    return int(number) if number.is_integer() else number


def _bare_fields(values: Sequence[Any]) -> tuple[str, ...]:
    """The fields of `values`, unless a model among them holds anything else."""
    names = field_names(values)
    if names and not is_dataclass(values[0]):
        others = column(values, "__pydantic_private__") + column(values, "__pydantic_extra__")
        return () if any(others) else names
    return names


def share_a_hash(one: str, other: str) -> bool:
    return one == other or not set(one.split(":")[1:]).isdisjoint(other.split(":")[1:])


def canonical(value: Any, fallback: Fallback, depth: int = 0, v1: bool = False) -> Any:
    """`value` in JSON types, with one spelling for each meaning and no class names.

    With `v1`, a model's excluded fields and private attributes are left out, as in release 0.1.
    """
    kind: type = type(value)
    if kind in PLAIN:
        return value
    if depth > MAX_DEPTH:
        raise TooDeep(f"is nested more than {MAX_DEPTH} deep")
    depth += 1
    # The commonest kinds come first, since `isinstance` is slow while a workflow's sandbox runs.
    if kind is float:
        return _whole_as_int(value)
    if kind is list:
        return [canonical(item, fallback, depth, v1) for item in value]
    if (declared := fields_of(kind)) is not None and not declared.is_container:
        is_bare = declared.is_dataclass or not (
            v1 or value.__pydantic_private__ or value.model_extra
        )
        if is_bare:
            parts = {}
            for name in declared.names:
                part = getattr(value, name, None)
                parts[name] = part if type(part) in PLAIN else canonical(part, fallback, depth, v1)
            return parts
    if isinstance(value, (list, tuple)):
        return [canonical(item, fallback, depth, v1) for item in value]
    if isinstance(value, Enum):
        return canonical(value.value, fallback, depth, v1)
    if (fields := _fields(value, v1)) is not None:
        return {
            key if type(key) is str else _as_key(canonical(key, fallback, depth, v1)): (
                item if type(item) in PLAIN else canonical(item, fallback, depth, v1)
            )
            for key, item in fields.items()
        }
    match value:
        case float():
            return int(value) if value.is_integer() else float(value)
        case set() | frozenset():
            return sorted((canonical(item, fallback, depth, v1) for item in value), key=_encode)
        case Decimal():
            return _decimal(value)
        case datetime() if value.utcoffset() is not None:
            return _instant(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return [value.days, value.seconds, value.microseconds]
        case UUID():
            return str(value)
        case bytes() | bytearray():
            return value.hex()
    return canonical(fallback(value), fallback, depth, v1)


def _fields(value: Any, v1: bool) -> Mapping[Any, Any] | None:
    if (fields := fields_of(value.__class__)) is None:
        return value if isinstance(value, Mapping) else None
    found = {name: getattr(value, name, None) for name in fields.names}
    if fields.is_dataclass:
        return found
    if v1:
        found = {n: found[n] for n, field in type(value).model_fields.items() if not field.exclude}
    private = None if v1 else value.__pydantic_private__
    return found | (value.model_extra or {}) | (private or {})


def _as_key(key: Any) -> str:
    return key if isinstance(key, str) else _encode(key)


def _instant(value: datetime) -> str:
    try:
        return value.astimezone(UTC).isoformat()
    except OverflowError:  # In UTC, it falls outside the years 1 to 9999.
        return str(value - datetime.fromtimestamp(0, UTC))


def _decimal(value: Decimal) -> int | str:
    # `normalize` would round to the precision of the current decimal context.
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return str(value)
    kept = "".join(map(str, digits)).rstrip("0")
    if not kept:
        return 0
    exponent += len(digits) - len(kept)
    if exponent >= 0 and len(kept) + exponent <= 100:
        return int(value)
    return f"{'-' * sign}{kept}e{exponent}"


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """The paths at which two canonical values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            inner = f"{path}.{key}" if path else key
            if key in old and key in new:
                yield from differences(old[key], new[key], inner)
            else:
                yield inner
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif _encode(old) != _encode(new):
        yield path
