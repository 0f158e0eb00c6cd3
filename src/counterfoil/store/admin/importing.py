"""Adds rows to a store, and never changes one that is there."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.store import rows
from counterfoil.store.admin.export_format import HISTORY, IMPORTED, Entry
from counterfoil.store.sql.catalog import all_tables
from counterfoil.store.sql.delay_schema import LOG_ID
from counterfoil.store.sql.store import SqlStore

# No real fingerprint equals this one, so a repeat is compared with the stored input itself.
UNCOMPUTED = "imported"
_BATCH_ROWS = 500
_BATCH_CHARS = 8 * 1024 * 1024
_MAX_EXAMPLES = 20
_COMPARED = ("id", "state", "attempt", "generation", "created_at", "updated_at", "version")
# This tells whether the store's row already says all that the file's row does.
Agrees = Callable[[sa.RowMapping, dict[str, Any]], bool]


@dataclass
class Tally:
    """How many rows of each table were added, and how many the store already had.

    `differing` counts those that it had with other contents. `examples` has the first few of
    them, each as its id and its state in the store.
    """

    added: Counter[str] = field(default_factory=Counter)
    present: Counter[str] = field(default_factory=Counter)
    differing: int = 0
    examples: list[tuple[str, str]] = field(default_factory=list)


def survey(entries: Iterable[Entry]) -> tuple[int, str | None]:
    """Read a whole export. Returns its number of records, and a digest of any delayed commands."""
    records, digest, any_delayed = 0, hashlib.sha256(), False
    for entry in entries:
        records += entry.table == "records"
        if _is_log_entry(entry):
            digest.update(rows.encode(entry.row).encode())
            any_delayed = True
    return records, digest.hexdigest() if any_delayed else None


def restore(store: SqlStore, entries: Iterable[Entry], log_digest: str | None) -> Tally:
    """Add an export in one transaction. Without `log_digest`, its delayed commands are left out."""
    writer = _Writer(store, _same_or_later)
    with store.database.write(admin=True) as conn:
        takes_log = log_digest is not None and writer.takes_log(conn, log_digest)
        for batch in _batches(e for e in entries if takes_log or not _is_log_entry(e)):
            writer.add(conn, batch)
    return writer.tally


def seed(store: SqlStore, records: Iterable[Record]) -> Tally:
    """Add successes, a batch to a transaction, so that running workers are not held up."""
    writer = _Writer(store, lambda stored, _: stored["state"] == State.SUCCEEDED)
    columns = store.tables.records.c.keys()

    def entry(record: Record) -> Entry:
        row = dict(zip(columns, rows.to_row(record), strict=True))
        return Entry("records", row, {}, len(record.input or "") + len(record.output or ""))

    for batch in _batches(map(entry, records)):
        with store.database.write(admin=True) as conn:
            writer.add(conn, batch)
    return writer.tally


def _same_or_later(stored: sa.RowMapping, given: dict[str, Any]) -> bool:
    """Whether the stored row is the given one, or a later version of it.

    Versions alone cannot tell: after a restore, two copies of a record may differ at one version.
    """
    if stored["created_at"] != given["created_at"] or stored["version"] < given["version"]:
        return False
    if stored["version"] == given["version"]:
        return bool(
            stored["state"] == given["state"] and stored["updated_at"] == given["updated_at"]
        )
    if given["state"] == State.SUCCEEDED:
        # Only a redo leads on from a success, and it opens a generation.
        return bool(
            stored["state"] == State.SUCCEEDED or stored["generation"] > given["generation"]
        )
    return bool(stored.get("attempt", 0) >= given.get("attempt", 0))


def _is_log_table(table: str) -> bool:
    return table.startswith("delay_") and table != "delay_quotas"


def _is_log_entry(entry: Entry) -> bool:
    if entry.table == "settings":
        return bool(entry.row["name"] == LOG_ID)
    return _is_log_table(entry.table)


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
        self._insert = store.database.insert

    def takes_log(self, conn: sa.Connection, digest: str) -> bool:
        """Whether to import the delay log. Two logs cannot be merged, as their positions clash."""
        settings, mark = self._tables["settings"], IMPORTED + digest
        if not self._insert_new(conn, settings, [{"name": mark, "value": ""}]):
            return False
        for name, table in self._tables.items():
            if _is_log_table(name) and conn.scalar(sa.select(1).select_from(table).limit(1)):
                raise Refused(
                    "Nothing was imported: the file and the store both have delayed commands, and "
                    "two logs cannot be merged. Import into a new store, or pass --no-delayed.",
                    code=RefusalCode.WRONG_STATE,
                )
        conn.execute(settings.delete().where(settings.c.name == LOG_ID))
        return True

    def add(self, conn: sa.Connection, batch: Sequence[Entry]) -> None:
        name, table = batch[0].table, self._tables[batch[0].table]
        if "id" in table.c:
            # Workers lock rows in this order too, so that none deadlocks with the import.
            batch = sorted(batch, key=lambda entry: entry.row["id"])
        new = self._insert_new(conn, table, [entry.row for entry in batch])
        self.tally.added[name] += len(new)
        self.tally.present[name] += len(batch) - len(new)
        # Only records and awaits have a history to add, or a state to compare.
        if "id" not in table.c or "state" not in table.c:
            return
        won = set(new)
        for kind in HISTORY:
            history = [r for e in batch if e.row["id"] in won for r in e.history.get(kind, ())]
            if history:
                conn.execute(self._tables[kind].insert(), history)
        if left := {entry.row["id"]: entry.row for entry in batch if entry.row["id"] not in won}:
            self._compare(conn, table, left)

    def _insert_new(
        self, conn: sa.Connection, table: sa.Table, given: list[dict[str, Any]]
    ) -> list[Any]:
        insert = self._insert(table).on_conflict_do_nothing()
        return list(conn.scalars(insert.returning(next(iter(table.primary_key))), given))

    def _compare(self, conn: sa.Connection, table: sa.Table, left: dict[str, Any]) -> None:
        c = table.c
        query = sa.select(*(c[name] for name in _COMPARED if name in c)).where(c.id.in_(list(left)))
        for stored in conn.execute(query.order_by(c.id)).mappings():
            if not self._agrees(stored, left[stored["id"]]):
                self.tally.differing += 1
                if len(self.tally.examples) < _MAX_EXAMPLES:
                    self.tally.examples.append((stored["id"], stored["state"]))
