"""The arguments that a model may give a tool, and how they become the command's."""

import copy
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from datetime import date, time
from typing import Any, NotRequired, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from counterfoil.agents.replies import as_json
from counterfoil.common.text import trimmed
from counterfoil.common.validation import field_problems
from counterfoil.core.definition import as_function, definition_of
from counterfoil.core.nested import children

Schema = dict[str, Any]

MAX_CHARS = 1_000_000
_MAX_PROBLEMS = 10
_CHANGING = "counterfoil-changing-default"


class BadArguments(Exception):
    """A model's arguments cannot be used. Each of `args` is a problem, which the model is told."""


class Arguments:
    """The parameters of `cmd` without those in `fixed`. A lone object's fields stand for it.

    Attributes:
        schema: The JSON Schema that the model is shown.
    """

    def __init__(self, cmd: Callable[..., Any], fixed: Mapping[str, Any]) -> None:
        definition = definition_of(cmd)
        if definition.is_variadic:
            raise TypeError(f"{definition.name} takes *args, and a tool's arguments need names.")
        hints = get_type_hints(as_function(cmd), include_extras=True)
        self._name, self._parameters = definition.name, definition.parameters
        fields = {p.name: _field(p, hints.get(p.name, Any)) for p in self._parameters}
        self._adapter: TypeAdapter[Any] = TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]
        # Aliases are off, or a model could reach a fixed field under its other name.
        generator = _SchemaGenerator(by_alias=False)
        root = generator.generate(self._adapter.core_schema)
        self._has_aliases = generator.has_aliases
        self._definitions: Schema = root.pop("$defs", {})
        self._fixed = {self._path(name): value for name, value in fixed.items()}
        for path in self._fixed:
            self._hide(root, path)
        self._lone: str | None = None
        if len(self._parameters) == len(root["properties"]) == 1:
            name = self._parameters[0].name
            if (inner := self._inlined(root, name)).get("type") == "object":
                self._lone, root = name, inner
        self._is_open = "properties" not in root or bool(root.get("additionalProperties"))
        self.schema = {"properties": {}, **root, "additionalProperties": self._is_open}
        self.schema.pop("title", None)
        if used := self._used_definitions(self.schema):
            self.schema["$defs"] = used
        for name in _with_changing_default(self.schema):
            raise ValueError(
                f"The field {name!r} of {self._name} has a default that is new each time, so a "
                "repeated call would look like another. Give it in fixed=, or remove the default."
            )

    def read(self, given: str | Mapping[str, Any], context: Any) -> list[Any]:
        """The command's arguments. Raises `BadArguments` if the model's do not fit."""
        values = _parsed(given)
        if not self._is_open and (extra := sorted(values.keys() - self.schema["properties"])):
            raise BadArguments(*(_no_such(name) for name in extra[:_MAX_PROBLEMS]))
        if self._lone is not None:
            values = {self._lone: values}
        for path, value in self._fixed.items():
            self._put(values, path, value(context) if callable(value) else value)
        try:
            uses_an_alias = self._has_aliases and self._reads_otherwise_by_alias(values)
            read = self._validated(values)
        except ValidationError as error:
            problems = field_problems(error)[:_MAX_PROBLEMS]
            raise BadArguments(*(f"{self._shown(p.path)}: {p.message}" for p in problems)) from None
        except Exception as error:  # A validator of the user's need not expect what a model sends.
            raise BadArguments(f"they cannot be read ({type(error).__name__})") from None
        if uses_an_alias:
            raise BadArguments("one of them has a name that the tool does not have")
        return [read.get(parameter.name, parameter.default) for parameter in self._parameters]

    def _validated(self, values: dict[str, Any], by_alias: bool = False) -> Any:
        return self._adapter.validate_python(values, strict=False, by_alias=by_alias, by_name=True)

    def _reads_otherwise_by_alias(self, values: dict[str, Any]) -> bool:
        """An alias may travel as an extra field, and the worker would prefer it to the real one."""
        by_name, by_alias = (self._validated(copy.deepcopy(values), way) for way in (False, True))
        return as_json(by_name) != as_json(by_alias)

    def _path(self, name: str) -> tuple[str, ...]:
        """Where `name` is, read as `key=` reads it: a parameter, or a field of the first."""
        path, names = tuple(name.split(".")), [parameter.name for parameter in self._parameters]
        return path if path[0] in names else (*names[:1], *path)

    def _hide(self, schema: Schema, path: tuple[str, ...]) -> None:
        name, properties = path[0], schema.get("properties")
        if properties is None and schema.get("type", "any") == "object":
            return  # A dict can have any field.
        if name not in (properties or ()):
            raise ValueError(
                f"fixed= names {name!r}, which is neither a parameter of {self._name} nor a field "
                "of an object that it takes. A field inside a union cannot be fixed."
            )
        if len(path) > 1:
            self._hide(self._inlined(schema, name), path[1:])
        else:
            del schema["properties"][name]
            schema["required"] = [other for other in schema.get("required", ()) if other != name]

    def _inlined(self, schema: Schema, name: str) -> Schema:
        """The schema of a property, as a copy that no other use of its class shares."""
        inner: Schema = schema["properties"][name]
        if "$ref" in inner:
            inner |= copy.deepcopy(self._definitions[inner.pop("$ref").rpartition("/")[2]])
        return inner

    def _used_definitions(self, schema: Schema) -> Schema:
        used: Schema = {}
        while True:
            text = json.dumps([schema, used])
            found = {n: d for n, d in self._definitions.items() if f'"#/$defs/{n}"' in text}
            if len(found) == len(used):
                return used
            used = found

    def _put(self, values: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
        for depth, name in enumerate(path[:-1], 1):
            if not isinstance(inner := values.get(name, {}), Mapping):
                raise BadArguments(f"{self._shown(path[:depth])}: it must be an object")
            values[name] = dict(inner)
            values = values[name]
        if path[-1] in values:
            raise BadArguments(_no_such(self._shown(path)))
        values[path[-1]] = value

    def _shown(self, path: tuple[Any, ...]) -> str:
        return trimmed(".".join(map(str, path[self._lone is not None :])), 100) or "arguments"


class _SchemaGenerator(GenerateJsonSchema):
    """Also notes aliases, and marks each default that comes from a clock or from chance."""

    has_aliases = False

    def generate_inner(self, schema: Any) -> Schema:
        self.has_aliases |= schema.get("validation_alias") not in (None, schema.get("name"))
        return super().generate_inner(schema)

    def default_schema(self, schema: Any) -> Schema:
        made, factory = super().default_schema(schema), schema.get("default_factory")
        if factory is None or schema.get("default_factory_takes_data"):
            return made
        first = factory()
        changes = isinstance(first, date | time | float) or as_json(first) != as_json(factory())
        return made | {_CHANGING: True} if changes else made


def _with_changing_default(schema: Any) -> Iterator[str]:
    """The names of the fields, anywhere in `schema`, that `_SchemaGenerator` has marked."""
    for name, part in children(schema):
        if isinstance(part, dict) and _CHANGING in part:
            yield name
        yield from _with_changing_default(part)


def _field(parameter: inspect.Parameter, hint: Any) -> Any:
    return hint if parameter.default is parameter.empty else NotRequired[hint]


def _no_such(name: str) -> str:
    return f"{trimmed(name, 100)}: the tool has no such argument"


def _parsed(given: str | Mapping[str, Any]) -> dict[str, Any]:
    try:
        text = given if isinstance(given, str) else json.dumps(given)
        # They are measured again as a converter may write them, with six characters for an accent.
        if len(text) > MAX_CHARS or len(json.dumps(values := json.loads(text or "{}"))) > MAX_CHARS:
            raise BadArguments(f"they are over {MAX_CHARS:,} characters long")
        # This refuses what could not be sent on: NaN, infinities and halves of characters.
        json.dumps(values, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, TypeError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise BadArguments("they must be one JSON object")
    return values
