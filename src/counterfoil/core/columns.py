"""Works on a list of objects of one class a field at a time, which is quicker than one by one."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from json.encoder import encode_basestring_ascii
from operator import attrgetter
from typing import Any

from counterfoil.core.nested import fields_of

# Parts that lie deeper than this are taken one by one.
_DEEPEST = 8


def field_names(values: Sequence[Any]) -> tuple[str, ...]:
    """The fields of `values`, if they are all of one dataclass or model that is no container."""
    kinds = set(map(type, values))
    fields = fields_of(kinds.pop()) if len(kinds) == 1 else None
    return () if fields is None or fields.is_container else fields.names


def column(values: Sequence[Any], name: str) -> list[Any]:
    return list(map(attrgetter(name), values))


def json_texts(
    values: Sequence[Any],
    names_of: Callable[[Sequence[Any]], Sequence[str]],
    text_of: Callable[[Any, int], str],
    depth: int = 0,
    number: Callable[[float], float] = float,
) -> Iterable[str]:
    """What `text_of` gives for each value and its depth: compact ASCII JSON, with sorted keys.

    `names_of` gives the fields of some values, if it would write each as an object of just those.
    `number` gives what it would write in the place of a float.
    """
    kinds = set(map(type, values))
    if kinds == {str}:
        return map(encode_basestring_ascii, values)
    if kinds == {int}:
        return map(str, values)
    if kinds == {float} and all(map(math.isfinite, values)):
        return map(repr, map(number, values))
    if depth > _DEEPEST or not (names := names_of(values)):
        return map(text_of, values, repeat(depth))
    parts: list[Iterable[str]] = []
    for name in sorted(names):
        parts.append(repeat(f"{',' if parts else '{'}{encode_basestring_ascii(name)}:"))
        parts.append(json_texts(column(values, name), names_of, text_of, depth + 1, number))
    return map("".join, zip(*parts, repeat("}")))
