"""Reads type annotations: the variants of a union, and the types inside a record or a container."""

import dataclasses
import re
import typing
from collections import abc
from collections.abc import Iterator
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, GetJsonSchemaHandler, RootModel
from pydantic.alias_generators import to_snake
from pydantic.fields import FieldInfo

from counterfoil.common.suggestions import folded

TAGS_KEYWORD = "x-tags"
# The sandbox defines a workflow's classes anew for each run, so caches of types need a limit.
MAX_CACHED_TYPES = 512
_MAX_PATH = 5
_WRAPPERS = (Annotated, typing.Required, typing.NotRequired, typing.Final)


@dataclasses.dataclass(frozen=True)
class Declared:
    """Marks a member of a union that a pipeline file declares."""

    tag: str
    type_name: str
    # The name of the Python class that the settings map the type to.
    class_name: str | None = None

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {**handler(schema), TAGS_KEYWORD: list(dict.fromkeys([self.tag, self.type_name]))}


class Variant(NamedTuple):
    kind: Any
    tag: str
    type_name: str
    # Every name that the variant goes by, folded, with `type_name` first.
    names: tuple[str, ...]


class RecordField(NamedTuple):
    attribute: str
    # The keys under which the field may be read or written in JSON.
    keys: tuple[str, ...]
    kind: Any
    required: bool


def members(kind: Any) -> list[Any]:
    """The alternatives of a type, without aliases and metadata. Most types have one."""
    return [member for member, _ in _members(kind, None)]


def _members(kind: Any, declared: Declared | None) -> Iterator[tuple[Any, Declared | None]]:
    origin, args = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for member in args:
            yield from _members(member, declared)
    elif origin in _WRAPPERS:
        yield from _members(args[0], next((a for a in args if isinstance(a, Declared)), declared))
    elif type(origin or kind).__name__ == "TypeAliasType":
        yield from _members(_substitute((origin or kind).__value__, kind), declared)
    elif isinstance(kind, typing.NewType):
        yield from _members(kind.__supertype__, declared)
    elif kind is not NoneType:
        yield kind, declared


def _substitute(annotation: Any, generic: Any) -> Any:
    """`annotation` with the type arguments of `generic`, such as `Box[int]`, filled in."""
    given = dict(zip(getattr(get_origin(generic), "__parameters__", ()), get_args(generic)))  # noqa: B905
    if isinstance(annotation, TypeVar):
        return given.get(annotation, Any)
    if given and get_origin(annotation) and getattr(annotation, "__parameters__", ()):
        return annotation[tuple(given.get(name, Any) for name in annotation.__parameters__)]
    return annotation


def class_of(kind: Any) -> type:
    found = get_origin(kind) or kind
    return found if isinstance(found, type) and found is not Any else object


def has_identity(cls: type) -> bool:
    """Whether JSON loses this class: true for a model, a dataclass or an enum, not for a dict."""
    return issubclass(cls, BaseModel | Enum) or dataclasses.is_dataclass(cls)


def is_typeddict(cls: type) -> bool:
    # `typing.is_typeddict` does not know the backport, which pydantic needs on Python 3.11.
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def class_names(cls: type) -> tuple[str, str]:
    return folded(cls.__name__), folded(f"{cls.__module__}.{cls.__qualname__}")


def variants(kind: Any) -> list[Variant]:
    """The members of a union that must be told apart. It is empty for any other type."""
    found = [(m, d) for m, d in _members(kind, None) if d or has_identity(class_of(m))]
    if len(found) == 1 and found[0][1] is None:
        return []
    class_list = [class_of(member).__name__ for member, _ in found]
    return [_variant(member, declared, class_list) for member, declared in found]


def _variant(kind: Any, declared: Declared | None, class_list: list[str]) -> Variant:
    if declared:
        names = (declared.type_name, declared.tag, declared.class_name or declared.type_name)
        return Variant(kind, declared.tag, declared.type_name, tuple(map(folded, names)))
    cls = class_of(kind)
    name = cls.__name__
    if class_list.count(name) > 1:
        name = f"{cls.__module__}.{cls.__qualname__}"
    return Variant(
        kind, tag_for(name), name, (folded(name), folded(tag_for(name)), *class_names(cls))
    )


def tag_for(type_name: str) -> str:
    """The tag of a type that was given none, such as `needs_review` for `NeedsReview`."""
    return re.sub(r"[\W_]+", "_", to_snake(type_name)).strip("_")


def record_fields(kind: Any) -> list[RecordField] | None:
    """The fields of a model, a dataclass, a TypedDict or a NamedTuple. None for another type."""
    fields = _class_fields(class_of(kind))
    if fields is None or get_origin(kind) is None:
        return fields
    return [field._replace(kind=_substitute(field.kind, kind)) for field in fields]


@lru_cache(MAX_CACHED_TYPES)
def _class_fields(cls: type) -> list[RecordField] | None:
    infos: dict[str, FieldInfo]
    if issubclass(cls, RootModel):
        return None
    if issubclass(cls, BaseModel):
        infos = cls.model_fields
        return [_field(name, info, info.rebuild_annotation()) for name, info in infos.items()]
    if not (dataclasses.is_dataclass(cls) or is_typeddict(cls) or hasattr(cls, "_fields")):
        return None
    try:
        hints = typing.get_type_hints(cls, include_extras=True)
    except NameError:  # Pydantic may still resolve a name that is local to a function.
        hints = {}
    if not dataclasses.is_dataclass(cls):
        return [RecordField(name, (name,), kind, False) for name, kind in hints.items()]
    return [_dataclass_field(cls, f, hints.get(f.name, Any)) for f in dataclasses.fields(cls)]


def _dataclass_field(cls: type, field: "dataclasses.Field[Any]", kind: Any) -> RecordField:
    required = field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
    places = (getattr(cls, "__pydantic_fields__", {}).get(field.name), field.default)
    if info := next((place for place in places if isinstance(place, FieldInfo)), None):
        return _field(field.name, info, kind)
    if info := next((note for note in get_args(kind) if isinstance(note, FieldInfo)), None):
        return _field(field.name, info, kind)._replace(required=required and info.is_required())
    return RecordField(field.name, (field.name,), kind, required)


def _field(name: str, info: FieldInfo, kind: Any) -> RecordField:
    read_as = getattr(info.validation_alias, "choices", [info.validation_alias])
    keys = (key for key in (info.serialization_alias, *read_as, name) if isinstance(key, str))
    return RecordField(name, tuple(dict.fromkeys(keys)), kind, info.is_required())


def part_type(kind: Any, key: str | int) -> Any:
    """The type of what is under a JSON object's key, or at an array's index."""
    found = [part for member in members(kind) for part in _part_types(member, key)]
    return found[0] if len(found) == 1 else Union[tuple(found)] if found else Any  # noqa: UP007


def _part_types(kind: Any, key: str | int) -> list[Any]:
    cls, args = class_of(kind), get_args(kind)
    if issubclass(cls, RootModel):
        return [part_type(root_type(cls), key)]
    if (fields := record_fields(kind)) is not None:
        if isinstance(key, int):
            return [field.kind for field in fields[key : key + 1] if issubclass(cls, tuple)]
        return [field.kind] if (field := field_under(fields, key)) else []
    if issubclass(cls, abc.Mapping):
        return list(args[1:]) if isinstance(key, str) else []
    if isinstance(key, str) or not issubclass(cls, abc.Iterable):
        return []
    return list(args[key : key + 1] if cls is tuple and ... not in args else args[:1])


def field_under(fields: list[RecordField], key: str) -> RecordField | None:
    """The field that a JSON key stands for. A dataclass may get aliases from a model around it."""
    exact = (field for field in fields if key in field.keys)
    alike = (field for field in fields if folded(key) == folded(field.attribute))
    return next(exact, None) or next(alike, None)


def root_type(cls: type[RootModel[Any]]) -> Any:
    return cls.model_fields["root"].rebuild_annotation()


def _inner_types(member: Any) -> list[tuple[str | None, Any]]:
    """The types directly inside `member`, each with its field's key, or None in a container."""
    cls = class_of(member)
    if issubclass(cls, RootModel):
        return [(None, root_type(cls))]
    if (fields := record_fields(member)) is not None:
        return [(field.keys[0], field.kind) for field in fields]
    return [(None, inner) for inner in get_args(member) if issubclass(cls, abc.Iterable)]


def all_variants(kind: Any) -> list[Variant]:
    """The variants of every union in a type, however deep."""
    found, seen, pending = [], [], [kind]
    while pending:
        found += variants(current := pending.pop())
        if len(members(current)) > 1:  # The items of `list[A] | list[B]` must be told apart too.
            found += variants(part_type(current, 0)) + variants(part_type(current, ""))
        for member in members(current):
            if member not in seen:
                seen.append(member)
                pending += [inner for _, inner in _inner_types(member)]
    return found


def decimal_paths(kind: Any) -> list[str]:
    """The dotted paths of a type's `Decimal` fields. A list adds nothing to a path."""

    def visit(kind: Any, path: tuple[str, ...], within: tuple[Any, ...]) -> Iterator[str]:
        if members(kind) == [Decimal]:
            yield ".".join(path)
        for member in members(kind):
            if member not in within and len(path) < _MAX_PATH:
                for key, inner in _inner_types(member):
                    yield from visit(inner, (*path, key) if key else path, (*within, member))

    return sorted(set(visit(kind, (), ())))
