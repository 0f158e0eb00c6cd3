"""Converts between JSON and Python types without losing which variant of a union a value is.

`read` and `label` take labelled, tagged or bare JSON. A bare value is taken for the one variant
that it fits. If it fits several they raise `DecodeError`, unless `guess` leaves it to pydantic.
"""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import RootModel, ValidationError

from counterfoil.common.suggestions import folded
from counterfoil.core.decoding import DecodeError
from counterfoil.core.typed_json import labels, shapes
from counterfoil.core.typed_json.labels import Label
from counterfoil.core.typed_json.shapes import Variant
from counterfoil.core.typed_json.validators import adapter, constructor, has_variants

_MAX_NAMED = 10


def type_name(kind: Any) -> str:
    if variants := shapes.variants(kind):
        return " | ".join(variant.type_name for variant in variants)
    return kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")


def read(value: Any, kind: Any, *, guess: bool = False) -> Any:
    """Convert JSON to the type `kind`. Each of the type's validators runs once on the result."""
    if kind is Any:
        return labels.tagged(value)
    try:
        if has_variants(kind) or labels.any_in(value):
            value = _construct(label(value, kind, guess=guess), kind)
        return _validate(adapter(kind), value)
    except ValidationError as error:
        found = error.errors(include_input=False, include_url=False)[:_MAX_NAMED]
    causes = (f"{'.'.join(map(str, e['loc'])) or 'the value'}: {e['msg']}" for e in found)
    raise DecodeError(f"it does not fit {type_name(kind)} ({'; '.join(causes)})")


def dump(value: Any, kind: Any = Any, **options: Any) -> Any:
    """Convert a value of the type `kind` to bare JSON."""
    try:
        return adapter(kind).dump_python(
            value, mode="json", by_alias=True, warnings=False, **options
        )
    except (ValueError, TypeError, RecursionError):
        raise DecodeError(f"a {type(value).__name__} cannot be written as JSON") from None


def write(value: Any, kind: Any = Any, *, guess: bool = False) -> Any:
    """Convert a value of the type `kind` to labelled JSON."""
    return label(_label_classes(dump(value, kind), value), kind, guess=guess)


def label(value: Any, kind: Any, *, guess: bool = False) -> Any:
    """Label JSON for the type `kind`, and note in each label whether the value needs a tag."""
    known, inner = labels.split(value)
    if inner is None:
        return None
    members = shapes.members(kind)
    if variants := shapes.variants(kind):
        found = _named(known, inner, variants) or _fitting(inner, variants)
        if len(found) == 1:
            return _label_variant(known, *found[0], variants, guess)
        if found and not guess:
            names = " and ".join(variant.type_name for variant, _ in found)
            raise DecodeError(
                f"a value fits {names} alike, so it must say which it is, as in "
                f'{{"{found[-1][0].tag}": ...}}'
            )
    elif len(members) == 1 and shapes.has_identity(cls := shapes.class_of(members[0])):
        if issubclass(cls, RootModel):
            return label(value, shapes.root_type(cls), guess=guess)
        known, inner = _label_record(known, inner, members[0])
    elif all(map(_is_untyped, members)) and not any(map(get_args, members)):
        return value
    elif known and not any(map(_is_untyped, members)):
        known = known._replace(tag=None)
    inner = _map_parts(inner, kind, lambda part, kind: label(part, kind, guess=guess))
    return labels.attach(known, inner) if known else inner


def _is_untyped(kind: Any) -> bool:
    """Whether code of this type gets plain JSON, in which only a tag can tell it the variant."""
    cls = shapes.class_of(kind)
    return get_origin(kind) is not Literal and (
        cls is object or (issubclass(cls, Mapping) and not shapes.is_typeddict(cls))
    )


def _map_parts(value: Any, kind: Any, change: Callable[[Any, Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: change(part, shapes.part_type(kind, key)) for key, part in value.items()}
    if isinstance(value, list):
        return [change(part, shapes.part_type(kind, index)) for index, part in enumerate(value)]
    return value


def _label_record(known: Label | None, value: Any, kind: Any) -> tuple[Label, Any]:
    """Label a value as the record type `kind`.

    Any value with the right fields will do, unless it is known to be another variant of a union.
    """
    cls = shapes.class_of(kind)
    names = shapes.class_names(cls)
    if known is None:
        key = _only_key(value)
        is_tag = key and folded(key) in names and not _may_fit(value, kind)
        if is_tag and _may_fit(value[key], kind):
            value = value[key]
        return Label(list(names), []), value
    if names[0] in known.others and names[0] not in known.names:
        raise DecodeError(f"it is another variant than {cls.__name__}")
    return known._replace(tag=None), value


def _label_variant(
    known: Label | None, variant: Variant, value: Any, variants: list[Variant], guess: bool
) -> Any:
    others = [name for other in variants for name in other.names if name not in variant.names]
    same_variant = (
        known and known.names[0] == variant.names[0] and {*variant.names} <= {*known.names}
    )
    if known and same_variant and others and {*others} == {*known.others}:
        # It is already labelled for this union. Labelling its parts again takes exponential time.
        return labels.attach(known, value)
    value = _map_parts(value, variant.kind, lambda part, kind: label(part, kind, guess=guess))
    is_clear = _fitting(value, variants) in ([], [(variant, value)])
    names = dict.fromkeys([*variant.names, *(known.names if known else ())])
    found = Label(list(names), list(dict.fromkeys(others)), None if is_clear else variant.tag)
    return labels.attach(found, value)


def _named(known: Label | None, value: Any, variants: list[Variant]) -> list[tuple[Variant, Any]]:
    """The variants that share the most names with a value's label."""
    if known is None:
        return []
    shared = [len({*variant.names} & {*known.names}) for variant in variants]
    if not any(shared) and any(variant.names[0] in known.others for variant in variants):
        wanted = " or ".join(variant.type_name for variant in variants)
        raise DecodeError(f"it is another variant than {wanted}")
    return [
        (v, value) for v, count in zip(variants, shared, strict=True) if 0 < count == max(shared)
    ]


def _fitting(value: Any, variants: list[Variant]) -> list[tuple[Variant, Any]]:
    """The variants that JSON with no label may be, each with the value under its tag, if any."""
    if (key := _only_key(value)) is not None:
        # A tag may also be the name of a field, as in `{"approved": true}`.
        is_field = any(key in (_keys(variant.kind) or ()) for variant in variants)
        named = [v for v in variants if key == v.tag] or [
            v for v in variants if folded(key) in v.names
        ]
        if named := [v for v in named if not is_field or _validates(value[key], v.kind, False)]:
            return [(variant, value[key]) for variant in named]
    # A variant that would ignore some of the value's keys counts only if no other one fits.
    exact = [variant for variant in variants if _has_exactly_its_keys(value, variant.kind)]
    if len(exact) == 1 and isinstance(value, dict):
        return [(exact[0], value)]
    for candidates, strict in ((exact, True), (exact, False), (variants, False)):
        if found := [(v, value) for v in candidates if _validates(value, v.kind, strict)]:
            return found
    return []


def _only_key(value: Any) -> str | None:
    return next(iter(value)) if isinstance(value, dict) and len(value) == 1 else None


def _keys(kind: Any) -> set[str] | None:
    fields = shapes.record_fields(kind)
    return None if fields is None else {key for field in fields for key in field.keys}


def _has_exactly_its_keys(value: Any, kind: Any) -> bool:
    keys = _keys(kind)
    if not isinstance(value, dict) or keys is None:
        return _may_fit(value, kind)
    return value.keys() <= keys and _may_fit(value, kind)


def _may_fit(value: Any, kind: Any) -> bool:
    """Whether the required and `Literal` fields allow `value` to be a `kind`. Runs no validator."""
    if (fields := shapes.record_fields(kind)) is None:
        return not isinstance(value, dict) or _is_untyped(kind) or _is_root_model(kind)
    if not isinstance(value, dict):
        return False
    for field in fields:
        given = [value[key] for key in field.keys if key in value]
        if field.required and not given:
            return False
        if given and get_origin(field.kind) is Literal:
            allowed = [getattr(option, "value", option) for option in get_args(field.kind)]
            if labels.bare(given[0]) not in allowed:
                return False
    return True


def _is_root_model(kind: Any) -> bool:
    return issubclass(shapes.class_of(kind), RootModel)


def _validates(value: Any, kind: Any, strict: bool) -> bool:
    try:
        prepared = _construct(label(value, kind, guess=True), kind)
        _validate(adapter(kind), prepared, strict=strict or None)
    except (ValidationError, DecodeError):
        return False
    return True


def _construct(value: Any, kind: Any) -> Any:
    """Remove the labels, and build an instance wherever pydantic could pick the wrong variant."""
    known, inner = labels.split(value)
    members = shapes.members(kind)
    if len(members) == 1 and issubclass(cls := shapes.class_of(members[0]), RootModel):
        return _construct(value, shapes.root_type(cls))
    found = _named(known, inner, variants := shapes.variants(kind))
    if len(found) != 1:
        inner = _map_parts(inner, kind, _construct)
        return {known.tag: inner} if known and known.tag else inner
    chosen = found[0][0].kind
    is_clear = [variant.kind for variant in variants if _may_fit(inner, variant.kind)] == [chosen]
    inner = _map_parts(inner, chosen, _construct)
    if is_clear or not shapes.has_identity(shapes.class_of(chosen)):
        return inner
    return _Instance(_validate(constructor(chosen), inner))


class _Instance:
    """Holds a validated object in a tree of JSON. `json.dumps` refuses it, whatever the object."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _validate(validator: Any, value: Any, strict: bool | None = None) -> Any:
    try:
        text = json.dumps(value)
    except TypeError:
        # It is not strict, because the rest of the value still has JSON's types.
        return validator.validate_python(_with_instances(value), strict=False)
    return validator.validate_json(text, strict=strict)


def _with_instances(value: Any) -> Any:
    if isinstance(value, _Instance):
        return value.value
    return _map_parts(value, Any, lambda part, _: _with_instances(part))


def _label_classes(dumped: Any, value: Any) -> Any:
    """The JSON of `value`, with a label for the class of each object in it."""
    cls = type(value)
    if isinstance(value, RootModel):
        dumped = _label_classes(dumped, value.root)
        if labels.split(dumped)[0]:
            return dumped
    elif isinstance(dumped, dict) and (fields := shapes.record_fields(cls)):
        for key, part in dumped.items():
            if field := shapes.field_under(fields, key):
                dumped[key] = _label_classes(part, getattr(value, field.attribute, None))
    elif isinstance(dumped, dict) and isinstance(value, Mapping) and len(dumped) == len(value):
        # Keys that were not text have been converted, and then only the order is left to go by.
        objects = (
            [value[key] for key in dumped] if dumped.keys() == value.keys() else value.values()
        )
        dumped = dict(zip(dumped, map(_label_classes, dumped.values(), objects), strict=True))
    elif isinstance(dumped, list) and isinstance(value, Collection) and len(dumped) == len(value):
        dumped = list(map(_label_classes, dumped, value))
    if dumped is None or not shapes.has_identity(cls):
        return dumped
    bases = [folded(base.__name__) for base in cls.__mro__[1:] if shapes.record_fields(base)]
    return labels.attach(Label([*shapes.class_names(cls), *bases], []), dumped)
