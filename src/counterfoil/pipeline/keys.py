"""The key of a command, an await or a handoff, and the comparison of two inputs under one key."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import time, timedelta
from decimal import Decimal, InvalidOperation
from ipaddress import IPv4Address, IPv6Address
from itertools import islice, product
from pathlib import PurePath
from typing import Any

from pydantic import AnyUrl
from pydantic_core import to_jsonable_python

from counterfoil.core import ids
from counterfoil.core.decoding import DecodeError
from counterfoil.core.typed_json import labels

_SPELLED_AS_JSON = (time, timedelta, bytes, AnyUrl, PurePath, IPv4Address, IPv6Address)
_MAX_TRAILING_ZEROS = 8
_MAX_SPELLINGS = 100


def pick(value: Any, fields: Sequence[str], decimals: Collection[str] = ()) -> Any:
    """The key made of `fields`, which may be dotted: one value, or a tuple of several.

    Args:
        value: The object or the JSON that has the fields.
        fields: The names of the key fields.
        decimals: The fields whose text is an amount, so that 12.5 and 12.50 are one key.

    Raises:
        DecodeError: A field has no value.
    """
    parts = tuple(_key_part(field_value(value, name), name in decimals) for name in fields)
    return parts[0] if len(parts) == 1 else parts


def field_value(value: Any, path: str) -> Any:
    for name in [path] if isinstance(value, Mapping) and path in value else path.split("."):
        if isinstance(value, Mapping):
            value = value.get(name)
        else:
            known = getattr(type(value), "model_fields", {})
            name = next((n for n, field in known.items() if field.alias == name), name)
            value = getattr(value, name, None)
        if value is None:
            raise DecodeError(f"it has no value for the key field {path!r}")
    return value


def _key_part(value: Any, is_decimal: bool) -> Any:
    """`value` as a type that an id can hold."""
    if isinstance(value, bool):
        return str(value).lower()
    if is_decimal or isinstance(value, float):
        return _as_decimal(value)
    return to_jsonable_python(value) if isinstance(value, _SPELLED_AS_JSON) else value


def _as_decimal(value: Any) -> Any:
    with suppress(InvalidOperation):
        if (number := Decimal(str(value))).is_finite():
            return number
    return value


def spellings(value: Any, fields: Sequence[str], decimals: Collection[str], key: Any) -> list[Any]:
    """Return the forms in which `key` may already be stored, the likeliest first.

    Release 0.1 kept an amount's trailing zeros, so it may have stored 12.5 as "12.50".
    """
    if not set(fields) & set(decimals):
        return []
    parts = key if len(fields) > 1 else (key,)
    options = []
    for name, part in zip(fields, parts, strict=True):
        [text] = ids.key_of(ids.command_id("key", part))
        found = [text]
        if name in decimals:
            padded = text if "." in text else f"{text}."
            found += [padded + "0" * zeros for zeros in range(1, _MAX_TRAILING_ZEROS + 1)]
            with suppress(DecodeError):
                given = field_value(value, name)
                found[:0] = [given] if isinstance(given, str) and given == given.strip() else []
        options.append(list(dict.fromkeys(found)))
    return [list(spelled) for spelled in islice(product(*options), _MAX_SPELLINGS)]


def means_the_same(recorded: Any, value: Any, decimals: Collection[str]) -> bool:
    """Whether recorded JSON equals `value`, apart from trailing zeros in amounts and missing tags.

    Release 0.1 stored no tags, and its records must still match their repeats.
    """
    expected = with_amounts(value, decimals)
    return _matches(recorded, labels.tagged(expected)) or _matches(recorded, labels.bare(expected))


def _matches(recorded: Any, expected: Any) -> bool:
    if isinstance(expected, Decimal):
        return bool(_as_decimal(recorded) == expected)
    if isinstance(recorded, dict) and isinstance(expected, dict):
        same_keys = recorded.keys() == expected.keys()
        return same_keys and all(_matches(recorded[key], expected[key]) for key in expected)
    if isinstance(recorded, list) and isinstance(expected, list):
        return len(recorded) == len(expected) and all(map(_matches, recorded, expected))
    return type(recorded) is type(expected) and bool(recorded == expected)


def with_amounts(value: Any, decimals: Collection[str], path: str = "") -> Any:
    """Labelled or plain JSON with a `Decimal` at each of the paths in `decimals`."""
    label, value = labels.split(value)
    if isinstance(value, dict):
        prefix = f"{path}." if path else ""
        value = {key: with_amounts(part, decimals, prefix + key) for key, part in value.items()}
    elif isinstance(value, list):
        value = [with_amounts(part, decimals, path) for part in value]
    elif path in decimals:
        value = _as_decimal(value)
    return labels.attach(label, value) if label else value
