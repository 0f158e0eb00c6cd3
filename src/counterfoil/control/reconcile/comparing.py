"""Checks the values in a ledger's rows against the inputs of their records."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from counterfoil.control.reconcile.options import BadRequest
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand, RefusalCode, Refused
from counterfoil.core.ledgers import Expected
from counterfoil.core.reconciling import Line
from counterfoil.core.record import Record
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.inputs.comparing import stored_input
from counterfoil.files import BadRow
from counterfoil.files.cells import as_cell
from counterfoil.files.ledgers import LedgerReader
from counterfoil.files.rows import quoted

# A field that is mostly off by one of these is in another unit, or has the other sign.
_UNIT_FACTORS = {sign * Decimal(f) for sign in (1, -1) for f in ("1", "100", "1000", "0.01")}

Differences = dict[str, str]
"""For each field that differs, its two values in words."""


class Comparer:
    """Compares rows with inputs.

    Args:
        is_own_ledger: Whether the rows come from the command's `@cmd.ledger`.

    Attributes:
        unreadable: How many records were not compared, since the store lacks their input.
    """

    def __init__(
        self, definition: Definition, codec: StorageCodec, reader: LedgerReader, is_own_ledger: bool
    ) -> None:
        self._definition = definition
        self._codec = codec
        self._reader = reader
        self._is_own_ledger = is_own_ledger
        self._expects = definition.ledger.expects if is_own_ledger and definition.ledger else None
        self._compared: Counter[str] = Counter()
        self._factors: Counter[tuple[str, Decimal]] = Counter()
        self._first_line: dict[str, int] = {}
        self.unreadable = 0

    async def is_covered(self, record: Record) -> bool:
        """Whether the command's own ledger reads from where the write of `record` was sent."""
        definition = self._definition
        if not self._is_own_ledger or (definition.target is None and self._expects is None):
            return True
        args = await self._args(record)
        if args is None or not record.terms.hold_for(definition.target_of(args)):
            return False
        return self._expects is None or self._expects(*args) is not None

    async def counts_any_status(self, record: Record) -> bool:
        """Whether an excluded row is the write of `record` too."""
        args = self._expects and await self._args(record)
        expected = self._expects(*args) if self._expects and args else None
        return expected is not None and expected.any_status

    async def differences(self, record: Record, lines: Sequence[Line]) -> Differences:
        """How the first of `lines` differs from the input, unless some other line agrees with it.

        Raises:
            BadRow: A cell cannot be read.
        """
        if not any(line.values.fields for line in lines):
            return {}
        if (args := await self._args(record)) is None:
            self.unreadable += 1
            return {}
        expected = self._expects(*args) if self._expects else None
        each = [self._differences(args, expected, line) for line in lines]
        return each[0] if all(each) else {}

    async def agrees_with_any(self, record: Record, rows: Iterable[Mapping[str, str]]) -> bool:
        """Whether nothing in the compared cells of one of `rows` tells it from `record`."""
        if (args := await self._args(record)) is None:
            return True
        for cells in rows:
            with suppress(ValueError):
                agrees = self._reader.cells.agrees
                if not all(agrees(f, self._field(f, args), cell) for f, cell in cells.items()):
                    continue
            return True
        return False

    def require_same_units(self) -> None:
        """Refuse a ledger in which a field differs by the same round factor in most rows."""
        for (field, factor), count in self._factors.items():
            if count * 2 > self._compared[field] and field not in self._reader.columns.scale:
                raise BadRow(
                    self._first_line[field],
                    f"{field} in the store is mostly {factor:f} times the ledger's. If that is "
                    f"their units, add --scale {field}={factor:f}. If not, add --scale {field}=1",
                    self._reader.columns.compare.get(field, field),
                )

    def _differences(
        self, args: Sequence[Any], expected: Expected | None, line: Line
    ) -> Differences:
        found: Differences = {}
        cells: Mapping[str, str] = line.values.fields
        for field, cell in cells.items():
            if self._expects and (expected is None or field not in expected.fields):
                continue
            stored = expected.fields[field] if expected else self._field(field, args)
            try:
                agrees = self._reader.cells.agrees(field, stored, cell)
            except ValueError as error:
                column = self._reader.columns.compare.get(field, field)
                raise BadRow(line.number, str(error), column) from None
            # Zero is the same in every unit.
            self._compared[field] += not (agrees and stored == 0)
            if not agrees:
                found[field] = (
                    f"{quoted(as_cell(stored))} in the store, {quoted(cell)} in the ledger"
                )
                self._note_factor(field, stored, cell, line)
        return found

    def _note_factor(self, field: str, stored: Any, cell: str, line: Line) -> None:
        is_amount = cell and type(stored) in (int, float, Decimal)
        if field in self._reader.columns.compare and is_amount:
            listed = self._reader.cells.number(field, cell)
            if listed and (factor := (Decimal(str(stored)) / listed).normalize()) in _UNIT_FACTORS:
                self._factors[field, factor] += 1
                self._first_line.setdefault(field, line.number)

    def _field(self, field: str, args: Sequence[Any]) -> Any:
        try:
            return self._definition.select("compare", field, args)
        except InvalidCommand:
            raise BadRequest(
                f"The input of {self._definition.name} has no field {field!r} to compare. The "
                "field comes first, as in --compare FIELD=COLUMN."
            ) from None

    async def _args(self, record: Record) -> Sequence[Any] | None:
        if record.input is None:
            return None
        try:
            return (await stored_input(self._codec, self._definition, record)).args
        except DecodeError as error:
            raise Refused(
                f"The input of {record.id} cannot be read, since {error}. If your workers have a "
                "converter or a codec, name it with --converter. Nothing was changed.",
                code=RefusalCode.BAD_VALUE,
            ) from None
