"""Reads a row that a person wrote about a write that the store never saw."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.common.suggestions import folded
from counterfoil.core import ids
from counterfoil.core.definition import Definition
from counterfoil.engine.inputs import defaults
from counterfoil.files import BadRow, Row, jsons
from counterfoil.files.arguments import Arguments, Checked
from counterfoil.files.coercion import RowCoercer, no_such_field
from counterfoil.files.rows import quoted
from counterfoil.files.schemas import schemas_for
from counterfoil.files.seed.keys import KeyType, named_id
from counterfoil.files.values import ValueType
from counterfoil.store.admin.importing import UNCOMPUTED
from counterfoil.temporal import wire

FIELDS = ("id", "command", "key", "input", "output")
_GIVE_TYPES = "name the command's code with --import MODULE:COMMAND"


class Seed(NamedTuple):
    """A write that was made without the store, and what a repeat of it should return."""

    id: str
    input: Sequence[Payload] | None
    output: Payload
    fingerprint: str = ""
    own_key: str | None = None


class SeedReader:
    """Reads the rows of one import.

    Args:
        definitions: The commands whose types the values are checked against, if any.
        command: The command of rows that name none.
        reading: The options of `RowCoercer`.
    """

    def __init__(
        self,
        definitions: Iterable[Definition],
        converter: PayloadConverter,
        command: str | None,
        reading: dict[str, Any],
    ) -> None:
        self._typed = {d.name: _TypedReader(d, converter, reading) for d in definitions}
        self._default = command or (next(iter(self._typed)) if len(self._typed) == 1 else None)
        self._ignore_unknown = reading["ignore_unknown"]
        self._spellings: dict[str, str] = {}

    def read(self, row: Row) -> Seed:
        """The write that `row` describes. Raises `BadRow`."""
        fields = self._fields(row)
        given = {name: fields[name].value.get(name) for name in FIELDS[:3] if name in fields}
        name = self._command(row.line, given)
        typed = self._typed.get(name)
        if not self._typed:
            self._require_one_spelling(row.line, name)
        elif typed is None:
            problem = f"{quoted(name)} is not among the commands of --import"
            raise BadRow(row.line, problem, "command")
        named = named_id(row, name, given, typed.key if typed else None)
        if typed is not None:
            return typed.seed(row.line, named, fields)
        if named is None:
            problem = f"it needs a key or an id. To take the key from the input, {_GIVE_TYPES}"
            raise BadRow(row.line, problem)
        output = wire.json_payload(_untyped(_output(row.line, fields), "output"))
        if "input" not in fields:
            return Seed(named, None, output)
        value = _untyped(fields["input"], "input")
        if isinstance(value, list):
            raise BadRow(row.line, f"a list may be one argument or several: {_GIVE_TYPES}", "input")
        return Seed(named, [wire.json_payload(value)], output, UNCOMPUTED)

    def _require_one_spelling(self, line: int, name: str) -> None:
        """Refuse a second spelling of a name, since a record under it would prevent no repeat."""
        first = self._spellings.setdefault(folded(name).replace(".", ""), name)
        if first != name:
            problem = f"{name} is also spelt {first}. If they are two commands, {_GIVE_TYPES}"
            raise BadRow(line, problem, "command")

    def _fields(self, row: Row) -> dict[str, Row]:
        """Each field that has a value, as a row of its own. In CSV it may span columns."""
        if not isinstance(row.value, dict):
            raise BadRow(row.line, "a row must be an object with a command, a key and an output")
        found: dict[str, Row] = {}
        for column, value in row.value.items():
            first, dot, rest = column.partition(".") if row.from_csv else (column, "", "")
            name = folded(first)
            if name not in FIELDS or (dot and name not in ("input", "output")):
                if self._ignore_unknown or (row.from_csv and not value):
                    continue
                raise BadRow(row.line, no_such_field("a row", name, list(FIELDS)), column[:100])
            cells = found.setdefault(name, row._replace(value={})).value
            if name + dot + rest in cells:
                raise BadRow(row.line, "it is given twice", name)
            cells[name + dot + rest] = value
        if row.from_csv:
            return {name: part for name, part in found.items() if any(part.value.values())}
        return {n: part for n, part in found.items() if n == "output" or part.value[n] is not None}

    def _command(self, line: int, given: dict[str, Any]) -> str:
        name = given.get("command")
        if name is None:
            name = str(given["id"]).partition(":")[0] if "id" in given else self._default
        if name is None:
            raise BadRow(line, "it is missing. For the whole file, pass --command NAME", "command")
        if "id" in given and not str(given["id"]).startswith(f"{name}:"):
            problem = "an id is the command's name, a colon and the key, as in charge-card:A-1001"
            raise BadRow(line, problem, "id")
        try:
            ids.check_name(name)
        except ValueError:
            problem = f"{quoted(str(name))} cannot name a command"
            raise BadRow(line, problem, "command") from None
        return str(name)


def _output(line: int, fields: dict[str, Row]) -> Row:
    if "output" not in fields:
        problem = "it is missing, and a repeat returns it. If there is none, write null"
        raise BadRow(line, problem, "output")
    return fields["output"]


def _untyped(part: Row, name: str) -> Any:
    """With no type to go by, a cell is JSON or text, and one that could be either is refused."""
    if not part.from_csv:
        return part.value[name]
    if part.value.keys() != {name}:
        raise BadRow(part.line, f"to read it from several columns, {_GIVE_TYPES}", name)
    cell = part.value[name]
    if re.fullmatch(r"[-+]?[\d.,\s']+(e[-+]?\d+)?|true|false", cell, re.IGNORECASE):
        raise BadRow(part.line, f"{quoted(cell)} may or may not be text: {_GIVE_TYPES}", name)
    if cell.lower() == "null":
        return None
    return _json_cell(part.line, cell, name) if cell.startswith(("{", "[", '"')) else cell


def _json_cell(line: int, cell: str, name: str) -> Any:
    try:
        return jsons.parse(cell)
    except ValueError as error:
        raise BadRow(line, str(error), name) from None


class _TypedReader:
    """Reads the rows of a command whose types are known."""

    def __init__(
        self, definition: Definition, converter: PayloadConverter, reading: dict[str, Any]
    ) -> None:
        self.definition = definition
        self.key = KeyType(definition, reading)
        self._arguments = Arguments(definition, converter, **reading)
        self._output_type = ValueType(definition.output_type, converter)
        [schema], shared = schemas_for([definition.output_type])
        whole = {"type": "object", "properties": {"output": schema}, "required": ["output"]}
        self._coercer = RowCoercer(whole | shared, **reading) if schema else None

    def seed(self, line: int, named: str | None, fields: dict[str, Row]) -> Seed:
        if "output" not in fields and self.definition.output_type is type(None):
            fields = fields | {"output": Row(line, {"output": None})}
        output = self._output(_output(line, fields))
        if "input" not in fields:
            if named is None:
                raise BadRow(line, "it needs a key, an id or an input")
            return Seed(named, None, output)
        checked = self._input(fields["input"])
        if named not in (None, checked.id):
            raise BadRow(line, f"it belongs to {checked.id}, and the row names {named}", "input")
        # Generated defaults are kept, so that a redo and its lookup get the same input.
        payloads = defaults.keep(
            checked.payloads,
            defaults.generated(checked.payloads, checked.args[: len(checked.payloads)]),
        )
        return Seed(checked.id, payloads, output, checked.fingerprint, checked.own_key)

    def _input(self, part: Row) -> Checked:
        cells, parameters = part.value, self.definition.parameters
        if not part.from_csv:
            row = Row(part.line, cells["input"])
        elif not (cell := cells.pop("input", "")):
            row = part._replace(value={c.removeprefix("input."): v for c, v in cells.items()})
        elif any(cells.values()):
            raise BadRow(part.line, "it is given whole, and in columns too", "input")
        elif cell.startswith(("{", "[")) or len(parameters) != 1:
            row = Row(part.line, _json_cell(part.line, cell, "input"))
        else:
            row = part._replace(value={parameters[0].name: cell})
        try:
            return self._arguments.check(row)
        except BadRow as bad:
            raise BadRow(bad.line, bad.problem, f"input.{bad.field or ''}".rstrip(".")) from None

    def _output(self, part: Row) -> Payload:
        if part.from_csv and part.value.get("output", "").lower() == "null":
            part = Row(part.line, {"output": None})
        value = self._coercer.shape(part)["output"] if self._coercer else _untyped(part, "output")
        return self._output_type.check(value, part.line, ["output"]).payload
