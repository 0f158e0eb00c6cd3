"""Turns a row into a command's arguments, checked as its worker will check them."""

import inspect
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.common.text import message_of, trimmed
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.rows import BadRow, Row
from counterfoil.temporal.workflow.chunks import MAX_ITEM_BYTES

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Checked(NamedTuple):
    id: str
    fingerprint: str
    args: Sequence[Any]
    payloads: Sequence[Payload]


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "decimal"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}

    def emit_warning(self, kind: Any, detail: str) -> None:
        """The schema is only a guide to reading text, so what it leaves out does not matter."""


def adapter_for(kind: Any) -> TypeAdapter[Any] | None:
    """None if pydantic does not know the type, which is then left to the converter."""
    try:
        return TypeAdapter(Any if kind is None else kind)
    except PydanticUserError:
        return None


def schema_of(adapters: Iterable[TypeAdapter[Any] | None]) -> tuple[list[Any], dict[str, Any]]:
    """The schema of each type, and the definitions that they refer to."""
    given = [(i, "validation", a or TypeAdapter(Any)) for i, a in enumerate(adapters)]
    schemas, shared = TypeAdapter.json_schemas(given, schema_generator=_Schemas)  # type: ignore[arg-type]
    return [schemas[index, "validation"] for index in range(len(given))], shared


class Arguments:
    """A row is the one argument, or else names the parameters or lists them in order."""

    def __init__(self, definition: Definition, converter: PayloadConverter, **reading: Any) -> None:
        self._definition = definition
        self._converter = converter
        self._names = [parameter.name for parameter in definition.parameters]
        self._adapters = [adapter_for(kind) for kind in definition.arg_types]
        schemas, shared = schema_of(self._adapters)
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
        """Raises `BadRow`."""
        definition, given = self._definition, self._given(row)
        read = [self._argument(row, index, given) for index in range(len(self._names))]
        args, payloads = [arg for arg, _ in read], [payload for _, payload in read]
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
        return values[0] if len(values) == 1 else values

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

    def _argument(self, row: Row, index: int, given: dict[str, Any]) -> tuple[Any, Payload]:
        parameter = self._definition.parameters[index]
        place = [] if self._whole else [parameter.name]
        written = None
        try:
            if parameter.name in given:
                written = _encode(given[parameter.name])
                if (adapter := self._adapters[index]) is None:
                    return self._as_written(written, index)
                value = adapter.validate_json(written)
            elif (value := parameter.default) is inspect.Parameter.empty:
                raise BadRow(row.line, "it is missing", parameter.name)
            return value, self._payload(value, index, written)
        except ValidationError as error:
            raise _invalid(row, place, error) from None
        except BadRow:
            raise
        except Exception as error:
            raised = f"{type(error).__name__}: {trimmed(message_of(error), 200)}"
            problem = (
                str(error) if isinstance(error, DecodeError) else f"checking it raised {raised}"
            )
            raise BadRow(row.line, problem, ".".join(place)) from None

    def _payload(self, value: Any, index: int, written: str | None) -> Payload:
        """What a workflow would send, unless the worker would read that as another value.

        A secret is masked as it is serialised, and a validator that scales would run twice.
        """
        try:
            [payload] = self._converter.to_payloads([value])
            if self._decoded(payload, index) == value or written is None:
                return payload
        except Exception:
            if written is None:
                raise
        return self._as_written(written or "", index)[1]

    def _as_written(self, written: str, index: int) -> tuple[Any, Payload]:
        payload = Payload(metadata={"encoding": b"json/plain"}, data=written.encode())
        return self._decoded(payload, index), payload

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
