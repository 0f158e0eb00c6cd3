"""Compares types by their JSON Schemas, to find a step that cannot read what it is given."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import PydanticUserError

from counterfoil.core.decoding import DecodeError
from counterfoil.core.typed_json import shapes
from counterfoil.core.typed_json.validators import adapter
from counterfoil.core.typed_json.values import type_name


def json_schema(kind: Any, *, written: bool = False) -> dict[str, Any]:
    """The schema of the JSON that a type reads, or writes. Raises `DecodeError` if it has none."""
    try:
        return adapter(kind).json_schema(mode="serialization" if written else "validation")
    except (PydanticUserError, NameError, TypeError):
        raise DecodeError(f"{type_name(kind)} cannot be read from JSON") from None


def schema_at(kind: Any, path: Sequence[str]) -> dict[str, Any]:
    """The schema of the field at `path` in a type. It is empty if nothing is known of it."""
    root = json_schema(kind)
    node = _resolved(root, root)
    for name in path:
        node = _resolved(node.get("properties", {}).get(name, {}), root)
    return node


def field_names(schema: dict[str, Any]) -> list[str] | None:
    """The fields that a schema allows, or None if any name may occur."""
    if schema.get("type") not in (None, "object"):
        return []
    closed = "properties" in schema and not schema.get("additionalProperties")
    return list(schema["properties"]) if closed else None


def gaps(given: Any, wanted: Any) -> list[str]:
    """The reasons why `given` can never be read as `wanted`. Empty if some values might fit."""
    if given == wanted:
        return []
    source, target = json_schema(given, written=True), json_schema(wanted)
    return list(_gaps(_resolved(source, source), _resolved(target, target), source, target))


def unreadable_variants(given: Any, wanted: Any) -> list[str]:
    """The names of the variants of one type that could not be read as the other."""
    variants = shapes.variants(given)
    targets = [(t.kind, {*t.names}) for t in shapes.variants(wanted)]
    if not targets and shapes.has_identity(cls := shapes.class_of(wanted)):
        targets = [(wanted, {*shapes.class_names(cls)})]
    all_names = {name for variant in variants for name in variant.names}
    unreadable = []
    for variant in variants if targets and len(targets) == len(shapes.members(wanted)) else ():
        named = [kind for kind, names in targets if names & {*variant.names}]
        if not named and not any(names & all_names for _, names in targets):
            named = [kind for kind, _ in targets]  # They are unrelated, so only the fields count.
        if len([kind for kind in named if not gaps(variant.kind, kind)]) != 1:
            unreadable.append(variant.type_name)
    return unreadable


def _resolved(node: Any, root: dict[str, Any]) -> dict[str, Any]:
    """The schema that `node` refers to, without its `| None`."""
    if not isinstance(node, dict):
        return {}
    options = [option for option in node.get("anyOf", ()) if option.get("type") != "null"]
    node = options[0] if len(options) == 1 else node
    name = node.get("$ref", "").rpartition("/")[2]
    found: dict[str, Any] = root.get("$defs", {}).get(name, node)
    return found


def _clash(given: dict[str, Any], wanted: dict[str, Any]) -> bool:
    a, b = given.get("type"), wanted.get("type")
    if not (isinstance(a, str) and isinstance(b, str)) or a == b:
        return False
    # Pydantic reads text as a number, and one kind of number as another, but no number as text.
    return bool({a, b} & {"object", "array", "null"}) or (b == "string" and "format" not in wanted)


def _gaps(
    given: dict[str, Any], wanted: dict[str, Any], source: dict[str, Any], target: dict[str, Any]
) -> Iterator[str]:
    if _clash(given, wanted):
        yield f"one is {given['type']}, the other {wanted['type']}"
    if "properties" not in given or "properties" not in wanted:
        return
    has, takes = given["properties"], wanted["properties"]
    for name in wanted.get("required", ()):
        if name not in has and not given.get("additionalProperties"):
            yield f"{name} is missing"
    for name in has:
        if name not in takes and wanted.get("additionalProperties") is False:
            yield f"{name} is not allowed"
        elif name in takes and _clash(_resolved(has[name], source), _resolved(takes[name], target)):
            yield f"{name} has another type"
