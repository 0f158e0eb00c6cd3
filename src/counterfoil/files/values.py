"""Makes the payload for one value from a file, and checks it against the value's type."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.common.compact_json import compact_json
from counterfoil.common.text import message_of, trimmed
from counterfoil.common.validation import field_problems
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.plain_json import json_payload_of
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.rows import BadRow, Row
from counterfoil.files.schemas import adapter_for, protobuf_message, schemas_for

_encode = compact_json(sort=False)


class TypedValue(NamedTuple):
    """A value as it was written, the payload that carries it, and what that payload decodes to."""

    written: Any
    payload: Payload
    decoded: Any

    @property
    def for_converter(self) -> Any:
        """The value that a data converter would turn into this payload."""
        is_json = self.payload.metadata["encoding"] == b"json/plain"
        return self.written if is_json else self.decoded


class ValueType:
    """One of a command's types, as its data converter reads it."""

    def __init__(self, kind: Any, converter: PayloadConverter) -> None:
        self._kind = kind
        self._converter = converter
        self._adapter = adapter_for(kind)
        self._message = protobuf_message(kind)

    def check(self, written: Any, line: int, place: Sequence[str] = ()) -> TypedValue:
        """Check JSON that has been coerced. Raises `BadRow`, for a field under `place`."""
        try:
            return self._read(written)
        except ValidationError as error:
            raise _bad_row(line, place, error) from None
        except DecodeError as error:
            raise BadRow(line, str(error), ".".join(place)) from None
        except Exception as error:
            raised = f"{type(error).__name__}: {trimmed(message_of(error), 200)}"
            raise BadRow(line, f"checking it raised {raised}", ".".join(place)) from None

    def _read(self, written: Any) -> TypedValue:
        # The payload holds the JSON as it was written. Encoding the decoded value would mask
        # secrets, mark absent fields as set, and make a validator run on its own result.
        payload = json_payload_of(as_written(written))
        if self._message is not None and written is not None:
            payload.metadata["encoding"] = b"json/protobuf"
            payload.metadata["messageType"] = self._message.full_name.encode()
        try:
            return TypedValue(written, payload, self._decode(payload))
        except DecodeError:
            if self._adapter is None:
                raise
            # Pydantic names the fault in a bad value. A good value gets here only if the converter
            # has an encoding of its own for the type, as the default one has for bytes.
            value = self._adapter.validate_json(payload.data)
            [payload] = self._converter.to_payloads([value])
            if self._decode(payload) != value:
                raise
            return TypedValue(written, payload, value)

    def _decode(self, payload: Payload) -> Any:
        return decode(self._converter, [payload], [self._kind])[0]


def as_written(value: Any) -> bytes:
    """`value` as JSON, with its keys in the order that the user gave them."""
    return _encode(value).encode()


def read_output(kind: Any, converter: PayloadConverter, row: Row) -> Any:
    """An output that an operator typed, ready for `Control.resolve`. Raises `BadRow`."""
    [schema], shared = schemas_for([kind])
    written = RowCoercer(schema | shared).shape(row)
    if protobuf_message(kind) is None and kind is not bytes:
        return written
    return ValueType(kind, converter).check(written, row.line).for_converter


def _bad_row(line: int, place: Sequence[str], error: ValidationError) -> BadRow:
    first, given = field_problems(error)[0], error.errors()[0]["input"]
    problem = first.message
    if first.check == "string_type" and isinstance(given, int | float):
        problem = f"{json.dumps(given)} must be text: put it in quotes"
    elif first.check.endswith("_type") and given is None:
        problem = "it is null, and it needs a value"
    return BadRow(line, trimmed(problem, 300), ".".join([*place, *map(str, first.path)]))
