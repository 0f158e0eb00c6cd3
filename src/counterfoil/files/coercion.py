"""Turns a row into the JSON that a schema asks for. The data converter validates it afterwards."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from counterfoil.common.suggestions import closest, folded
from counterfoil.files import dates, jsons, scalars
from counterfoil.files.dates import DateReader
from counterfoil.files.rows import MAX_DEPTH, BadRow, NumberCell, Row, quoted
from counterfoil.files.scalars import NumberReader
from counterfoil.files.schemas import ALIASES, OWN_PARSER

Schema = Mapping[str, Any]

_MAX_CACHED_NAMES = 10_000
_PYTHON_TYPES: dict[str, set[type]] = {
    "integer": {int},
    "number": {int, float, jsons.ExactFloat},
    "boolean": {bool},
}
_JSON_SCALARS = {str, int, float, jsons.ExactFloat, bool}
_BARE_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]*([eE][+-]?[0-9]+)?")


class _FieldError(Exception):
    def __init__(self, path: str, problem: str) -> None:
        self.path = path
        self.problem = problem


class _Cell(str):
    """Text from a CSV file, which may stand for any type."""


class _ExactCell(_Cell):
    """A number from a workbook, to which the file's decimal mark does not apply."""


class _Columns(dict[str, Any]):
    """The cells of a CSV row, or those of its columns that make up one nested field."""


class _Summary(NamedTuple):
    """What is worked out once for each part of a schema, and not for each row."""

    schema: Any  # The cache is keyed by `id`, so the schema must stay alive.
    options: list[Schema]  # These are the alternatives other than null.
    kinds: set[Any]
    takes_text: bool
    own_parser: bool
    unchanged: set[type]  # JSON values of these types are passed on as they are.


class RowCoercer:
    """Matches a row's names to fields, and reads text as the type of its field.

    It adds no field, and leaves alone a JSON value that already has one of its field's types.

    Args:
        numbers: Reads numbers that are written as text. All coercers of one file share it.
        dates: Reads dates and times. All coercers of one file share it too.
        ignore_unknown: Drop fields that the schema does not have, in place of refusing the row.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        numbers: NumberReader | None = None,
        dates: DateReader | None = None,
        ignore_unknown: bool = False,
    ) -> None:
        self._schema = schema
        self._numbers = numbers or NumberReader()
        self._dates = dates or DateReader()
        self._ignore_unknown = ignore_unknown
        self._summaries: dict[int, _Summary] = {}
        self._names: dict[tuple[int, str], str] = {}

    @property
    def fields(self) -> list[str]:
        """The names that a row may have at its top level."""
        options = self.options(self._schema)
        return list(dict.fromkeys(name for option in options for name in _names_in(option)))

    def shape(self, row: Row) -> Any:
        """The row in plain JSON types. Raises `BadRow`."""
        try:
            return self._coerce(_nested(row.value) if row.from_csv else row.value, self._schema, "")
        except _FieldError as error:
            raise BadRow(row.line, error.problem, error.path) from None

    def options(self, schema: Any) -> list[Schema]:
        """The alternatives that `schema` allows, with references followed."""
        if not isinstance(schema, Mapping):
            return [{}]
        if "$ref" in schema:
            target: Any = self._schema
            for part in schema["$ref"].split("/")[1:]:
                target = target[part]
            return self.options(target)
        if inner := schema.get("anyOf") or schema.get("oneOf"):
            return [option for each in inner for option in self.options(each)]
        if isinstance(schema.get("type"), list):
            return [{**schema, "type": kind} for kind in schema["type"]]
        return [schema]

    def _summarise(self, schema: Any) -> _Summary:
        options = self.options(schema)
        kinds = {option.get("type") for option in options}
        own_parser = any(isinstance(s, Mapping) and OWN_PARSER in s for s in (schema, *options))
        options = [option for option in options if option.get("type") != "null"]
        takes_text = any(map(_takes_any_text, options))
        unchanged: set[type] = set(_JSON_SCALARS) if takes_text or own_parser else set()
        for option in options:
            if not _choices(option):
                unchanged |= _PYTHON_TYPES.get(option.get("type", ""), set())
        summary = _Summary(schema, options, kinds, takes_text, own_parser, unchanged)
        self._summaries[id(schema)] = summary
        return summary

    def _coerce(self, value: Any, schema: Any, path: str) -> Any:
        summary = self._summaries.get(id(schema)) or self._summarise(schema)
        if value is None or type(value) in summary.unchanged:
            return float(value) if isinstance(value, float) else value
        try:
            if isinstance(value, _Cell):
                return self._cell(value, summary, path)
            if isinstance(value, dict):
                objects = [o for o in summary.options if o.get("type") in ("object", None)]
                return _by_best_option(self._object, value, _by_likeness(value, objects), path)
            if isinstance(value, list):
                arrays = [option for option in summary.options if option.get("type") == "array"]
                return _by_best_option(self._array, value, arrays, path)
            for option in summary.options:
                if any(type(c) is type(value) and c == value for c in _choices(option)):
                    return value
            return self._scalar(value, summary.options)
        except ValueError as error:
            raise _FieldError(path, str(error)) from None

    def _cell(self, cell: _Cell, summary: _Summary, path: str) -> Any:
        if not cell and "null" in summary.kinds:
            return None
        if summary.takes_text:
            return str(cell)
        # A bare number is always read here, since pydantic would misread 1.234 and date serials.
        user_may_read = summary.own_parser and not _BARE_NUMBER.fullmatch(cell)
        is_date = any(option.get("format") in dates.FORMATS for option in summary.options)
        if user_may_read and is_date and self._dates.format is None:
            return str(cell)
        try:
            if cell and summary.kinds <= {"object", "array", "null"}:
                return self._coerce(_json_in(cell), summary.schema, path)
            return self._scalar(cell, summary.options)
        except ValueError:
            if user_may_read and not is_date:
                return str(cell)
            raise

    def _object(self, value: dict[str, Any], schema: Schema, path: str) -> dict[str, Any]:
        fields, required = schema.get("properties", {}), schema.get("required", ())
        aliases = schema.get(ALIASES, {})
        others = schema.get("additionalProperties", "properties" not in schema)
        coerced: dict[str, Any] = {}
        for given, item in value.items():
            name = given if given in fields or given in aliases else self._name(schema, given)
            where = f"{path}.{name}" if path else name
            if name != given and (name in value or name in coerced):
                raise _FieldError(where, f"it is given twice, once as {quoted(given)}")
            if name in fields or name in aliases:
                field = name if name in fields else aliases[name]
                if field in required or not _is_blank(item):
                    coerced[name] = self._coerce(item, fields.get(field), where)
            elif others is not False:
                coerced[name] = self._coerce(item, others, where)
            elif not self._ignore_unknown and not _is_blank(item):
                # A misspelt name would otherwise send the field's default.
                raise _FieldError(where[:100], no_such_field("the input", name, list(fields)))
        return coerced

    def _name(self, schema: Schema, given: str) -> str:
        """The field that `given` names in another letter case or spacing, or else `given`."""
        if "properties" not in schema:
            return given
        if (name := self._names.get((id(schema), given))) is None:
            alike = [field for field in schema["properties"] if folded(field) == folded(given)]
            alike = alike or [a for a in schema.get(ALIASES, ()) if folded(a) == folded(given)][:1]
            name = alike[0] if len(alike) == 1 else given
            if len(self._names) < _MAX_CACHED_NAMES and len(given) < 200:
                self._names[id(schema), given] = name
        return name

    def _array(self, value: list[Any], schema: Schema, path: str) -> list[Any]:
        first = schema.get("prefixItems", ())
        return [
            self._coerce(item, first[i] if i < len(first) else schema.get("items"), f"{path}[{i}]")
            for i, item in enumerate(value)
        ]

    def _scalar(self, value: Any, options: list[Schema]) -> Any:
        """`value` as the first option that can read it."""
        problems = []
        for option in options:
            try:
                return self._scalar_as(value, option)
            except ValueError as error:
                problems.append(error)
        if problems:
            raise problems[0]
        return str(value) if isinstance(value, str) else value

    def _scalar_as(self, value: Any, option: Schema) -> Any:
        kind, form = option.get("type"), option.get("format")
        if isinstance(value, str) and not value.strip() and "enum" not in option:
            raise ValueError("it is empty")
        if form in dates.FORMATS:
            return value if _is_seconds(value, form) else self._dates.read(str(value), form)
        if form == "decimal":
            return str(self._number(value, allow_exponent=not isinstance(value, _Cell)))
        if kind == "integer":
            return scalars.whole_number(self._number(value, allow_exponent=False))
        if kind == "number":
            return float(self._number(value, allow_exponent=True))
        if kind == "boolean":
            return scalars.truth(str(value))
        if choices := _choices(option):
            alike = [c for c in choices if str(c).casefold() == str(value).casefold()]
            if value not in choices and len(alike) != 1:
                named = ", ".join(map(str, choices[:20]))
                raise ValueError(f"{quoted(str(value))} is not one of {named}")
            return choices[choices.index(value)] if value in choices else alike[0]
        raise ValueError(f"it must be a JSON {kind}")

    def _number(self, value: Any, *, allow_exponent: bool) -> Decimal:
        if isinstance(value, bool):
            raise ValueError(f"{str(value).lower()} is not a number")
        if not isinstance(value, str):
            return Decimal(getattr(value, "text", None) or repr(value))
        numbers = self._numbers
        # In JSON, a string is how a program writes an exact decimal, so "1.234" is a fraction.
        from_program = numbers.mark is None and not isinstance(value, _Cell) and "," not in value
        if from_program or isinstance(value, _ExactCell):
            numbers = NumberReader(".")
        return numbers.read(value, allow_exponent=allow_exponent)


def no_such_field(owner: str, name: str, fields: list[str]) -> str:
    """The problem with a field that `owner` does not have."""
    close = closest(name, fields)
    hint = f"Did you mean {close}?" if close else f"It has {', '.join(fields)}."
    return f"{owner} has no such field. {hint} To leave it out: --ignore-unknown"


def _by_best_option(
    coerce: Callable[[Any, Schema, str], Any], value: Any, options: list[Schema], path: str
) -> Any:
    """Coerce `value` as the first option, unless it is JSON that fits some option as it stands.

    Coercing such JSON could turn one variant of a union into another.
    """
    if len(options) > 1 and not isinstance(value, _Columns):
        for option in options:
            if all(name in value for name in option.get("required", ())):
                with suppress(_FieldError):
                    if json.dumps(coerced := coerce(value, option, path)) == json.dumps(value):
                        return coerced
    return coerce(value, options[0] if options else {}, path)


def _by_likeness(value: dict[str, Any], options: list[Schema]) -> list[Schema]:
    """The variants of a union, with the one whose tags and fields best match `value` first."""
    if len(options) < 2:
        return options
    given = {folded(name): item for name, item in value.items() if item != ""}

    def likeness(option: Schema) -> tuple[int, bool, int]:
        fields = {folded(name): field for name, field in option.get("properties", {}).items()}
        tags = [given[n] == f["const"] for n, f in fields.items() if n in given and "const" in f]
        complete = all(folded(name) in given for name in option.get("required", ()))
        return sum(tags) - tags.count(False), complete, len(given.keys() & fields.keys())

    return sorted(options, key=likeness, reverse=True)


def _names_in(option: Schema) -> list[str]:
    return [*option.get("properties", ()), *option.get(ALIASES, ())]


def _choices(option: Schema) -> list[Any]:
    return option.get("enum") or ([option["const"]] if "const" in option else [])


def _takes_any_text(option: Schema) -> bool:
    is_parsed = option.get("format") in dates.FORMATS or option.get("format") == "decimal"
    return option.get("type") in ("string", None) and not _choices(option) and not is_parsed


def _is_seconds(value: Any, form: str) -> bool:
    """Whether `value` is a JSON number that can only be a duration or a Unix time.

    Pydantic would also take 20310517 and a spreadsheet's serial number for seconds since 1970.
    """
    if isinstance(value, str | bool):
        return False
    return form == "duration" or (form == "date-time" and len(str(int(value))) in (10, 13))


def _is_blank(value: Any) -> bool:
    if isinstance(value, _Columns):
        return all(map(_is_blank, value.values()))
    return isinstance(value, _Cell) and not value


def _json_in(cell: str) -> Any:
    if not cell.startswith(("[", "{")):
        raise ValueError(f'{quoted(cell)} must be JSON, as in ["a", "b"] or {{"a": 1}}')
    return jsons.parse(cell)


def _nested(cells: Mapping[str, str]) -> _Columns:
    """Group the cells by field: a column named `address.city` is a field of `address`."""
    root = _Columns()
    for column, text in cells.items():
        *outer, last = parts = column.split(".")
        if not all(parts) or len(parts) > MAX_DEPTH:
            outer, last = [], column
        level: Any = root
        for name in outer:
            level = level.setdefault(name, _Columns()) if isinstance(level, dict) else None
        if not isinstance(level, dict) or last in level:
            raise _FieldError(column, "another column is part of it, or holds it")
        level[last] = _ExactCell(text) if isinstance(text, NumberCell) else _Cell(text)
    return root
