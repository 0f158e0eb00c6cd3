"""Walks the fields and items inside a user's value, without running any of the user's code."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from counterfoil.core.fingerprint import MAX_DEPTH

Path = tuple[Any, ...]
"""The field names, keys and indexes that lead to a part of a value."""

_FLAT = frozenset({str, int, float, bool, type(None)})


def children(value: Any) -> Iterator[tuple[Any, Any]]:
    """The name, key or index of each part of `value`, and that part."""
    if isinstance(value, dict):
        return iter(value.items())
    if isinstance(value, list | tuple):
        return enumerate(value)
    names = getattr(type(value), "__pydantic_fields__", None)
    if names is None and dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    return ((name, getattr(value, name, None)) for name in names or ())


def holds_iterator(value: Any, depth: int = 0) -> bool:
    """Whether `value` has a lazy part, which would be empty after it was read once."""
    if type(value) in _FLAT or depth > MAX_DEPTH:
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
