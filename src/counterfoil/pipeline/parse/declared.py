"""Types that a file declares under `types`, read into JSON and built into pydantic types."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Union
from uuid import UUID

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, create_model

from counterfoil.pipeline.parse.model import PipelineFile
from counterfoil.pipeline.parse.problems import Location, Report, quote, suggest

# A declaration is JSON, so that a run can keep it in its history. One of:
#   {"fields": {name: {"type", "optional", "repeated", "map"}}}, {"variants": [names]},
#   {"type": name, "limits": {...}}
Declarations = dict[str, dict[str, Any]]

_SCALARS: Mapping[str, Any] = {
    **dict.fromkeys(("string", "bytes", "currency", "uri", "url", "path", "file", "period"), str),
    **dict.fromkeys(("int32", "int64", "integer", "int", "long", "biginteger"), int),
    **dict.fromkeys(("atomicinteger", "atomiclong"), int),
    **dict.fromkeys(("float32", "float64", "float", "double"), float),
    **dict.fromkeys(("bool", "boolean"), bool),
    **dict.fromkeys(("decimal", "bigdecimal"), Decimal),
    **dict.fromkeys(("timestamp", "datetime", "instant", "localdatetime"), datetime),
    **dict.fromkeys(("offsetdatetime", "zoneddatetime"), datetime),
    **dict.fromkeys(("date", "localdate"), date),
    "duration": timedelta,
    "uuid": UUID,
    "payload_ref": Any,
}
_LIMITS = {
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
    "minimum": "ge",
    "minimumExclusive": "gt",
    "maximum": "le",
    "maximumExclusive": "lt",
}
_MAX_NESTING = 16


def simple(name: str) -> str:
    """`Charge` for `shop.Charge`, `shop:Charge` and `<tpf.shop.Charge>`."""
    return re.split(r"[.:$]", name.strip("<>"))[-1]


def read_types(file: PipelineFile, report: Report) -> Declarations:
    found: Declarations = {}
    places: dict[str, Location] = {}
    for section in ("types", "messages", "unions"):
        for name, body in getattr(file, section).items():
            if name in found:
                report.error((section, name), f"the type {quote(name)} is declared twice", "")
            found[name], places[name] = _declaration(body, (section, name), report), (section, name)
    for index, step in enumerate(file.steps):
        sides = (
            ("inputFields", step.takes, step.input_fields),
            ("outputFields", step.gives, step.output_fields),
        )
        for key, name, fields in sides:
            if name and fields is not None:
                found.setdefault(simple(name), _record(fields, ("steps", index, key), report))
    # Imported blocks bring types that the file does not show.
    if not any(step.pipeline for step in file.steps):
        for name, at in places.items():
            for used in _uses(found[name]):
                if used not in found and used.lower() not in _SCALARS and used.isidentifier():
                    report.error(
                        at,
                        f"the type {quote(name)} uses the unknown type {quote(used)}",
                        suggest(used, [*found, *_SCALARS]),
                    )
    return found


def _declaration(body: dict[str, Any], at: Location, report: Report) -> dict[str, Any]:
    body = {key[:1].lower() + key[1:]: value for key, value in body.items()}
    if isinstance(body.get("fields"), list):
        return _record(body["fields"], (*at, "fields"), report)
    if isinstance(body.get("variants"), dict) and body["variants"]:
        variants = body["variants"].values()
        return {"variants": [str(v.get("type") if isinstance(v, dict) else v) for v in variants]}
    if isinstance(inner := body.get("wraps") or body.get("alias"), str):
        if "format" in body:
            report.unsupported((*at, "format"), "`format` on a type", "Use `pattern`.")
        return {"type": inner, "limits": _limits(body), "alias": "alias" in body}
    report.error(
        at,
        f"the type {quote(at[-1])} declares nothing",
        "Give it a list of `fields`, or `variants`, `wraps` or `alias`.",
    )
    return {"fields": {}}


def _limits(body: dict[str, Any]) -> dict[str, Any]:
    return {key: body[key] for key in (*_LIMITS, "allowedValues") if key in body}


def _record(fields: list[Any], at: Location, report: Report) -> dict[str, Any]:
    read: dict[str, Any] = {}
    for index, entry in enumerate(fields):
        if isinstance(entry, list):  # [name, type] or [number, name, type, flags...]
            parts = entry[1:] if entry and isinstance(entry[0], int) else entry
            entry = dict(zip(("name", "type"), parts, strict=False))
            entry |= {str(flag): True for flag in parts[2:]}
        entry = entry if isinstance(entry, dict) else {}
        name, kind = entry.get("name"), entry.get("type", entry.get("repeated"))
        if not (isinstance(name, str) and isinstance(kind, str)):
            fix = "Write `[order_id, string]` or `{name: order_id, type: string}`."
            report.error((*at, index), "a field needs a name and a type", fix)
            continue
        loose = name.endswith("?") or kind.endswith("?") or entry.get("optional") is True
        loose |= entry.get("presence") == "optional" or entry.get("nullability") == "nullable"
        name, kind = name.rstrip("?"), kind.rstrip("?")
        generic = re.fullmatch(r"(List|Map)<(?:\w+, *)?([\w.]+)>", kind)
        if name in read:
            report.error((*at, index), f"the field {quote(name)} is repeated", "Keep one of them.")
        read[name] = {
            "type": generic[2] if generic else kind,
            "optional": loose,
            "repeated": bool(entry.get("repeated")) or kind.startswith("List<"),
            "map": kind == "map" or kind.startswith("Map<"),
            "limits": _limits(entry),
        }
        if kind == "map":
            read[name]["type"] = str(entry.get("valueType", "string"))
        if kind == "payload_ref" or "referenceable" in entry:
            report.unsupported((*at, index), "payload references", "Pass the value, or its URL.")
    return {"fields": read}


def _uses(declaration: dict[str, Any]) -> Iterator[str]:
    yield from declaration.get("variants", ())
    yield from (field["type"] for field in declaration.get("fields", {}).values())
    if "type" in declaration:
        yield declaration["type"]


def closure(name: str, declared: Declarations) -> Declarations:
    """The declaration of `name`, and those that it rests on."""
    needed: Declarations = {}
    pending = [name]
    while pending:
        if (current := pending.pop()) in declared and current not in needed:
            needed[current] = declared[current]
            pending.extend(_uses(declared[current]))
    return needed


def unalias(name: str, declared: Declarations) -> str:
    name = simple(name)
    for _ in range(_MAX_NESTING):
        if not declared.get(name, {}).get("alias"):
            break
        name = simple(declared[name]["type"])
    return name


def build(name: str, declared: Declarations) -> Any:
    """A pydantic type for a declaration. Raises ValueError if there can be none."""
    built: dict[str, Any] = {}

    def named(name: str, within: tuple[str, ...]) -> Any:
        if name not in declared:
            return _SCALARS.get(name.lower(), Any)
        if name in within or len(within) > _MAX_NESTING:
            raise ValueError(f"it contains itself, or is over {_MAX_NESTING} types deep")
        if name not in built:
            built[name] = make(name, declared[name], (*within, name))
        return built[name]

    def make(name: str, declaration: dict[str, Any], within: tuple[str, ...]) -> Any:
        if "variants" in declaration:
            return Union[tuple(named(v, within) for v in declaration["variants"])]  # noqa: UP007
        if "type" in declaration:
            return _limited(named(declaration["type"], within), declaration["limits"])
        fields: dict[str, Any] = {}
        # Aliases, because a field may be called anything: `class`, `_id`, `model_config`.
        for index, (key, field) in enumerate(declaration["fields"].items()):
            kind = named(field["type"], within)
            kind = dict[str, kind] if field["map"] else kind  # type: ignore[valid-type]
            kind = list[kind] if field["repeated"] else kind  # type: ignore[valid-type]
            kind = _limited(kind, field["limits"])
            if field["optional"]:
                fields[f"f{index}"] = (kind | None, Field(None, alias=key, title=key))
            else:
                fields[f"f{index}"] = (kind, Field(alias=key, title=key))
        config = ConfigDict(extra="forbid", serialize_by_alias=True, allow_inf_nan=False)
        return create_model(name, __config__=config, **fields)

    try:
        result = named(name, ())
        TypeAdapter(result).json_schema()
    except ValueError:
        raise
    except Exception as error:  # pydantic has many ways to refuse a limit that does not fit
        raise ValueError("one of its limits does not fit its type") from error
    return result


def _limited(kind: Any, limits: dict[str, Any]) -> Any:
    if bounds := {_LIMITS[key]: value for key, value in limits.items() if key in _LIMITS}:
        kind = Annotated[kind, Field(**bounds)]
    if "allowedValues" not in limits:
        return kind
    allowed = TypeAdapter(list[kind]).validate_python(limits["allowedValues"])

    def among(value: object) -> object:
        if value not in allowed:
            raise ValueError(f"should be one of {limits['allowedValues']}")
        return value

    listed = Field(json_schema_extra={"enum": limits["allowedValues"]})
    return Annotated[kind, AfterValidator(among), listed]
