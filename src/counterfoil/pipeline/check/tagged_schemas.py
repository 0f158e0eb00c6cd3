"""Adds the tags of a union's variants to the JSON Schemas that pydantic makes."""

from collections.abc import Callable
from typing import Any

from counterfoil.core.typed_json import shapes
from counterfoil.pipeline.check.type_fit import json_schema

Schema = dict[str, Any]
# Each entry has a variant's tags and the schema of its bare value.
_Variants = list[tuple[list[str], Schema]]


def answer_schema(kind: Any) -> Schema:
    """The schema of an await's answer. It refuses a bare value that fits several variants."""
    return _rewrite_unions(json_schema(kind), kind, _exactly_one)


def with_tagged_forms(schema: Schema, kind: Any) -> Schema:
    """`schema`, which describes `kind`, with `{tag: value}` as another form of each variant."""

    def either_form(variants: _Variants, others: list[Schema], _: Schema) -> Schema:
        by_tag = {tag: option for tags, option in variants for tag in tags}
        tagged = {"type": "object", "properties": by_tag, "additionalProperties": False}
        return {"anyOf": [*(option for _, option in variants), tagged, *others]}

    return _rewrite_unions(schema, kind, either_form)


def _rewrite_unions(
    root: Schema, kind: Any, union: Callable[[_Variants, list[Schema], Schema], Schema]
) -> Schema:
    tags: dict[str, list[str]] = {}
    for variant in shapes.all_variants(kind):
        cls = shapes.class_of(variant.kind)
        # Pydantic names a definition after its class, or its full path if two share a name.
        for name in (cls.__name__, f"{cls.__module__}.{cls.__qualname__}".replace(".", "__")):
            tags[name] = [variant.tag, variant.type_name]
    definitions = root.get("$defs", {})

    def tags_of(option: dict[str, Any]) -> list[str]:
        name = option.get("$ref", "").rpartition("/")[2]
        title = definitions.get(name, {}).get("title")
        return option.get(shapes.TAGS_KEYWORD) or tags.get(name) or tags.get(title, [])

    def rewrite(node: Any) -> Any:
        if isinstance(node, list):
            return [rewrite(part) for part in node]
        if not isinstance(node, dict):
            return node
        node = {k: v if k in ("default", "const", "enum") else rewrite(v) for k, v in node.items()}
        options = node.get("anyOf") or node.get("oneOf")
        if not isinstance(options, list) or len(list(filter(tags_of, options))) < 2:
            return node
        rest = {k: v for k, v in node.items() if k not in ("anyOf", "oneOf", "discriminator")}
        variants = [(tags_of(option), option) for option in options if tags_of(option)]
        others = [option for option in options if not tags_of(option)]
        return rest | union(variants, others, definitions)

    rewritten: dict[str, Any] = rewrite(root)
    return rewritten


def _exactly_one(variants: _Variants, others: list[Schema], definitions: Schema) -> Schema:
    """States the rules by which `typed_json.values` finds the variant when it reads the answer."""
    exact, fields = [], set[str]()
    for _, option in variants:
        known = definitions.get(option.get("$ref", "").rpartition("/")[2], {}).get("properties")
        exact.append(option | {"propertyNames": {"enum": list(known)}} if known else option)
        fields.update(known or ())
    by_tag = {tag: option for tags, option in variants for tag in tags}
    # A tag that is also the name of a field counts as a tag only if its value fits the variant.
    is_tagged = {tag: option if tag in fields else True for tag, option in by_tag.items()}
    one_key = {"type": "object", "minProperties": 1, "maxProperties": 1}
    listed = ", ".join(tags[0] for tags, _ in variants)
    return {
        "if": one_key | {"properties": is_tagged, "additionalProperties": False},
        "then": {"properties": by_tag},
        "else": {
            "anyOf": [{"oneOf": exact}, {"oneOf": [option for _, option in variants]}, *others],
            "errorMessage": f'must fit exactly one variant, or be {{"TAG": ...}} (tags: {listed})',
        },
    }
