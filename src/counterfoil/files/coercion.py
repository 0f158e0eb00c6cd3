"""Brings a row into the shape that a JSON Schema asks for, ahead of validation proper."""

from collections.abc import Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, NamedTuple

from counterfoil.files import jsons, scalars
from counterfoil.files.rows import MAX_DEPTH, BadRow, Row, folded, quoted

Schema = Mapping[str, Any]
_NAMES_KEPT = 10_000


class _Unfit(Exception):
    def __init__(self, path: str, problem: str) -> None:
        self.path = path
        self.problem = problem


class _Cell(str):
    """Text from a CSV file, which may stand for any type."""


class _Reading(NamedTuple):
    """What is worked out once for each part of a schema, and not for each row."""

    schema: Any  # held, so that no other object gets its id
    options: list[Schema]  # without null
    kinds: set[Any]
    as_given: set[type]  # values of these types need no shaping


class RowCoercer:
    """Matches names, and reads text as the type of its field. Where any type will do, it is text.

    Args:
        decimal: The decimal mark of numbers that are written as text.
        ignore_unknown: Drop fields that the schema does not have, in place of refusing the row.
    """

    def __init__(
        self, schema: Schema, *, decimal: str | None = None, ignore_unknown: bool = False
    ) -> None:
        self._schema = schema
        self._decimal = decimal
        self._ignore_unknown = ignore_unknown
        self._readings: dict[int, _Reading] = {}
        self._names: dict[tuple[int, str], list[str]] = {}

    @property
    def fields(self) -> list[str]:
        options = self.options(self._schema)
        return [name for option in options for name in option.get("properties", ())]

    def shape(self, row: Row) -> Any:
        """The row in plain JSON types. Raises `BadRow`."""
        try:
            return self._fit(_nested(row.value) if row.from_csv else row.value, self._schema, "")
        except _Unfit as unfit:
            raise BadRow(row.line, unfit.problem, unfit.path) from None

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

    def _read(self, schema: Any) -> _Reading:
        options = self.options(schema)
        kinds = {option.get("type") for option in options}
        options = [option for option in options if option.get("type") != "null"]
        as_given: set[type] = set()
        if any(map(_is_free, options)):
            as_given = {str, int, bool}
        elif options and options[0].get("type") == "integer" and "format" not in options[0]:
            as_given = {int}
        self._readings[id(schema)] = reading = _Reading(schema, options, kinds, as_given)
        return reading

    def _fit(self, value: Any, schema: Any, path: str) -> Any:
        _, options, kinds, as_given = self._readings.get(id(schema)) or self._read(schema)
        if type(value) in as_given:
            return value
        if isinstance(value, _Cell):
            if not value and "null" in kinds:
                return None
            if str in as_given:
                return str(value)
        try:
            if isinstance(value, _Cell) and value and kinds <= {"object", "array", "null"}:
                value = _from_json(value)
            if isinstance(value, dict):
                return self._object(value, self._choose(value, options), path)
            if isinstance(value, list):
                return self._array(value, options, path)
            return None if value is None else self._scalar(value, options)
        except ValueError as error:
            raise _Unfit(path, str(error)) from None

    def _choose(self, value: dict[str, Any], options: list[Schema]) -> Schema:
        objects = [option for option in options if option.get("type") in ("object", None)]
        if len(objects) < 2:
            return objects[0] if objects else {}
        given = {folded(name): item for name, item in value.items() if item != ""}

        def likeness(option: Schema) -> tuple[int, bool, int]:
            fields = {folded(name): field for name, field in option.get("properties", {}).items()}
            tags = [
                given[n] == f["const"] for n, f in fields.items() if n in given and "const" in f
            ]
            complete = all(folded(name) in given for name in option.get("required", ()))
            return sum(tags) - tags.count(False), complete, len(given.keys() & fields.keys())

        return max(objects, key=likeness)

    def _object(self, value: dict[str, Any], schema: Schema, path: str) -> dict[str, Any]:
        fields, required = schema.get("properties", {}), schema.get("required", ())
        others = schema.get("additionalProperties", "properties" not in schema)
        shaped: dict[str, Any] = {}
        for given, item in value.items():
            name = given
            if name not in fields and fields:
                alike = self._alike(fields, given)
                name = alike[0] if len(alike) == 1 else given
            where = f"{path}.{name}" if path else name
            if name != given and (name in value or name in shaped):
                raise _Unfit(where, f"it is given twice, once as {quoted(given)}")
            if name in fields:
                if name in required or not _is_blank(item):
                    shaped[name] = self._fit(item, fields[name], where)
            elif others is not False:
                shaped[name] = self._fit(item, others, where)
            elif not self._ignore_unknown and not _is_blank(item):
                # A misspelt name would otherwise send the field's default.
                close = get_close_matches(name, list(fields), 1)
                hint = f"Did you mean {close[0]}?" if close else f"It has {', '.join(fields)}."
                problem = f"the input has no such field. {hint} To leave it out: --ignore-unknown"
                raise _Unfit(where[:100], problem)
        return shaped

    def _alike(self, fields: Schema, given: str) -> list[str]:
        if (found := self._names.get((id(fields), given))) is None:
            found = [field for field in fields if folded(field) == folded(given)]
            if len(self._names) < _NAMES_KEPT and len(given) < 200:
                self._names[id(fields), given] = found
        return found

    def _array(self, value: list[Any], options: list[Schema], path: str) -> list[Any]:
        schema = next((option for option in options if option.get("type") == "array"), {})
        first = schema.get("prefixItems", ())
        return [
            self._fit(item, first[i] if i < len(first) else schema.get("items"), f"{path}[{i}]")
            for i, item in enumerate(value)
        ]

    def _scalar(self, value: Any, options: list[Schema]) -> Any:
        if not any(_is_free(option) for option in options):
            problems = []
            for option in options:
                try:
                    return self._typed(value, option)
                except ValueError as error:
                    problems.append(error)
            if problems:
                raise problems[0]
        if isinstance(value, str):
            return str(value)
        return float(value) if isinstance(value, float) else value

    def _typed(self, value: Any, option: Schema) -> Any:
        kind, form = option.get("type"), option.get("format")
        if isinstance(value, str) and not value.strip() and "enum" not in option:
            raise ValueError("it is empty")
        if form in scalars.TIME_FORMATS:
            return scalars.iso_time(value, str(form))
        if kind in ("integer", "number") or form == "decimal":
            exact = self._number(value, rounded=kind == "number")
            if kind == "string":
                return str(exact)
            return scalars.whole_number(exact) if kind == "integer" else float(exact)
        if kind == "boolean":
            return scalars.truth(str(value))
        if choices := option.get("enum") or ([option["const"]] if "const" in option else None):
            alike = [c for c in choices if str(c).casefold() == str(value).casefold()]
            if value not in choices and len(alike) != 1:
                named = ", ".join(map(str, choices[:20]))
                raise ValueError(f"{quoted(str(value))} is not one of {named}")
            return choices[choices.index(value)] if value in choices else alike[0]
        if kind in ("object", "array"):
            raise ValueError(f"it must be a JSON {kind}")
        return str(value) if isinstance(value, str) else value

    def _number(self, value: Any, *, rounded: bool) -> Decimal:
        if isinstance(value, bool):
            raise ValueError(f"{str(value).lower()} is not a number")
        if not isinstance(value, str):
            return Decimal(getattr(value, "text", None) or repr(value))
        # In JSON, a string is how a program writes an exact decimal.
        mark = self._decimal
        if mark is None and not isinstance(value, _Cell) and "," not in value:
            mark = "."
        return scalars.number(value, mark, rounded=rounded)


def _is_free(option: Schema) -> bool:
    """Whether it takes any text as it stands."""
    fixed = "enum" in option or "const" in option
    read = option.get("format") in scalars.TIME_FORMATS or option.get("format") == "decimal"
    return option.get("type") in ("string", None) and not fixed and not read


def _is_blank(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(map(_is_blank, value.values()))
    return isinstance(value, _Cell) and not value


def _from_json(cell: str) -> Any:
    if not cell.startswith(("[", "{")):
        raise ValueError(f'{quoted(cell)} must be JSON, as in ["a", "b"] or {{"a": 1}}')
    return jsons.parse(cell)


def _nested(cells: Mapping[str, str]) -> dict[str, Any]:
    """A column named `address.city` is a field of `address`."""
    root: dict[str, Any] = {}
    for column, text in cells.items():
        *outer, last = parts = column.split(".")
        if not all(parts) or len(parts) > MAX_DEPTH:
            outer, last = [], column
        level: Any = root
        for name in outer:
            level = level.setdefault(name, {}) if isinstance(level, dict) else None
        if not isinstance(level, dict) or last in level:
            raise _Unfit(column, "another column is part of it, or holds it")
        level[last] = _Cell(text)
    return root
