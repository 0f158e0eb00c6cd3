"""The records table: a versioned table whose writes also append attempts and decisions."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from counterfoil.core.record import Change, Record
from counterfoil.core.values import State
from counterfoil.core.waiters import due_at
from counterfoil.store import rows
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.errors import Fault
from counterfoil.store.sql.schema import Names, Tables
from counterfoil.store.sql.versioned import LOCK_WAIT, LOG_LOCK_SECONDS, VersionedTable

# How far the database's clock may have gone past the time that an unread claim was stamped with.
MAX_CLOCK_LAG = 0.25


class Records(VersionedTable[Record, Change]):
    noun = "record"
    # The outcome of a call must be saved even if its record has gone, as after a restore.
    restores_deleted = True

    def __init__(self, database: Database, names: Names) -> None:
        self.tables = tables = Tables(names)
        super().__init__(database, names, tables.records)
        self._history = (tables.attempts, tables.decisions)
        self._append_attempts, self._append_decisions = map(self._append, self._history)
        now = database.now_sql
        on_time = f"{now} - CAST(%s AS double precision) BETWEEN 0 AND {MAX_CLOCK_LAG}"
        upsert = self._upsert(LOCK_WAIT, f"{self._hold} IS NULL AND {on_time}")
        self._upsert_unread = f"{upsert} RETURNING id, {now}"
        self._due_locked_since: dict[str, float] = {}

    def from_row(self, row: Sequence[Any]) -> Record:
        record = rows.from_row(row)
        due_at(record)  # This raises if a time is not a number, which no rule could work with.
        return record

    def to_row(self, change: Change) -> Sequence[Any]:
        return rows.to_row(change.record)

    def stage(
        self, change: Change, stored: Record | None, earlier: Change | None
    ) -> tuple[Record, Change]:
        record, attempts, decisions = change
        record = rows.successor(stored, record)
        if earlier:
            attempts, decisions = earlier.attempts + attempts, earlier.decisions + decisions
        return record, Change(record, attempts, decisions)

    def write_rows(
        self, conn: sa.Connection, changes: Mapping[str, Change], lock_wait: str = LOCK_WAIT
    ) -> set[str]:
        if not _has_history(changes.values()):
            return super().write_rows(conn, changes, lock_wait)
        attempts = [row for change in changes.values() for row in change.attempts]
        decisions = [row for change in changes.values() for row in change.decisions]
        if self.database.is_postgres:
            statement = (
                f"WITH won AS ({self._upsert(lock_wait)} RETURNING id), "
                f"new_attempts AS ({self._append_attempts}), "
                f"new_decisions AS ({self._append_decisions}) SELECT id FROM won"
            )
            values = [self._encoded(changes), rows.encode(attempts), rows.encode(decisions)]
            return {row[0] for row in self.database.fetch(conn, statement, values)}
        won = super().write_rows(conn, changes)
        histories: list[Sequence[Sequence[Any]]] = [attempts, decisions]
        for table, history in zip(self._history, histories, strict=True):
            columns = table.c.keys()
            if kept := [dict(zip(columns, r, strict=False)) for r in history if r[0] in won]:
                conn.execute(sqlite.insert(table).on_conflict_do_nothing(), kept)
        return won

    def needs_transaction(self, changes: Collection[Change]) -> bool:
        if self.database.is_postgres:
            return False
        return super().needs_transaction(changes) or _has_history(changes)

    def due(self, conn: sa.Connection, commands: Collection[str], limit: int) -> list[Record]:
        """Up to `limit` due records of `commands` that are neither damaged nor locked."""
        c, now = self.table.c, time.monotonic()
        where = [c.due_at <= self.database.now, c.command.in_(list(commands))]
        due: list[Record] = []
        locked_since: dict[str, float] = {}
        for page in self.pages(conn, where, ["due_at", "id"], limit):
            for id in self.database.locked(conn, c.id, [record.id for record in page]):
                locked_since[id] = self._due_locked_since.get(id, now)
                if now - locked_since[id] >= LOG_LOCK_SECONDS:
                    self.database.faults.add(Fault.LOCKED, self.lock_error(id).message)
            due += [record for record in page if record.id not in locked_since]
            if len(due) >= limit:
                break
        self._due_locked_since = locked_since
        return due[:limit]

    def can_write_unread(self, changes: Mapping[str, Change], unread: Collection[str]) -> bool:
        """Whether each of the ids in `unread` gets a claim, and no change has history."""
        claimed = {id for id, c in changes.items() if c.record.state is State.DISPATCHING}
        return claimed.issuperset(unread) and not _has_history(changes.values())

    def write_unread(
        self, conn: sa.Connection, changes: Mapping[str, Change], now: float
    ) -> dict[str, float]:
        """As `write_rows` on PostgreSQL, for changes that were made with no read before them.

        Nothing is written under a hold, or if `now` was a bad guess of the database's time. Each
        id that was written comes back with the database's time.
        """
        values = [self._encoded(changes), repr(now)]
        won = self.database.fetch(conn, self._upsert_unread, values, prepare=True)
        return {row[0]: row[1] for row in won}

    def _append(self, table: sa.Table) -> str:
        columns = [column for column in table.columns if column.name != "position"]
        return (
            f"INSERT INTO {self._name(table)} ({', '.join(c.name for c in columns)}) "
            f"{self._from_json(columns)} WHERE e->>0 IN (SELECT id FROM won) ON CONFLICT DO NOTHING"
        )


def _has_history(changes: Collection[Change]) -> bool:
    return any(change.attempts or change.decisions for change in changes)
