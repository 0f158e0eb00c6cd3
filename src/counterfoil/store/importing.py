"""Adds rows to a store, and never changes one that is there."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from counterfoil.core.errors import Refused
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.store import rows
from counterfoil.store.catalog import all_tables
from counterfoil.store.delay_schema import LOG_ID
from counterfoil.store.export_format import Entry
from counterfoil.store.exporting import HISTORY, IMPORTED
from counterfoil.store.sql import SqlStore

# Matches no fingerprint, so a repeat is compared with the stored input, as the command's types.
UNCOMPUTED = "imported"
_BATCH_ROWS = 500
_BATCH_CHARS = 8 * 1024 * 1024
_NAMED = 20
_COMPARED = ("id", "state", "attempt", "generation", "created_at", "updated_at", "version")
# Whether the store's row already says all that the file's does.
Agrees = Callable[[sa.RowMapping, dict[str, Any]], bool]


@dataclass
class Tally:
    """Counts by table. A row `differs` if it was left out and the store's says something else."""

    added: Counter[str] = field(default_factory=Counter)
    present: Counter[str] = field(default_factory=Counter)
    differing: int = 0
    examples: list[tuple[str, str]] = field(default_factory=list)  # an id, and its state here


def survey(entries: Iterable[Entry]) -> tuple[int, str | None]:
    """Read a whole export. Returns its number of records, and a digest of any delayed commands."""
    records, digest, any_delayed = 0, hashlib.sha256(), False
    for entry in entries:
        records += entry.table == "records"
        if _of_the_log(entry):
            digest.update(rows.encode(entry.row).encode())
            any_delayed = True
    return records, digest.hexdigest() if any_delayed else None


def restore(store: SqlStore, entries: Iterable[Entry], log_digest: str | None) -> Tally:
    """Add an export in one transaction. Without `log_digest`, its delayed commands are left out."""
    writer = _Writer(store, _same_or_later)
    with store.database.write() as conn:
        takes_log = log_digest is not None and writer.takes_log(conn, log_digest)
        for batch in _batches(e for e in entries if takes_log or not _of_the_log(e)):
            writer.add(conn, batch)
    return writer.tally


def seed(store: SqlStore, records: Iterable[Record]) -> Tally:
    """Add successes, a batch to a transaction, so that running workers are not held up."""
    writer = _Writer(store, lambda here, _: here["state"] == State.SUCCEEDED)
    columns = store.tables.records.c.keys()

    def entry(record: Record) -> Entry:
        row = dict(zip(columns, rows.to_row(record), strict=True))
        return Entry("records", row, {}, len(record.input or "") + len(record.output or ""))

    for batch in _batches(map(entry, records)):
        with store.database.write() as conn:
            writer.add(conn, batch)
    return writer.tally


def _same_or_later(here: sa.RowMapping, given: dict[str, Any]) -> bool:
    """After a restore, two copies of a record part ways and count their versions alike."""
    if here["created_at"] != given["created_at"] or here["version"] < given["version"]:
        return False
    if here["version"] == given["version"]:
        return bool(here["state"] == given["state"] and here["updated_at"] == given["updated_at"])
    if given["state"] == State.SUCCEEDED:
        # Only a redo leads on from a success, and it opens a generation.
        return bool(here["state"] == State.SUCCEEDED or here["generation"] > given["generation"])
    return bool(here.get("attempt", 0) >= given.get("attempt", 0))


def _in_the_log(table: str) -> bool:
    return table.startswith("delay_") and table != "delay_quotas"


def _of_the_log(entry: Entry) -> bool:
    if entry.table == "settings":
        return bool(entry.row["name"] == LOG_ID)
    return _in_the_log(entry.table)


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        full = len(batch) == _BATCH_ROWS or size > _BATCH_CHARS
        if batch and (full or entry.table != batch[0].table):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += entry.size
    if batch:
        yield batch


class _Writer:
    def __init__(self, store: SqlStore, agrees: Agrees) -> None:
        self.tally = Tally()
        self._tables = all_tables(store.names)
        self._agrees = agrees
        self._insert = postgresql.insert if store.database.is_postgres else sqlite.insert

    def takes_log(self, conn: sa.Connection, digest: str) -> bool:
        """Two logs number their commands alike, so one is copied whole, once, or not at all."""
        settings, mark = self._tables["settings"], IMPORTED + digest
        if not self._new(conn, settings, [{"name": mark, "value": ""}]):
            return False
        for name, table in self._tables.items():
            if _in_the_log(name) and conn.scalar(sa.select(1).select_from(table).limit(1)):
                raise Refused(
                    "Nothing was imported: the file and the store both have delayed commands, and "
                    "two logs cannot be merged. Import into a new store, or pass --no-delayed."
                )
        conn.execute(settings.delete().where(settings.c.name == LOG_ID))
        return True

    def add(self, conn: sa.Connection, batch: Sequence[Entry]) -> None:
        name, table = batch[0].table, self._tables[batch[0].table]
        if "id" in table.c:
            # The order in which workers lock rows, so that none deadlocks with this.
            batch = sorted(batch, key=lambda entry: entry.row["id"])
        new = self._new(conn, table, [entry.row for entry in batch])
        self.tally.added[name] += len(new)
        self.tally.present[name] += len(batch) - len(new)
        if "id" not in table.c:
            return
        won = set(new)
        for kind in HISTORY:
            history = [r for e in batch if e.row["id"] in won for r in e.history.get(kind, ())]
            if history:
                conn.execute(self._tables[kind].insert(), history)
        if left := {entry.row["id"]: entry.row for entry in batch if entry.row["id"] not in won}:
            self._compare(conn, table, left)

    def _new(self, conn: sa.Connection, table: sa.Table, given: list[dict[str, Any]]) -> list[Any]:
        insert = self._insert(table).on_conflict_do_nothing()
        return list(conn.scalars(insert.returning(next(iter(table.primary_key))), given))

    def _compare(self, conn: sa.Connection, table: sa.Table, left: dict[str, Any]) -> None:
        c = table.c
        query = sa.select(*(c[name] for name in _COMPARED if name in c)).where(c.id.in_(list(left)))
        for here in conn.execute(query.order_by(c.id)).mappings():
            if not self._agrees(here, left[here["id"]]):
                self.tally.differing += 1
                if len(self.tally.examples) < _NAMED:
                    self.tally.examples.append((here["id"], here["state"]))
