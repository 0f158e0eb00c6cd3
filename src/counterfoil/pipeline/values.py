"""Values travel between steps as JSON. Each step reads them as its own types."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from counterfoil.core.decoding import DecodeError

_MISSING = object()


def type_name(kind: Any) -> str:
    return kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")


class Values:
    """Converts between JSON and types, building each type's validator once."""

    def __init__(self) -> None:
        self._adapters: dict[int, tuple[Any, TypeAdapter[Any]]] = {}

    def adapter(self, kind: Any) -> TypeAdapter[Any]:
        # By identity, since an annotation need not be hashable. The entry keeps it alive.
        if id(kind) not in self._adapters:
            self._adapters[id(kind)] = (kind, TypeAdapter(kind))
        return self._adapters[id(kind)][1]

    def read(self, value: Any, kind: Any) -> Any:
        if kind is Any:
            return value
        try:
            return self.adapter(kind).validate_json(json.dumps(value))
        except ValidationError as error:
            found = error.errors(include_input=False, include_url=False)
        causes = (f"{'.'.join(map(str, e['loc'])) or 'the value'}: {e['msg']}" for e in found[:10])
        raise DecodeError(f"it does not fit {type_name(kind)} ({'; '.join(causes)})")

    def write(self, value: Any, kind: Any = Any) -> Any:
        try:
            adapter = self.adapter(kind)
            return adapter.dump_python(value, mode="json", by_alias=True, warnings=False)
        except (ValueError, TypeError, RecursionError):
            raise DecodeError(f"a {type(value).__name__} cannot be written as JSON") from None

    def schema(self, kind: Any, *, written: bool = False) -> dict[str, Any]:
        try:
            adapter = self.adapter(kind)
            return adapter.json_schema(mode="serialization" if written else "validation")
        except (PydanticUserError, NameError, TypeError):
            raise DecodeError(f"{type_name(kind)} cannot be read from JSON") from None

    def fields(self, kind: Any, path: Sequence[str] = ()) -> list[str] | None:
        """The field names at `path` in a type, or None where any name may occur."""
        root = self.schema(kind)
        node = _plain(root, root)
        for name in path:
            node = _plain(node.get("properties", {}).get(name, {}), root)
        if node.get("type") not in (None, "object"):
            return []
        closed = "properties" in node and not node.get("additionalProperties")
        return list(node["properties"]) if closed else None

    def gaps(self, given: Any, wanted: Any) -> list[str]:
        """Why no value of one type can be read as the other. Empty where some might."""
        if given == wanted:
            return []
        source, target = self.schema(given, written=True), self.schema(wanted)
        return list(_gaps(_plain(source, source), _plain(target, target), source, target))


def _plain(node: Any, root: dict[str, Any]) -> dict[str, Any]:
    """A schema with its reference followed and its `| None` taken off."""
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
    # Text is read as a number, and one kind of number as another; not the other way round.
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
        elif name in takes and _clash(_plain(has[name], source), _plain(takes[name], target)):
            yield f"{name} has another type"


def pick(value: Any, fields: Sequence[str]) -> Any:
    """The key made of these fields, which may be dotted: one value, or a tuple of several."""
    parts = tuple(_field(value, name) for name in fields)
    return parts[0] if len(parts) == 1 else parts


def _field(value: Any, path: str) -> Any:
    for name in [path] if isinstance(value, Mapping) and path in value else path.split("."):
        if isinstance(value, Mapping):
            value = value.get(name, _MISSING)
        else:
            known = getattr(type(value), "model_fields", {})
            name = next((n for n, field in known.items() if field.alias == name), name)
            value = getattr(value, name, _MISSING)
        if value is _MISSING or value is None:
            raise DecodeError(f"it has no value for the key field {path!r}")
    return value
