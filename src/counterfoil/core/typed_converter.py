"""A quicker way to the same payloads and values as the SDK's default and pydantic converters.

The SDK looks at a type afresh for each value. Here that is done once for each type, and only for
the common shapes. Every other value, and every other converter, is left to the user's converter.
"""

import dataclasses
import json
import sys
import typing
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from enum import Enum
from functools import cached_property, lru_cache, partial
from itertools import zip_longest
from json.encoder import encode_basestring_ascii
from types import UnionType
from typing import Any
from uuid import UUID

from pydantic_core import from_json, to_json
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.converter import (
    AdvancedJSONEncoder,
    BinaryNullPayloadConverter,
    BinaryPlainPayloadConverter,
    BinaryProtoPayloadConverter,
    DefaultPayloadConverter,
    JSONPlainPayloadConverter,
    JSONProtoPayloadConverter,
    PayloadConverter,
    value_to_type,
)

from counterfoil.common.compact_json import compact_json
from counterfoil.core.columns import field_names, json_texts
from counterfoil.core.nested import MAX_DEPTH, fields_of
from counterfoil.core.plain_json import json_payload_of

Reader = Callable[[Any], Any]

_JSON = b"json/plain"
_SCALARS = frozenset({str, int, float, bool, type(None)})
_BEFORE_JSON = [
    BinaryNullPayloadConverter,
    BinaryPlainPayloadConverter,
    JSONProtoPayloadConverter,
    BinaryProtoPayloadConverter,
]
# The SDK does not make these two names public. It wraps every converter, so that a class with this
# attribute can travel as another type.
_WRAPPED, _TRANSFER_TYPE = "_inner_payload_converter", "__temporal_transfer_type_converter"

_MAX_TYPES = 128

_dumps = compact_json(AdvancedJSONEncoder().default)


def quickened(converter: PayloadConverter) -> PayloadConverter:
    """A converter that gives what `converter` gives. It keeps alive each type that it has read."""
    inner = getattr(converter, _WRAPPED, converter)
    *others, last = [*getattr(inner, "converters", {}).values()] or [None]
    if [type(other) for other in others] != _BEFORE_JSON:
        return converter
    if type(inner) is DefaultPayloadConverter and type(last) is JSONPlainPayloadConverter:
        is_plain = vars(last) == vars(JSONPlainPayloadConverter())
        return (
            QuickConverter(converter, _default_writer, _default_reader) if is_plain else converter
        )
    # Whoever has the pydantic converter has imported its module, which is slow to import.
    contrib = sys.modules.get("temporalio.contrib.pydantic")
    if (
        contrib is not None
        and type(inner) is contrib.PydanticPayloadConverter
        and type(last) is contrib.PydanticJSONPlainPayloadConverter
        and getattr(last, "_to_json_options", True) is None
    ):
        return QuickConverter(converter, _pydantic_writer, _pydantic_reader)
    return converter


class QuickConverter(PayloadConverter):
    """`write` gives a value's JSON, or None to leave the value to the `original`."""

    def __init__(
        self,
        original: PayloadConverter,
        write: Callable[[Any], bytes | None],
        reader_for: Callable[[Any], Reader],
    ) -> None:
        self._original = original
        self.write = write
        self._reader_for = reader_for
        # Unions that list their members in another order are equal, but are not read alike.
        self._readers: dict[int, tuple[Any, Reader | None]] = {}

    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        payloads = []
        for value in values:
            if type(value) is RawValue:
                payloads.append(value.payload)
            elif (data := self.write(value)) is None:
                payloads += self._original.to_payloads([value])
            else:
                payloads.append(json_payload_of(data))
        return payloads

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        values = []
        for payload, hint in zip_longest(payloads, type_hints or ()):
            if payload.metadata.get("encoding") == _JSON and (read := self.reader(hint)):
                values.append(read(payload.data))
            else:
                values += self._original.from_payloads([payload], [hint])
        return values

    def write_all(self, values: Sequence[Any]) -> list[bytes] | None:
        """What `write` gives for each of `values`, or None if they must be written one by one."""
        if self.write is not _default_writer or not _names_to_write(values):
            return None
        try:
            return list(map(str.encode, json_texts(values, _names_to_write, _text)))
        except Exception:
            return None

    def reader(self, hint: Any) -> Reader | None:
        """What reads the data of a plain JSON payload as `hint`, unless the `original` must."""
        return (self._readers.get(id(hint)) or self._learn(hint))[1]

    def _learn(self, hint: Any) -> tuple[Any, Reader | None]:
        is_special = hint is RawValue or hasattr(hint, _TRANSFER_TYPE)
        if len(self._readers) >= _MAX_TYPES:
            self._readers.clear()
        known = self._readers[id(hint)] = hint, None if is_special else self._reader_for(hint)
        return known


def _pydantic_writer(value: Any) -> bytes | None:
    kind: type = type(value)
    is_json = value is not None and (kind in _SCALARS or _is_json_to_pydantic(kind))
    return to_json(value) if is_json else None


@lru_cache(_MAX_TYPES)
def _is_json_to_pydantic(kind: type) -> bool:
    is_common = kind is dict or kind is list or fields_of(kind) is not None
    return is_common and not (hasattr(kind, _TRANSFER_TYPE) or issubclass(kind, bytes | RawValue))


def _pydantic_reader(hint: Any) -> Reader:
    from pydantic import TypeAdapter  # It is slow to import.

    return TypeAdapter(Any if hint is None else hint).validator.validate_json


class _NotPlain(Exception):
    pass


def _default_writer(value: Any) -> bytes | None:
    kind: type = type(value)
    if kind is str:
        return encode_basestring_ascii(value).encode()
    if value is None or kind is RawValue or hasattr(kind, _TRANSFER_TYPE):
        return None
    try:
        return _text(value, 0).encode()
    except _NotPlain:
        return None


def _text(value: Any, depth: int) -> str:
    return _dumps(value if type(value) in _SCALARS else _plain(value, depth))


def _names_to_write(values: Sequence[Any]) -> tuple[str, ...]:
    if not field_names(values) or hasattr(type(values[0]), _TRANSFER_TYPE):
        return ()
    return _dataclass_names(values[0].__class__) or ()


def _plain(value: Any, depth: int) -> Any:
    """`value` with each dataclass as a dict. The SDK does that too, but copies every field."""
    kind: type = type(value)
    if depth > MAX_DEPTH:
        raise _NotPlain
    if kind is list or kind is tuple:
        return [part if type(part) in _SCALARS else _plain(part, depth + 1) for part in value]
    if kind is dict:
        return {k: v if type(v) in _SCALARS else _plain(v, depth + 1) for k, v in value.items()}
    if (names := _dataclass_names(kind)) is not None:
        plain = {}
        for name in names:
            part = getattr(value, name)
            plain[name] = part if type(part) in _SCALARS else _plain(part, depth + 1)
        return plain
    if kind is datetime or kind is UUID or (issubclass(kind, Enum) and issubclass(kind, str | int)):
        return value
    raise _NotPlain


@lru_cache(_MAX_TYPES)
def _dataclass_names(kind: type) -> tuple[str, ...] | None:
    if not dataclasses.is_dataclass(kind) or not _is_only_a_dataclass(kind):
        return None
    return tuple(field.name for field in dataclasses.fields(kind))


def _is_only_a_dataclass(kind: type) -> bool:
    """Whether the SDK knows the dataclass `kind` as nothing else, such as a list or a model."""
    return not (
        issubclass(kind, (str, int, float, datetime, Iterable, RawValue))
        or hasattr(kind, "__pydantic_fields__")
        or hasattr(kind, "parse_obj")
    )


def _default_reader(hint: Any) -> Reader:
    if not hint:
        return _loads
    return partial(_loads, convert=_converter_to(hint))


def _loads(data: bytes, convert: Reader | None = None) -> Any:
    try:
        value = from_json(data, cache_strings=False)
    except ValueError:  # The standard library also reads lone surrogates, and nests more deeply.
        value = json.loads(data)
    return value if convert is None else convert(value)


def _converter_to(hint: Any) -> Reader:
    """What `value_to_type` does for `hint`."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is str or hint is int or hint is float or hint is bool:
        return lambda value: value if type(value) is hint else value_to_type(hint, value)
    if origin is list and len(args) == 1 and not isinstance(args[0], typing.TypeVar):
        each = _converter_to(args[0])
        return lambda v: [*map(each, v)] if type(v) is list else value_to_type(hint, v)
    if origin is typing.Union or origin is UnionType:
        return partial(_first_that_fits, [_converter_to(arg) for arg in args])
    is_dataclass = isinstance(hint, type) and _dataclass_names(hint) is not None
    if is_dataclass and all(field.init for field in dataclasses.fields(hint)):
        return _DataclassReader(hint).read
    return partial(value_to_type, hint)


def _first_that_fits(members: list[Reader], value: Any) -> Any:
    for convert in members:
        try:
            return convert(value)
        except Exception:
            continue
    raise TypeError("No member of the union fits")


class _DataclassReader:
    def __init__(self, kind: Any) -> None:
        self._kind = kind

    @cached_property
    def _fields(self) -> list[tuple[str, type | None, Reader]]:
        """These are found on first use, since a class may refer to itself."""
        hints = typing.get_type_hints(self._kind)
        wanted = [(field.name, hints[field.name]) for field in dataclasses.fields(self._kind)]
        return [
            (name, hint if type(hint) is type and hint in _SCALARS else None, _converter_to(hint))
            for name, hint in wanted
        ]

    def read(self, value: Any) -> Any:
        if type(value) is not dict:
            return value_to_type(self._kind, value)
        given = {}
        for name, scalar, convert in self._fields:
            if name in value:
                part = value[name]
                try:
                    given[name] = part if type(part) is scalar else convert(part)
                except Exception as error:
                    # These are the SDK's words, from which `decode` learns the name of the field.
                    raise TypeError(f"Failed converting field {name} on a dataclass") from error
        return self._kind(**given)
