"""Walks the fields and items inside a user's value, without running any of the user's code."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

MAX_DEPTH = 100
PLAIN = frozenset({str, int, bool, type(None)})

Path = tuple[Any, ...]
"""The field names, keys and indexes that lead to a part of a value."""


class Fields(NamedTuple):
    """The fields of a dataclass or a pydantic model, and those that have a default factory.

    With `is_container`, the class is also a mapping, a list, a tuple or an enum.
    """

    names: tuple[str, ...]
    with_factory: frozenset[str]
    is_dataclass: bool
    is_container: bool


# The cache is bounded, since the workflow sandbox makes each class anew for each run.
@lru_cache(maxsize=512)
def fields_of(kind: type) -> Fields | None:
    declared = getattr(kind, "__pydantic_fields__", None)
    if is_dataclass := dataclasses.is_dataclass(kind):
        declared = {field.name: field for field in dataclasses.fields(kind)} | (declared or {})
    if declared is None:
        return None
    no_factory = (None, dataclasses.MISSING)
    made = [name for name, field in declared.items() if field.default_factory not in no_factory]
    is_container = issubclass(kind, (Mapping, list, tuple, Enum))
    return Fields(tuple(declared), frozenset(made), is_dataclass, is_container)


def children(value: Any) -> Iterable[tuple[Any, Any]]:
    """The name, key or index of each part of `value`, and that part."""
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, (list, tuple)):
        return enumerate(value)
    fields = fields_of(value.__class__)
    return [(name, getattr(value, name, None)) for name in fields.names] if fields else ()


def holds_iterator(value: Any, depth: int = 0) -> bool:
    """Whether `value` has a lazy part, which would be empty after it was read once."""
    if type(value) in PLAIN or depth > MAX_DEPTH:
        return False
    return isinstance(value, Iterator) or any(
        holds_iterator(part, depth + 1) for _, part in children(value)
    )


def part_at(value: Any, path: Path) -> Any:
    """The part of `value` at `path`. Raises `LookupError` if there is none."""
    for key in path:
        try:
            value = value[key] if isinstance(value, dict | list | tuple) else getattr(value, key)
        except (AttributeError, TypeError):
            raise LookupError(key) from None
    return value


def set_part(value: Any, path: Path, part: Any) -> None:
    """Replace a part, even of a frozen object. A pydantic field that was unset stays unset."""
    parent = part_at(value, path[:-1])
    if isinstance(parent, dict | list):
        parent[path[-1]] = part
    elif not isinstance(parent, tuple):
        object.__setattr__(parent, path[-1], part)
