"""Turns a row into a command's arguments, checked as its worker will check them."""

import inspect
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from google.protobuf.message import Message
from pydantic import ValidationError
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.common.text import message_of, trimmed
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.rows import BadRow, Row
from counterfoil.files.schemas import adapter_for, protobuf_schema, schema_of
from counterfoil.temporal.workflow.chunks import MAX_ITEM_BYTES

__all__ = ["Arguments", "Checked", "adapter_for", "schema_of"]

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Checked(NamedTuple):
    id: str
    fingerprint: str
    args: Sequence[Any]
    payloads: Sequence[Payload]


class Arguments:
    """A row is the one argument, or else names the parameters or lists them in order."""

    def __init__(self, definition: Definition, converter: PayloadConverter, **reading: Any) -> None:
        self._definition = definition
        self._converter = converter
        self._names = [parameter.name for parameter in definition.parameters]
        self._adapters = [adapter_for(kind) for kind in definition.arg_types]
        schemas, shared = schema_of(self._adapters)
        self._messages = [
            kind.DESCRIPTOR if inspect.isclass(kind) and issubclass(kind, Message) else None
            for kind in definition.arg_types
        ]
        schemas = [
            protobuf_schema(message) if message else schema
            for message, schema in zip(self._messages, schemas, strict=True)
        ]
        required = [p.name for p in definition.parameters if p.default is inspect.Parameter.empty]
        fields = dict(zip(self._names, schemas, strict=True))
        by_name = {"type": "object", "properties": fields, "required": required}
        self._by_name = RowCoercer(by_name | shared, **reading)
        self._whole = None
        if len(schemas) == 1:
            options = self._by_name.options(schemas[0])
            if any(option.get("type") in ("object", None) for option in options):
                self._whole = RowCoercer(schemas[0] | shared, **reading)

    @property
    def fields(self) -> list[str]:
        key = self._definition.key
        keys = [] if callable(key) else [key] if isinstance(key, str) else key
        return (self._whole or self._by_name).fields or [name.split(".")[0] for name in keys]

    def check(self, row: Row) -> Checked:
        """The row's id and its payloads, which hold the row as written. Raises `BadRow`."""
        definition, given = self._definition, self._given(row)
        read = [self._argument(row, index, given) for index in range(len(self._names))]
        # Arguments that are left out at the end stay left out, as a workflow would leave them.
        sent = max((at for at, name in enumerate(self._names, 1) if name in given), default=0)
        sent = max(sent, len(self._names) == 1)  # An item of a batch cannot be empty.
        args = [arg for arg, _ in read]
        payloads = [payload or self._default(row, i) for i, (_, payload) in enumerate(read[:sent])]
        if sum(payload.ByteSize() for payload in payloads) > MAX_ITEM_BYTES:
            raise BadRow(row.line, f"the input is over the limit of {MAX_ITEM_BYTES:,} bytes")
        try:
            command_id, digest, _ = CommandInput(definition, self._converter, payloads).identify()
        except InvalidCommand as error:
            problem = error.message.removeprefix(f"{definition.name} was not run: ")
            key = definition.key
            field = (
                key if isinstance(key, str) and problem.startswith(("its key", "key=")) else None
            )
            raise BadRow(row.line, problem, field) from None
        return Checked(command_id, digest, args, payloads)

    def plain(self, row: Row) -> Any:
        """The checked input in JSON types: a list, if the command has several arguments."""
        checked, given = self.check(row), self._given(row)
        values = [given.get(n, arg) for n, arg in zip(self._names, checked.args, strict=True)]
        return values[0] if len(values) == 1 else values[: len(checked.payloads)]

    def _given(self, row: Row) -> dict[str, Any]:
        value, names = row.value, self._names
        if self._whole is not None:
            # An untyped parameter that is itself the key is named by its column.
            named = isinstance(value, dict) and [*value] == names == [self._definition.key]
            return {names[0]: value[names[0]] if named else self._whole.shape(row)}
        if not isinstance(value, dict):
            listed = [value] if len(names) == 1 else value
            if not isinstance(listed, list) or len(listed) > len(names):
                problem = f"a row must name ({', '.join(names)}), or list them in that order"
                raise BadRow(row.line, problem)
            row = row._replace(value=dict(zip(names, listed, strict=False)))
        shaped: dict[str, Any] = self._by_name.shape(row)
        return shaped

    def _argument(self, row: Row, index: int, given: dict[str, Any]) -> tuple[Any, Payload | None]:
        """One argument's value, and its payload unless the row leaves it to its default."""
        parameter = self._definition.parameters[index]
        place = [] if self._whole else [parameter.name]
        if parameter.name not in given:
            if parameter.default is inspect.Parameter.empty:
                raise BadRow(row.line, "it is missing", parameter.name)
            return parameter.default, None
        try:
            return self._read(_encode(given[parameter.name]).encode(), index)
        except ValidationError as error:
            raise _invalid(row, place, error) from None
        except Exception as error:
            raised = f"{type(error).__name__}: {trimmed(message_of(error), 200)}"
            problem = (
                str(error) if isinstance(error, DecodeError) else f"checking it raised {raised}"
            )
            raise BadRow(row.line, problem, ".".join(place)) from None

    def _read(self, written: bytes, index: int) -> tuple[Any, Payload]:
        metadata = {"encoding": b"json/plain"}
        if message := self._messages[index]:
            metadata = {"encoding": b"json/protobuf", "messageType": message.full_name.encode()}
        payload = Payload(metadata=metadata, data=written)
        try:
            return self._decoded(payload, index), payload
        except DecodeError:
            if (adapter := self._adapters[index]) is None:
                raise
            # Pydantic names the fault in a bad row. A good row gets here only if the converter
            # has an encoding of its own for the type, as the default one has for bytes.
            value = adapter.validate_json(written)
            [payload] = self._converter.to_payloads([value])
            if self._decoded(payload, index) != value:
                raise
            return value, payload

    def _default(self, row: Row, index: int) -> Payload:
        """The payload of an argument that is left out before one that is given."""
        parameter = self._definition.parameters[index]
        try:
            return self._converter.to_payloads([parameter.default])[0]
        except Exception:
            problem = "its default cannot be sent, so give it a value"
            raise BadRow(row.line, problem, parameter.name) from None

    def _decoded(self, payload: Payload, index: int) -> Any:
        return decode(self._converter, [payload], [self._definition.arg_types[index]])[0]


def _invalid(row: Row, place: list[str], error: ValidationError) -> BadRow:
    first = error.errors(include_url=False)[0]
    field = ".".join([*place, *map(str, first["loc"])])
    problem = first["msg"].removeprefix("Value error, ").replace("Input should", "it should", 1)
    if first["type"] == "missing":
        problem = "it is missing"
    elif first["type"] == "string_type" and isinstance(first["input"], int | float):
        problem = f"{json.dumps(first['input'])} must be text: put it in quotes"
    return BadRow(row.line, trimmed(problem, 300), field)
