"""Turns a value into an operation's input, by matching their fields by name."""

from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from counterfoil.connectors.framework.config import problems_of
from counterfoil.core.nested import children
from counterfoil.core.outcomes import TerminalFailure

_MASK = "**********"


def as_input(value: Any, kind: Any, adapter: TypeAdapter[Any], operation: str) -> Any:
    """Convert `value` to the type `kind`. A value of that type is returned as it is."""
    try:
        if _has_type(value, kind):
            return value
        return adapter.validate_python(_unmasked(to_jsonable_python(value), value))
    except ValidationError as error:
        cause = "; ".join(str(problem) for problem in problems_of(error))
    except (ValueError, RecursionError) as error:
        cause = f"it cannot be written as JSON ({type(error).__name__})"
    raise TerminalFailure(f"nothing was sent: the input does not fit {operation}: {cause}")


def _has_type(value: Any, kind: Any) -> bool:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_has_type(value, variant) for variant in arguments)
    if origin is list and arguments and type(value) is list:
        return all(_has_type(item, arguments[0]) for item in value)
    if origin is dict and arguments and type(value) is dict:
        return all(
            _has_type(key, arguments[0]) and _has_type(item, arguments[1])
            for key, item in value.items()
        )
    return type(value) is kind and not isinstance(value, dict)


def _unmasked(data: Any, value: Any) -> Any:
    """Put the real secrets back in `data`, the JSON form of `value`, where pydantic masked them."""
    if data == _MASK and hasattr(type(value), "get_secret_value"):
        return to_jsonable_python(value.get_secret_value())
    if isinstance(data, dict | list):
        parts = dict(children(value))
        if isinstance(value, BaseModel):
            fields = type(value).model_fields
            parts = {fields[name].serialization_alias or name: parts[name] for name in fields}
        for key in list(data) if isinstance(data, dict) else range(len(data)):
            data[key] = _unmasked(data[key], parts.get(key))
    return data
