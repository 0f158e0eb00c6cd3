"""The first pass: reads and checks the whole ledger, and works out which record each row names."""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from datetime import datetime
from typing import Any

from counterfoil.control.reconcile.options import BadRequest
from counterfoil.control.reconcile.spool import PAGE, LedgerSpool
from counterfoil.core import ids
from counterfoil.core.definition import definition_of
from counterfoil.core.ledgers import LedgerEntry
from counterfoil.core.reconciling import Line
from counterfoil.files import BadRow, InputFile, Row
from counterfoil.files.ledgers import LedgerReader
from counterfoil.store.sql.record_scans import RecordScans

Source = InputFile | Iterable[Any] | AsyncIterable[Any]

NO_COLUMNS = (
    "Say which column names each write, with --key, --provider-key or --reference. A ledger in "
    "Python may also yield LedgerEntry objects."
)


def own_ledger(
    fn: Callable[..., Any], since: datetime | None, until: datetime | None
) -> AsyncIterable[Any]:
    """The entries of the command's `@cmd.ledger`."""
    definition = definition_of(fn)
    if definition.ledger is None:
        raise BadRequest(
            f"{definition.name} has no ledger of its own. Give a file that the provider exported, "
            "or declare one with @cmd.ledger."
        )
    if since is None or until is None:
        raise BadRequest(f"The ledger of {definition.name} needs --since and --until.")
    if definition.is_method and not inspect.ismethod(fn):
        raise BadRequest(f"{definition.name} is a method. For its ledger, name it on an instance.")
    owner = [fn.__self__] if definition.is_method and inspect.ismethod(fn) else []
    entries: AsyncIterable[Any] = definition.ledger.fn(*owner, since, until)
    return entries


def stand_in_id(command: str, name: str, value: object) -> str:
    """An id for a line that names no record. No command id has a slash before its colon."""
    return f"{command}/{name}={value}"


class Loader:
    """Fills a spool. Its methods raise `BadRow`, or `BadFile` for a file.

    Attributes:
        rows: How many rows there were, apart from totals.
        left_out: How many of those show no write of this command.
        needs_references: Whether any row is known only by a reference.
    """

    def __init__(
        self, command: str, reader: LedgerReader, scans: RecordScans, spool: LedgerSpool
    ) -> None:
        self._command = command
        self._reader = reader
        self._scans = scans
        self._spool = spool
        self.rows = self.left_out = 0
        self.needs_references = False
        self._has_unknown_keys = False

    async def load(self, source: Source) -> None:
        page: list[Line] = []
        async for line in self._lines(source):
            page.append(line)
            if len(page) == PAGE:
                await self._add(page)
                page = []
        await self._add(page)
        self._reader.require_columns()
        self.rows -= self._reader.totals
        self.left_out -= self._reader.totals
        if self._has_unknown_keys:
            await self._add_earlier_keys()
        await self._spool.sort()

    async def _lines(self, source: Source) -> AsyncIterator[Line]:
        if isinstance(source, InputFile):
            if not self._reader.columns.identify:
                raise BadRequest(NO_COLUMNS)
            for line in self._reader.lines_of(source):
                yield line
        elif isinstance(source, AsyncIterable):
            number = 0
            async for item in source:
                number += 1
                yield self._line(number, item)
        else:
            for number, item in enumerate(source, 1):
                yield self._line(number, item)

    def _line(self, number: int, item: Any) -> Line:
        if isinstance(item, LedgerEntry):
            return self._reader.line_of_entry(number, item)
        if not self._reader.columns.identify:
            raise BadRequest(NO_COLUMNS)
        return self._reader.line_of_row(Row(number, item))

    async def _add(self, page: list[Line]) -> None:
        keyless = [line for line in page if line.id is None]
        by_key = await self._owners("provider_key", [line.provider_key for line in keyless])
        by_reference = await self._owners("reference", [line.reference for line in keyless])
        kept = []
        for line in page:
            id = line.id
            if id is None:
                owners = by_key.get(line.provider_key) or by_reference.get(line.reference)
                id = self._only_owner(line, owners) if owners else self._stand_in(line)
                self.needs_references |= line.provider_key is None and line.reference is not None
                self._has_unknown_keys |= not owners and line.provider_key is not None
            if id is not None:
                kept.append((id, line))
            self.left_out += line.excluded or id is None
        self.rows += len(page)
        self._spool.add(kept)
        # Reading blocks, so other tasks get their turn between pages.
        await asyncio.sleep(0)

    async def _owners(self, column: str, values: list[str | None]) -> dict[str | None, list[str]]:
        owners: dict[str | None, list[str]] = defaultdict(list)
        if wanted := {value for value in values if value is not None}:
            for value, id in await self._scans.ids_by(column, wanted):
                owners[value].append(id)
        return owners

    def _only_owner(self, line: Line, owners: list[str]) -> str | None:
        """The record that a line is about, or None if it is about another command's."""
        ours = sorted(id for id in owners if id.startswith(f"{self._command}:"))
        if len(ours) > 1:
            raise BadRow(line.number, f"it fits both {ours[0]} and {ours[1]}. Match rows by --key")
        return ours[0] if ours else None

    def _stand_in(self, line: Line) -> str | None:
        if line.excluded and not (line.provider_key or line.reference):
            return None
        for name in ("provider_key", "reference", "receipt"):
            if value := getattr(line, name):
                return stand_in_id(self._command, name, value)
        return stand_in_id(self._command, "row", line.values.digest)

    async def _add_earlier_keys(self) -> None:
        """A record keeps only its latest provider key, but the earlier ones follow from its id."""
        async for records in self._scans.with_several_generations(self._command):
            self._spool.rename(
                (stand_in_id(r.command, "provider_key", ids.provider_key(r.id, n, r.own_key)), r.id)
                for r in records
                for n in range(1, r.generation)
            )
