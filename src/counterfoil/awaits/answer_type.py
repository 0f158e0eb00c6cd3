"""An await's result type: its JSON Schema, and how an answer is read as it."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields as dataclass_fields
from dataclasses import is_dataclass
from typing import Any

from pydantic import (
    BaseModel,
    PydanticUserError,
    RootModel,
    Secret,
    SecretBytes,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import to_jsonable_python
from temporalio import workflow
from temporalio.converter import PayloadConverter

from counterfoil.awaits.tagged_schemas import answer_schema
from counterfoil.common.text import printable, trimmed
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.typed_json import values
from counterfoil.temporal import wire

# The kinds of pydantic core schema that make checks which JSON Schema does not carry.
_OWN_CHECKS = ("function-", "decimal", "date", "url")


class AnswerType:
    """Reads answers as one result type.

    Attributes:
        schema: The JSON Schema with which a process that lacks the type checks an answer.
        asks: The type has checks that only the workflow can make.
    """

    def __init__(self, result_type: Any) -> None:
        self._type = result_type
        self._adapter: TypeAdapter[Any] | None = None
        self.schema: dict[str, Any] = {}
        self.asks = self.has_variants = False
        if isinstance(result_type, dict):
            self.schema = result_type
            return
        try:
            adapter = TypeAdapter(result_type)
            self.schema = adapter.json_schema()
        except PydanticUserError:
            self.asks = True  # Only the user's converter knows this type.
            return
        self._adapter = adapter
        self.asks = any(map(_has_own_check, _objects_in(adapter.core_schema)))
        self.has_variants = any(map(_is_union_of_classes, _objects_in(self.schema)))
        if self.has_variants:
            self.schema = answer_schema(self.schema, result_type)

    def read(self, value: Any) -> Any:
        """The answer as the result type. Raises `DecodeError`, which never quotes the value."""
        if not self.has_variants:
            return self.read_first_fit(value)
        with _without_quotes():
            labelled = values.label(value, self._type)
            try:
                return values.read(labelled, self._type)
            except DecodeError:
                # Its message holds the text of the user's validators, which may quote the value.
                name = values.type_name(self._type)
                raise DecodeError(f"the payload fails the checks of {name}") from None

    def read_first_fit(self, value: Any) -> Any:
        """As `read`, but pydantic chooses the variant of a union, as it did in release 0.1."""
        if isinstance(self._type, dict):
            return value  # The activity has checked it.
        if self._adapter is None:
            return decode(workflow.payload_converter(), [wire.json_payload(value)], [self._type])[0]
        with _without_quotes():
            return self._adapter.validate_json(json.dumps(value))

    def problem(self, value: Any) -> str | None:
        """Why `value` cannot be read, if it cannot."""
        try:
            self.read(value)
        except DecodeError as error:
            return str(error)
        return None


def as_json(value: Any, converter: PayloadConverter) -> Any:
    """`value` in JSON's types, with secrets masked. Raises `ValueError`, which never quotes it."""

    def converted(unknown: Any) -> Any:
        return json.loads(converter.to_payloads([unknown])[0].data)

    try:
        return to_jsonable_python(value, by_alias=True, fallback=converted)
    except Exception:
        raise ValueError("it cannot be written as JSON") from None


def as_answer(value: Any, converter: PayloadConverter) -> Any:
    """As `as_json`, but with secrets whole and each field under the key that its model reads."""

    def restore(dumped: Any, value: Any) -> Any:
        if isinstance(value, Secret | SecretStr | SecretBytes):
            return as_answer(value.get_secret_value(), converter)
        if isinstance(value, RootModel):
            return restore(dumped, value.root)
        if isinstance(dumped, dict) and (isinstance(value, BaseModel) or is_dataclass(value)):
            fields = {written: (name, read) for name, written, read in _field_keys(value)}
            restored = {key: part for key, part in dumped.items() if key not in fields}
            for written, (name, read) in fields.items():
                if written in dumped:
                    restored[read] = restore(dumped[written], getattr(value, name))
            return restored
        if isinstance(dumped, dict) and isinstance(value, dict) and len(dumped) == len(value):
            return dict(zip(dumped, map(restore, dumped.values(), value.values()), strict=True))
        if isinstance(dumped, list) and isinstance(value, Collection) and len(dumped) == len(value):
            return list(map(restore, dumped, value))
        return dumped

    return restore(as_json(value, converter), value)


def _field_keys(record: Any) -> Iterator[tuple[str, str, str]]:
    """Each field's name, the key under which pydantic writes it, and one from which it reads it."""
    if not isinstance(record, BaseModel):
        yield from ((field.name,) * 3 for field in dataclass_fields(record))
        return
    for name, info in type(record).model_fields.items():
        aliases = getattr(info.validation_alias, "choices", [info.validation_alias])
        read = next((alias for alias in aliases if isinstance(alias, str)), name)
        yield name, info.serialization_alias or name, read


@contextmanager
def _without_quotes() -> Iterator[None]:
    """Turns what a type's checks raise into a `DecodeError` that does not quote the value."""
    try:
        yield
    except DecodeError:
        raise
    except ValidationError as error:
        raise DecodeError("; ".join(map(_explain, error.errors()[:5]))) from None
    except Exception as error:
        raise DecodeError(f"its type's own check raised {type(error).__name__}") from None


def _objects_in(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        schema = list(schema.values())
    if isinstance(schema, list | tuple):
        for part in schema:
            yield from _objects_in(part)


def _has_own_check(core_schema: dict[str, Any]) -> bool:
    kind = core_schema.get("type")
    if isinstance(kind, str) and kind.startswith(_OWN_CHECKS):
        return True
    return bool(core_schema.get("post_init")) or core_schema.get("strict") is True


def _is_union_of_classes(schema: dict[str, Any]) -> bool:
    options = schema.get("anyOf") or schema.get("oneOf")
    if not isinstance(options, list):
        return False
    return sum(any("$ref" in part for part in _objects_in(option)) for option in options) > 1


def _explain(problem: Any) -> str:
    name = trimmed(printable(".".join(map(str, problem["loc"]))), 100)
    return f"{f'field {name}' if name else 'the payload'} fails the check {problem['type']}"
