"""Caches, for each type, its pydantic validators and whether it has variants."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator

from counterfoil.core.typed_json import shapes

T = TypeVar("T")


def _once_for_each_type(compute: Callable[[Any], T]) -> Callable[[Any], T]:
    # `functools.cache` will not do: an annotation need not be hashable, and `A | B` equals `B | A`.
    # Each entry keeps its type alive, so that no other object gets the same id.
    results: dict[int, tuple[Any, T]] = {}

    @wraps(compute)
    def cached(kind: Any) -> T:
        if (entry := results.get(id(kind))) is None:
            if len(results) >= shapes.MAX_CACHED_TYPES:
                results.clear()
            entry = results[id(kind)] = (kind, compute(kind))
        return entry[1]

    return cached


@_once_for_each_type
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@_once_for_each_type
def has_variants(kind: Any) -> bool:
    return bool(shapes.all_variants(kind))


@_once_for_each_type
def constructor(kind: Any) -> SchemaValidator:
    """Validates a class, but leaves out its model validators of the mode "after".

    Pydantic runs those again on an instance. So an instance that is built here, and then validated
    as a member of its union, has been through each validator once. This is the only function that
    depends on how pydantic lays out a core schema.
    """
    schema: Any = adapter(kind).core_schema
    definitions = schema.get("definitions", [])
    by_ref = {definition["ref"]: definition for definition in definitions}
    while schema["type"] in ("definitions", "definition-ref", "function-after"):
        schema = schema.get("schema") or by_ref[schema["schema_ref"]]
    schema = {key: value for key, value in schema.items() if key != "ref"}
    whole: Any = {"type": "definitions", "schema": schema, "definitions": definitions}
    return SchemaValidator(whole)
