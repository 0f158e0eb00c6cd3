"""Turns the type references in a plan into types that pydantic can read."""

from typing import Annotated, Any, Union

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, create_model, model_validator

from counterfoil.core.typed_json.shapes import Declared
from counterfoil.pipeline import usercode
from counterfoil.pipeline.parse.declared import LIMITS, MAX_NESTING, SCALARS, Declarations, unalias
from counterfoil.pipeline.plan import TypeRef


def type_of(ref: TypeRef) -> Any:
    """Return the type that a reference describes.

    Raises:
        CodeError: A Python path cannot be imported.
        ValueError: A declaration is invalid.
    """
    if "python" in ref:
        return usercode.resolve(ref["python"])
    return _build(ref["name"], ref["declared"]) if ref else Any


def python_paths(ref: TypeRef) -> list[str]:
    """The user's own classes that a reference leads to."""
    places: list[Any] = [ref, *ref.get("declared", {}).values()]
    return [place["python"] for place in places if "python" in place]


def has_repeated_field(ref: TypeRef) -> bool:
    records = (declaration.get("fields", {}) for declaration in ref.get("declared", {}).values())
    return any(field["repeated"] for fields in records for field in fields.values())


def _build(name: str, declared: Declarations) -> Any:
    built: dict[str, Any] = {}

    def named(name: str, within: tuple[str, ...]) -> Any:
        if name not in declared:
            return SCALARS.get(name.lower(), Any)
        if name in within or len(within) > MAX_NESTING:
            raise ValueError(f"it contains itself, or is over {MAX_NESTING} types deep")
        if name not in built:
            built[name] = make(name, declared[name], (*within, name))
        return built[name]

    def variant(tag: str, name: str, within: tuple[str, ...]) -> Any:
        kind = named(name, within)
        class_name = getattr(kind, "__name__", None) if "python" in declared.get(name, {}) else None
        return Annotated[kind, Declared(tag, unalias(name, declared), class_name)]

    def make(name: str, declaration: dict[str, Any], within: tuple[str, ...]) -> Any:
        if "python" in declaration:
            return usercode.resolve(declaration["python"])
        if "variants" in declaration:
            names = declaration["variants"]
            tags = declaration.get("tags", names)
            members = [variant(*pair, within) for pair in zip(tags, names, strict=True)]
            return Union[tuple(members)]  # noqa: UP007
        if "type" in declaration:
            return _with_limits(named(declaration["type"], within), declaration["limits"])
        fields: dict[str, Any] = {}
        lists = []
        # Each field has an alias, because its name may be anything, such as `class` or `_id`.
        for index, (key, field) in enumerate(declaration["fields"].items()):
            kind = named(field["type"], within)
            kind = dict[str, kind] if field["map"] else kind  # type: ignore[valid-type]
            kind = list[kind] if field["repeated"] else kind  # type: ignore[valid-type]
            kind = _with_limits(kind, field["limits"])
            if field["optional"]:
                fields[f"f{index}"] = (kind | None, Field(None, alias=key, title=key))
            elif field["repeated"]:
                lists.append(key)
                fields[f"f{index}"] = (kind, Field(default_factory=list, alias=key, title=key))
            else:
                fields[f"f{index}"] = (kind, Field(alias=key, title=key))
        config = ConfigDict(extra="forbid", serialize_by_alias=True, allow_inf_nan=False)
        validators = {"fill": _empty_lists(lists)} if lists else {}
        return create_model(name, __config__=config, __validators__=validators, **fields)

    try:
        result = named(name, ())
        TypeAdapter(result).json_schema()
    except (ValueError, usercode.CodeError):
        raise
    except Exception as error:  # Pydantic has many ways to refuse a limit.
        raise ValueError("one of its limits does not fit its type") from error
    return result


def _with_limits(kind: Any, limits: dict[str, Any]) -> Any:
    if bounds := {LIMITS[key]: value for key, value in limits.items() if key in LIMITS}:
        kind = Annotated[kind, Field(**bounds)]
    if "allowedValues" not in limits:
        return kind
    allowed = TypeAdapter(list[kind]).validate_python(limits["allowedValues"])

    def check_allowed(value: object) -> object:
        if value not in allowed:
            raise ValueError(f"should be one of {limits['allowedValues']}")
        return value

    listed = Field(json_schema_extra={"enum": limits["allowedValues"]})
    return Annotated[kind, AfterValidator(check_allowed), listed]


def _empty_lists(keys: list[str]) -> Any:
    """A validator that reads a repeated field that is left out, or null, as an empty list."""

    def fill(cls: type, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return value | {key: [] for key in keys if value.get(key) is None}

    return model_validator(mode="before")(classmethod(fill))  # type: ignore[arg-type]
