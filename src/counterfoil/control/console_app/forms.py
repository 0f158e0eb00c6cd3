"""Makes a form from a JSON Schema, and reads what was typed into it."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from counterfoil.files import BadRow, Row, jsons
from counterfoil.files.coercion import RowCoercer

Schema = Mapping[str, Any]

_MAX_DEPTH = 3
_MAX_FIELDS = 60
_HINTS = {
    "integer": "A whole number",
    "number": "A number, such as 12.50",
    "decimal": "A number, such as 12.50",
    "date": "A date, such as 2026-03-31",
    "date-time": "A date and time, such as 2026-03-31T14:30:00Z",
}


class Field(NamedTuple):
    """One input. `kind` is text, choice or json. `choices` maps each label to its value."""

    path: tuple[str, ...]
    kind: str
    label: str
    hint: str
    required: bool
    nullable: bool
    choices: Mapping[str, Any]
    schema: Schema

    @property
    def name(self) -> str:
        return ".".join(("value", *(part.replace(".", "..") for part in self.path)))

    @property
    def optional(self) -> bool:
        return self.nullable or not self.required


class FormErrors(Exception):
    """`problems` says, by the name of a field, what is wrong with it."""

    def __init__(self, problems: dict[str, str]) -> None:
        self.problems = problems


class ValueForm:
    """The inputs for one value. A part that has no simple form is typed as JSON."""

    def __init__(self, schema: Schema, label: str) -> None:
        self._shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        self._coercer = RowCoercer(schema)
        self._label = label
        self._objects: list[tuple[str, ...]] = []
        try:
            self.fields = list(self._fields(schema, (), True))
            usable = len(self.fields) <= _MAX_FIELDS
        except (LookupError, TypeError, RecursionError):
            usable = False  # A schema that was written by hand may refer to anything.
        if not usable:
            self._objects, self.fields = [], list(self._fields({}, (), True))

    @property
    def needs_nothing(self) -> bool:
        """Whether None is a valid value."""
        return not self._objects and all(field.nullable for field in self.fields)

    def read(self, typed: Callable[[str], str]) -> Any:
        """The value in plain JSON types. Raises `FormErrors`."""
        values: dict[tuple[str, ...], Any] = {path: {} for path in self._objects}
        problems = {}
        for field in self.fields:
            try:
                if text := typed(field.name).strip():
                    values[field.path] = self._value(field, text)
                elif not field.optional:
                    problems[field.name] = "This is needed."
                elif field.required:
                    values[field.path] = None
            except (BadRow, ValueError) as error:
                problems[field.name] = _problem(field, error)
        if problems:
            raise FormErrors(problems)
        for path, value in values.items():
            if path:
                values[path[:-1]][path[-1]] = value
        return values.get(())

    def _value(self, field: Field, text: str) -> Any:
        if field.kind == "choice":
            if text not in field.choices:
                raise ValueError("choose one from the list")
            return field.choices[text]
        schema = {"type": "object", "properties": {"v": field.schema}, "required": ["v"]}
        value = jsons.parse(text) if field.kind == "json" else text
        row = Row(1, {"v": value}, from_csv=field.kind == "text")
        return RowCoercer({**schema, **self._shared}).shape(row)["v"]

    def _fields(self, schema: Any, path: tuple[str, ...], required: bool) -> Iterator[Field]:
        every = self._coercer.options(schema)
        options = [option for option in every if option.get("type") != "null"]
        if not options:
            if path and required:
                yield Field(path, "json", path[-1], "Leave it empty", True, True, {}, {})
            return
        first, nullable = options[0], len(options) < len(every)
        one_object = len(every) == 1 and required and "properties" in first
        if one_object and len(path) < _MAX_DEPTH:
            self._objects.append(path)
            for name, part in first["properties"].items():
                yield from self._fields(part, (*path, name), name in first.get("required", ()))
            return
        choices = _choices(options)
        scalars = all(option.get("type") in ("string", "integer", "number") for option in options)
        kind = "choice" if choices else "text" if scalars else "json"
        hint = _HINTS.get(first.get("format", ""), _HINTS.get(first.get("type", ""), ""))
        hint = {"choice": "", "json": 'As JSON, such as {"id": "a1"}, ["a1"] or "a1"'}.get(
            kind, hint
        )
        described = schema.get("description") if isinstance(schema, Mapping) else None
        label = " / ".join(part.replace("_", " ").capitalize() for part in path) or self._label
        nullable |= not first
        schema = schema if isinstance(schema, Mapping) else {}
        yield Field(path, kind, label, str(described or hint), required, nullable, choices, schema)


def _choices(options: list[Schema]) -> dict[str, Any]:
    values: list[Any] = []
    for option in options:
        if "enum" in option or "const" in option:
            values += option.get("enum") or [option.get("const")]
        elif option.get("type") == "boolean":
            values += [True, False]
        else:
            return {}
    labelled = {_label(value): value for value in values}
    return labelled if len(labelled) == len(values) else {json.dumps(v): v for v in values}


def _label(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    plain = isinstance(value, str) and value and value == value.strip()
    return value if plain else json.dumps(value)


def _problem(field: Field, error: BadRow | ValueError) -> str:
    problem = error.problem if isinstance(error, BadRow) else str(error)
    if "--" in problem:  # It names an option of the command line, which is of no use here.
        problem = "it can be read in more than one way. " + (field.hint or "Check it")
    return f"That cannot be used: {problem.rstrip('.')}."
