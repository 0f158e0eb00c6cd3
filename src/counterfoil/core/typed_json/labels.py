"""JSON in which each record carries a label that names its type.

Values have this form between the steps of a pipeline, so it is in workflow histories and must not
change. Labels never leave the run: `tagged` gives the JSON that is shown, sent and stored.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

_LABEL = "$counterfoil.type"


class Label(NamedTuple):
    """What is known of a value's type. Names are compared in their `folded` form."""

    # The name of the type comes first. Its tag and the names of its classes follow.
    names: list[str]
    # These name the other variants of the union that the value came from.
    others: list[str]
    # The value is written under this key if its bare JSON would not identify the variant.
    tag: str | None = None


def attach(label: Label, value: Any) -> Any:
    return {_LABEL: list(label), "value": value}


def split(value: Any) -> tuple[Label | None, Any]:
    """The outermost label, if there is one, and the value under it."""
    if type(value) is dict and _LABEL in value:
        match value:
            case {"$counterfoil.type": [[str(), *_] as names, [*others], tag], "value": inner}:
                return Label(names, others, tag), inner
    return None, value


def any_in(value: Any) -> bool:
    return _LABEL in json.dumps(value)


def tagged(value: Any) -> Any:
    """Plain JSON, with `{tag: value}` wherever the variant would otherwise be lost."""
    return _unlabel(value, lambda label, inner: {label.tag: inner} if label.tag else inner)


def bare(value: Any) -> Any:
    """Plain JSON with no tags, as release 0.1 wrote it."""
    return _unlabel(value, lambda _, inner: inner)


def _unlabel(value: Any, combine: Callable[[Label, Any], Any]) -> Any:
    label, value = split(value)
    if isinstance(value, dict):
        value = {key: _unlabel(item, combine) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_unlabel(item, combine) for item in value]
    return combine(label, value) if label else value


def merge(value: Any, other: Any, choose: Callable[[Any, Any], Any]) -> Any:
    """Copy the labels of `other` onto `value`, which is the same data serialized another way.

    `choose` gets each pair of scalars that are in the same place, and returns the one to keep.
    """
    label, other = split(other)
    if isinstance(value, dict) and isinstance(other, dict):
        value = {k: merge(v, other[k], choose) if k in other else v for k, v in value.items()}
    elif isinstance(value, list) and isinstance(other, list) and len(value) == len(other):
        value = [merge(*pair, choose) for pair in zip(value, other, strict=True)]
    else:
        value = choose(value, other)
    return attach(label, value) if label else value


def disagree(first: Any, second: Any) -> bool:
    """Whether two values have labels of different types in the same place."""
    (one, first), (other, second) = split(first), split(second)
    if one and other and one.names[0] != other.names[0]:
        return True
    if isinstance(first, dict) and isinstance(second, dict):
        return any(disagree(first[key], second[key]) for key in first.keys() & second.keys())
    if isinstance(first, list) and isinstance(second, list):
        return any(map(disagree, first, second))
    return False
