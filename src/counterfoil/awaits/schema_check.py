"""Checks an answer against a JSON Schema, and names the field without quoting any value."""

import json
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any
from uuid import UUID

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from pydantic import TypeAdapter
from referencing import Registry
from referencing.exceptions import Unresolvable

from counterfoil.common.text import printable, trimmed

_MAX_NAMED = 5


def _read_as(kind: type) -> Callable[[object], bool]:
    adapter: TypeAdapter[Any] = TypeAdapter(kind)
    return lambda value: not isinstance(value, str) or adapter.validate_python(value) is not None


def _formats() -> FormatChecker:
    """As the workflow reads them, so that what passes here passes there."""
    checker = FormatChecker(())
    kinds = {"date-time": datetime, "date": date, "time": time, "duration": timedelta, "uuid": UUID}
    for name, kind in kinds.items():
        checker.checks(name, ValueError)(_read_as(kind))
    return checker


_FORMATS = _formats()


def schema_problem(schema: dict[str, Any]) -> str | None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return f"at {error.json_path}, {trimmed(error.message, 200)}"
    return None


def answer_problem(schema: dict[str, Any], value: Any) -> str | None:
    """What is wrong with `value`, if anything."""
    # With an empty registry, a `$ref` to a URL is never fetched.
    validator = Draft202012Validator(schema, format_checker=_FORMATS, registry=Registry())
    try:
        errors = list(islice(validator.iter_errors(value), _MAX_NAMED))
    except (Unresolvable, RecursionError):
        return "the await's schema has a $ref that leads nowhere"
    return "; ".join(dict.fromkeys(map(_explain_best, errors))) or None


def _explain_best(error: ValidationError) -> str:
    # The schema of a union words its own refusal of a value that fits several variants.
    worded = error.schema.get("errorMessage") if isinstance(error.schema, dict) else None
    if error.validator == "anyOf" and isinstance(worded, str):
        return f"{_place(error.absolute_path)} {trimmed(printable(worded), 300)}"
    return _explain(best_match([error]))


def _explain(error: ValidationError) -> str:
    path, rule = list(error.absolute_path), error.validator
    wanted: Any = error.validator_value
    found: Any = error.instance
    schema: Any = error.schema
    if rule == "required":
        return "; ".join(f"{_place([*path, n])} is missing" for n in wanted if n not in found)
    if rule == "additionalProperties" and "patternProperties" not in schema:
        extra = next(name for name in found if name not in schema.get("properties", {}))
        return f"{_place([*path, extra])} is not known"
    if rule == "anyOf" and all(isinstance(one, dict) and "type" in one for one in wanted):
        rule, wanted = "type", [one["type"] for one in wanted]
    if rule == "type":
        kinds = wanted if isinstance(wanted, list) else [wanted]
        return f"{_place(path)} must be {' or '.join(map(str, kinds))}"
    if rule in ("anyOf", "oneOf"):
        return f"{_place(path)} must fit one of its types"
    return f"{_place(path)} must meet {rule} {trimmed(json.dumps(wanted), 200)}"


def _place(path: Iterable[object]) -> str:
    name = trimmed(printable(".".join(map(str, path))), 100)
    return f"field {name}" if name else "the payload"
