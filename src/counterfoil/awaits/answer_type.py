"""An await's result type: its JSON Schema, and how an answer is read as it."""

import json
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from temporalio import workflow
from temporalio.converter import PayloadConverter

from counterfoil.common.text import printable, trimmed
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.temporal import wire

# How pydantic's description of a type shows a check that JSON Schema does not carry.
_OWN_CHECKS = ("'function-", "'post_init'", "'strict': True", "'decimal'", "'date", "'url'")


class Reader:
    def __init__(self, result_type: Any) -> None:
        self._type = result_type
        self._adapter: TypeAdapter[Any] | None = None
        self.schema: dict[str, Any] = {}
        self.asks = False
        if isinstance(result_type, dict):
            self.schema = result_type
            return
        try:
            adapter = TypeAdapter(result_type)
            self.schema = adapter.json_schema()
        except PydanticUserError:
            self.asks = True  # only the user's converter knows this type
        else:
            self._adapter, described = adapter, repr(adapter.core_schema)
            self.asks = any(mark in described for mark in _OWN_CHECKS)

    def read(self, value: Any) -> Any:
        """Raises `DecodeError`, which never quotes the value."""
        if isinstance(self._type, dict):
            return value  # the activity has checked it
        if self._adapter is None:
            return decode(workflow.payload_converter(), [wire.json_payload(value)], [self._type])[0]
        try:
            return self._adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            raise DecodeError("; ".join(map(_explain, error.errors()[:5]))) from None
        except Exception as error:
            raise DecodeError(f"its type's own check raised {type(error).__name__}") from None

    def misfit(self, value: Any) -> str | None:
        try:
            self.read(value)
        except DecodeError as misfit:
            return str(misfit)
        return None


def as_json(value: Any, converter: PayloadConverter) -> Any:
    """`value` in JSON's types. Raises `ValueError`, which never quotes it."""

    def converted(unknown: Any) -> Any:
        return json.loads(converter.to_payloads([unknown])[0].data)

    try:
        return to_jsonable_python(value, by_alias=True, fallback=converted)
    except Exception:
        raise ValueError("it cannot be written as JSON") from None


def _explain(problem: Any) -> str:
    name = trimmed(printable(".".join(map(str, problem["loc"]))), 100)
    return f"{f'field {name}' if name else 'the payload'} fails the check {problem['type']}"
