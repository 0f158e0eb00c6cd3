"""Reads the rows of a provider's export, or its entries, as the lines of a ledger."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.common.suggestions import closest, folded
from counterfoil.core import ids
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition
from counterfoil.core.ledgers import LedgerEntry
from counterfoil.core.reconciling import Line
from counterfoil.files import totals
from counterfoil.files.cells import CellReader, as_cell, plain_text
from counterfoil.files.checking import checked_rows
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.opening import InputFile
from counterfoil.files.rows import BadRow, Row, quoted, refuse_bad_cells
from counterfoil.files.schemas import schemas_for
from counterfoil.files.seed.keys import KeyType, check_not_rounded, named_id
from counterfoil.files.values import ValueType

_MAX_NAME_CHARS = 1000
# These are the two ways to keep a spreadsheet from reading an id as a number.
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'([0-9]+)""")


@dataclass(frozen=True)
class Columns:
    """Which columns hold what. The fields are those of `Control.reconcile`, in one form each.

    Attributes:
        output: The column for each field of the output. The field "" is the whole output.
    """

    key: Sequence[str]
    provider_key: str | None
    reference: str | None
    receipt: str | None
    where: Mapping[str, Collection[str]]
    compare: Mapping[str, str]
    output: Mapping[str, str]
    scale: Mapping[str, Decimal]

    @property
    def identify(self) -> bool:
        return bool(self.key or self.provider_key or self.reference)

    @property
    def names(self) -> list[str]:
        named = [*self.key, self.provider_key, self.reference, self.receipt, *self.where]
        named += [*self.compare.values(), *self.output.values()]
        return [name for name in dict.fromkeys(named) if name]


class Values(NamedTuple):
    """The `values` of a line. `output` is its cells by field, or an entry's own payload.

    A row that names no write has a `digest`, which is the same in any file and place.
    """

    fields: dict[str, str]
    output: dict[str, str] | bytes | None
    digest: str = ""


class LedgerReader:
    """Reads one ledger. Its methods raise `BadRow`.

    Args:
        reading: The options of `RowCoercer`.

    Attributes:
        totals: How many of the lines are rows of totals.
    """

    def __init__(
        self,
        definition: Definition,
        converter: PayloadConverter,
        columns: Columns,
        reading: dict[str, Any],
        cells: CellReader,
    ) -> None:
        self._definition = definition
        self._converter = converter
        self.columns = columns
        self.cells = cells
        self._reading = reading
        self._key = KeyType(definition, reading)
        self._names = columns.names
        self._naming = [c for c in (*columns.key, columns.provider_key, columns.reference) if c]
        self._where = {c: set(map(plain_text, vs)) for c, vs in columns.where.items()}
        self._spellings: dict[str, str] = {}
        self._found: set[str] = set()
        self._first_names: list[str] | None = None
        self.totals = 0

    def lines_of(self, file: InputFile) -> Iterator[Line]:
        """The lines of `file`. Raises `BadFile` after the last, if any row was bad."""
        checked = checked_rows(file, self._names, self.line_of_row, is_ledger=True)
        return (line for _, line in checked)

    def line_of_row(self, row: Row) -> Line:
        if not isinstance(row.value, Mapping):
            raise BadRow(row.line, "a row must be an object with named fields, or a LedgerEntry")
        columns, given = self.columns, self._picked(row)
        exact = not row.from_csv and self._reading["numbers"].mark is None
        cells = (
            given if row.from_csv else {c: as_cell(v, exact_text=exact) for c, v in given.items()}
        )
        excluded = any(plain_text(cells[c]) not in values for c, values in self._where.items())
        names = [cells[column] for column in self._naming if cells[column]]
        is_totals = row.from_csv and totals.is_row_of(row.value.values(), names)
        # A row of totals is kept as an excluded line, in case a real key is spelt like its label.
        excluded |= is_totals
        self.totals += is_totals
        if not is_totals:
            refuse_bad_cells(row.line, cells.values())
        try:
            command_id = self._id(row, [cells[column] for column in columns.key])
        except BadRow:
            if not excluded:
                raise
            command_id = None
        provider_key, reference, receipt = (
            _name(row.line, cells[column], column) if column else None
            for column in (columns.provider_key, columns.reference, columns.receipt)
        )
        command_id = self._unless_an_undo(row.line, command_id, provider_key or reference)
        fields = {field: cells[column] for field, column in columns.compare.items()}
        if not (command_id or provider_key or reference):
            digest = hashlib.sha256(ascii(row.value).encode()).hexdigest()[:12]
            return Line(row.line, None, None, None, receipt, excluded, Values(fields, None, digest))
        values = Values(fields, {f: cells[column] for f, column in columns.output.items()} or None)
        return Line(row.line, command_id, provider_key, reference, receipt, excluded, values)

    def line_of_entry(self, number: int, entry: LedgerEntry) -> Line:
        try:
            name = self._definition.name
            id = None if entry.key is None else self._key.spell(ids.command_id(name, entry.key))
        except ValueError as error:
            raise BadRow(number, f"the key {error}") from None
        output = None
        if entry.output is not None:
            try:
                output = self._converter.to_payloads([entry.output])[0].SerializeToString()
            except Exception as error:
                problem = f"it cannot be serialised ({type(error).__name__})"
                raise BadRow(number, problem, "output") from None
        provider_key, reference, receipt = (
            _name(number, as_cell(getattr(entry, field)), field)
            for field in ("provider_key", "reference", "receipt")
        )
        id = self._unless_an_undo(number, id, provider_key or reference)
        fields = {field: as_cell(value, exact_text=True) for field, value in entry.fields.items()}
        values = Values(fields, output)
        return Line(number, id, provider_key, reference, receipt, entry.excluded, values)

    def output(self, line: Line) -> Any:
        """The line's output, checked against the command's type. The line must have one."""
        given = line.values.output
        kind = self._definition.output_type
        if isinstance(given, bytes):
            try:
                return decode(self._converter, [Payload.FromString(given)], [kind])[0]
            except DecodeError as error:
                raise BadRow(line.number, str(error), "output") from None
        cells = {}
        for field, value in given.items():
            path = f"output.{field}".rstrip(".")
            cells[path] = value
            if field in self.columns.scale and cells[path]:
                try:
                    cells[path] = as_cell(self.cells.number(field, cells[path]).normalize())
                except ValueError as error:
                    raise BadRow(line.number, str(error), path) from None
        if not any(cells.values()):
            raise BadRow(line.number, "it is empty", next(iter(self.columns.output.values())))
        try:
            written = self._output_coercer.shape(Row(line.number, cells, True))["output"]
        except BadRow as bad:
            problem = bad.problem.partition(" To leave it out")[0]
            if problem.endswith("is not a whole number"):
                field = (bad.field or "").removeprefix("output.")
                problem += f". If the field is in cents, add --scale {field}=100"
            elif "must be JSON" in problem and "" in given:
                problem = "it has fields. Name a column for each, with --output FIELD=COLUMN"
            raise BadRow(bad.line, problem, bad.field) from None
        return self._output_type.check(written, line.number, ["output"]).for_converter

    def require_columns(self) -> None:
        """Refuse a column that no row had. A row of JSON may lack one that others have."""
        for name in self._names:
            if self._first_names is not None and name not in self._found:
                raise BadRow(1, _no_column(name, self._first_names))

    @cached_property
    def _output_type(self) -> ValueType:
        return ValueType(self._definition.output_type, self._converter)

    @cached_property
    def _output_coercer(self) -> RowCoercer:
        [schema], shared = schemas_for([self._definition.output_type])
        whole = {"type": "object", "properties": {"output": schema}, "required": ["output"]}
        return RowCoercer(whole | shared, **self._reading)

    def _picked(self, row: Row) -> dict[str, Any]:
        """The row's value in each of the columns that are in use."""
        value = row.value
        if self._first_names is None:
            self._first_names = [str(name) for name in value]
        if not row.from_csv:
            return {name: self._nested(value, name) for name in self._names}
        if not self._spellings:
            spelt = {name: _spelling(row.line, name, value) for name in self._names}
            if lacking := [name for name in self._names if spelt[name] is None]:
                raise BadRow(row.line, _no_column(lacking[0], list(value)))
            self._spellings = {name: spelling for name, spelling in spelt.items() if spelling}
            self._found.update(self._names)
        return {name: value[spelling] for name, spelling in self._spellings.items()}

    def _nested(self, value: Any, name: str) -> Any:
        for part in [name] if name in value else name.split("."):
            if not isinstance(value, Mapping):
                return None
            if part not in value:
                if (spelling := _spelling(0, part, value)) is None:
                    return None
                part = spelling
            value = value[part]
        self._found.add(name)
        return value

    def _unless_an_undo(self, line: int, id: str | None, other_name: str | None) -> str | None:
        """The id that a key gave. The id of an undo also has a generation, which no ledger has."""
        if id is None or self._definition.undoes is None:
            return id
        if other_name is None:
            raise BadRow(
                line,
                "a key cannot name an undo, since a write that is made again is undone again. "
                "Match rows by --provider-key or --reference",
            )
        return None

    def _id(self, row: Row, cells: list[str]) -> str | None:
        if not any(cells):
            return None
        parts = [_as_text(cell) for cell in cells]
        name, column = self._definition.name, self.columns.key[0]
        try:
            if len(parts) == 1:
                return named_id(row, name, {"key": parts[0]}, self._key)
            return self._key.spell(ids.command_id(name, list(map(check_not_rounded, parts))))
        except (BadRow, ValueError) as error:
            problem = error.problem if isinstance(error, BadRow) else f"the key {error}"
            problem = problem.replace("give it as a JSON list", "give --key once for each part")
            problem = problem.partition(", or if it is text")[0]
            raise BadRow(row.line, problem, column) from None


def _as_text(cell: str) -> str:
    kept = _KEPT_AS_TEXT.fullmatch(cell) if cell[:1] in "='" else None
    return kept[1] or kept[2] or "" if kept else cell


def _name(line: int, cell: str, column: str) -> str | None:
    """A provider key, a reference or a receipt."""
    if len(cell) > _MAX_NAME_CHARS or not cell.isprintable():
        problem = (
            f"is over {_MAX_NAME_CHARS:,} characters, or has a control character or an odd space"
        )
        raise BadRow(line, f"the id {problem}. Format its column as text", column)
    try:
        return str(check_not_rounded(_as_text(cell))) or None
    except ValueError as error:
        raise BadRow(line, str(error), column) from None


def _spelling(line: int, name: str, names: Collection[Any]) -> str | None:
    """The one of `names` that is `name`, perhaps in another letter case or spacing."""
    if name in names:
        return name
    alike = [str(given) for given in names if folded(str(given)) == folded(name)]
    if len(alike) > 1:
        raise BadRow(line, f"{quoted(name)} could be {' or '.join(map(quoted, alike))}. Say which")
    return alike[0] if alike else None


def _no_column(name: str, names: list[str]) -> str:
    close = closest(name, names)
    hint = (
        f"Did you mean {quoted(close)}?"
        if close
        else f"It has {', '.join(map(quoted, names[:40]))}"
    )
    return f"there is no column {quoted(name)}. {hint}"
