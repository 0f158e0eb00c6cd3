"""Reads the types that a file declares under `types`, `messages` and `unions`."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from counterfoil.pipeline.parse.model import PipelineFile
from counterfoil.pipeline.parse.problems import Location, ProblemReport, quote, suggest

# A declaration is JSON, so that a run can keep it in its history. It has one of these shapes:
#   a record    {"fields": {name: {"type", "optional", "repeated", "map", "limits"}}}
#   a union     {"variants": [type names], "tags": [tags]}, with no tags in a plan of release 0.1
#   a wrapper   {"type": name, "limits": {...}, "alias": bool}
#   a class     {"python": path}, for a variant that is a Python type
Declarations = dict[str, dict[str, Any]]

SCALARS: Mapping[str, Any] = {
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
LIMITS = {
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
MAX_NESTING = 16


def simple(name: str) -> str:
    """`Charge` for `shop.Charge`, `shop:Charge` and `<tpf.shop.Charge>`."""
    return re.split(r"[.:$]", name.strip("<>"))[-1]


def read_types(file: PipelineFile, report: ProblemReport) -> Declarations:
    found: Declarations = {}
    places: dict[str, Location] = {}
    for section in ("types", "messages", "unions"):
        for name, body in getattr(file, section).items():
            if name in found:
                report.error((section, name), f"the type {quote(name)} is declared twice", "")
            found[name], places[name] = _declaration(body, (section, name), report), (section, name)
    for index, step in enumerate(file.steps):
        sections = (
            ("inputFields", step.takes, step.input_fields),
            ("outputFields", step.gives, step.output_fields),
        )
        for key, name, fields in sections:
            if name and fields is not None:
                found.setdefault(simple(name), _record(fields, ("steps", index, key), report))
    # Imported blocks bring types that the file does not show.
    if not any(step.pipeline for step in file.steps):
        for name, at in places.items():
            for used in _uses(found[name]):
                if used not in found and used.lower() not in SCALARS and used.isidentifier():
                    report.error(
                        at,
                        f"the type {quote(name)} uses the unknown type {quote(used)}",
                        suggest(used, [*found, *SCALARS]),
                    )
    return found


def _declaration(body: dict[str, Any], at: Location, report: ProblemReport) -> dict[str, Any]:
    body = {key[:1].lower() + key[1:]: value for key, value in body.items()}
    if isinstance(body.get("fields"), list):
        return _record(body["fields"], (*at, "fields"), report)
    if isinstance(body.get("variants"), dict) and body["variants"]:
        variants = body["variants"].values()
        names = [str(v.get("type") if isinstance(v, dict) else v) for v in variants]
        return {"variants": names, "tags": list(body["variants"])}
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
    return {key: body[key] for key in (*LIMITS, "allowedValues") if key in body}


def _record(fields: list[Any], at: Location, report: ProblemReport) -> dict[str, Any]:
    read: dict[str, Any] = {}
    for index, entry in enumerate(fields):
        if isinstance(entry, list):  # It is [name, type] or [number, name, type, flags...].
            parts = entry[1:] if entry and isinstance(entry[0], int) else entry
            entry = dict(zip(("name", "type"), parts, strict=False))
            entry |= {str(flag): True for flag in parts[2:]}
        entry = entry if isinstance(entry, dict) else {}
        name, kind = entry.get("name"), entry.get("type", entry.get("repeated"))
        if not (isinstance(name, str) and isinstance(kind, str)):
            fix = "Write `[order_id, string]` or `{name: order_id, type: string}`."
            report.error((*at, index), "a field needs a name and a type", fix)
            continue
        optional = name.endswith("?") or kind.endswith("?") or entry.get("optional") is True
        optional |= entry.get("presence") == "optional" or entry.get("nullability") == "nullable"
        name, kind = name.rstrip("?"), kind.rstrip("?")
        generic = re.fullmatch(r"(List|Map)<(?:\w+, *)?([\w.]+)>", kind)
        if name in read:
            report.error((*at, index), f"the field {quote(name)} is repeated", "Keep one of them.")
        read[name] = {
            "type": generic[2] if generic else kind,
            "optional": optional,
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
    """The declaration of `name`, and of each type that it uses."""
    needed: Declarations = {}
    pending = [name]
    while pending:
        if (current := pending.pop()) in declared and current not in needed:
            needed[current] = declared[current]
            pending.extend(_uses(declared[current]))
    return needed


def unalias(name: str, declared: Declarations) -> str:
    """The simple name of the type that `name` stands for, after any `alias`."""
    name = simple(name)
    for _ in range(MAX_NESTING):
        if not declared.get(name, {}).get("alias"):
            break
        name = simple(declared[name]["type"])
    return name


def leaves(name: str, declared: Declarations) -> list[str]:
    """The names of a union's variants, or else the name of the type itself."""
    found: list[str] = []
    seen, pending = set(), [name]
    while pending:
        if (current := unalias(pending.pop(0), declared)) not in seen:
            seen.add(current)
            variants = declared.get(current, {}).get("variants")
            pending[:0] = variants or ()
            found += [] if variants else [current]
    return found
