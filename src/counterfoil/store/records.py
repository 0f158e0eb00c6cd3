"""Reads and writes many records at once, each write conditional on the version that was read.

Each direction is one statement, whatever the number of rows. On PostgreSQL that means that no lock
outlives a round trip, so a frozen worker blocks nobody. On SQLite it means that the commit thread
does not queue for the interpreter's lock once for each row.
"""

from collections.abc import Collection, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from counterfoil.core.errors import DamagedRecord
from counterfoil.core.record import Change, Moment, Record
from counterfoil.store import rows
from counterfoil.store.database import DURABLY, Database
from counterfoil.store.schema import Tables

HOLD = "hold"
_SQLITE_ROWS = 1000  # keeps a statement under SQLite's 32,766 parameters
# How far the database's clock may have gone past the time that a new claim was stamped with.
_LAG = 0.25


class Records:
    def __init__(self, database: Database, tables: Tables) -> None:
        self._database = database
        self._tables = tables
        dialect = database.engine.dialect
        name = dialect.identifier_preparer.format_table
        records, columns = name(tables.records), [c.name for c in tables.records.columns]
        wanted = (
            "= ANY(ARRAY(SELECT json_array_elements_text(CAST(%s AS json))))"
            if database.is_postgres
            else "IN (SELECT value FROM json_each(?))"
        )
        hold = f"(SELECT value FROM {name(tables.settings)} WHERE name = '{HOLD}')"
        self._select = (
            f"SELECT {', '.join('r.' + c for c in columns)}, {database.now_sql}, {hold} "
            f"FROM (SELECT 1) AS one LEFT JOIN {records} AS r ON r.id {wanted}"
        )
        self._insert = f"INSERT INTO {records} AS r ({', '.join(columns)}) "
        assignments = ", ".join(f"{c} = excluded.{c}" for c in columns[1:])
        self._on_conflict = (
            f" ON CONFLICT (id) DO UPDATE SET {assignments} WHERE r.version = excluded.version - 1"
        )
        self._marks = f"({','.join('?' * len(columns))})"

        def unnest(table: sa.Table) -> tuple[str, str]:
            kept = [column for column in table.columns if column.name != "position"]
            values = [
                f"e->>{i}"
                if isinstance(c.type, sa.Text)
                else f"CAST(e->>{i} AS {c.type.compile(dialect)})"
                for i, c in enumerate(kept)
            ]
            source = "jsonb_array_elements(CAST(%s AS jsonb)) AS e"
            return ", ".join(c.name for c in kept), f"SELECT {', '.join(values)} FROM {source}"

        def append(table: sa.Table) -> str:
            names, select = unnest(table)
            return (
                f"(INSERT INTO {name(table)} ({names}) {select} "
                "WHERE e->>0 IN (SELECT id FROM won) ON CONFLICT DO NOTHING)"
            )

        insert = f"{self._insert}{unnest(tables.records)[1]} WHERE {DURABLY} IS NOT NULL"
        self._upsert = f"{insert}{self._on_conflict} RETURNING id"
        self._upsert_with_history = (
            f"WITH won AS ({self._upsert}), new_attempts AS {append(tables.attempts)}, "
            f"new_decisions AS {append(tables.decisions)} SELECT id FROM won"
        )
        on_time = f"{database.now_sql} - CAST(%s AS double precision) BETWEEN 0 AND {_LAG}"
        self._upsert_unread = (
            f"{insert} AND {hold} IS NULL AND {on_time}{self._on_conflict} "
            f"RETURNING id, {database.now_sql}"
        )

    def read(self, conn: sa.Connection, ids: Collection[str]) -> tuple[dict[str, Record], Moment]:
        found = self._database.fetch(conn, self._select, [rows.encode(list(ids))])
        now, hold = found[0][-2:]
        records = {row[0]: self.revive(row) for row in found if row[0] is not None}
        return records, Moment(now, None if hold is None else float(hold))

    def revive(self, row: Sequence[Any]) -> Record:
        try:
            return rows.from_row(row)
        except (ValueError, TypeError, AttributeError, LookupError):
            raise DamagedRecord(
                f"The record {row[0]} in {self._database.name} is damaged. Restore a backup."
            ) from None

    def write(self, conn: sa.Connection, changes: Sequence[Change]) -> set[str]:
        """Store `changes`, one for each id, and return the ids that were written.

        Each record's version is one more than the version that was read, or 1 if there was none.
        A change whose row has moved on since is left out. See `needs_transaction`.
        """
        changes = _in_order(changes)
        if not changes:
            return set()
        if self._database.is_postgres:
            return self._write_postgres(conn, changes)
        won: set[str] = set()
        for start in range(0, len(changes), _SQLITE_ROWS):
            won |= self._write_sqlite(conn, changes[start : start + _SQLITE_ROWS])
        return won

    def write_unread(
        self, conn: sa.Connection, changes: Collection[Change], now: float
    ) -> dict[str, float]:
        """As `write` on PostgreSQL, for changes with no history that were made without a read.

        Nothing is written under a hold, or if `now` was a bad guess of the database's time. Each
        id that was written comes back with that time.
        """
        values = [_encoded(_in_order(changes)), repr(now)]
        won = self._database.fetch(conn, self._upsert_unread, values, prepare=True)
        return {row[0]: row[1] for row in won}

    def needs_transaction(self, changes: Collection[Change]) -> bool:
        """Whether `write` takes more than one statement."""
        if self._database.is_postgres:
            return False
        return len(changes) > _SQLITE_ROWS or any(c.attempts or c.decisions for c in changes)

    def _write_postgres(self, conn: sa.Connection, changes: Sequence[Change]) -> set[str]:
        statement, values = self._upsert, [_encoded(changes)]
        attempts = [attempt for change in changes for attempt in change.attempts]
        decisions = [decision for change in changes for decision in change.decisions]
        if attempts or decisions:
            statement = self._upsert_with_history
            values += [rows.encode(attempts), rows.encode(decisions)]
        prepare = statement is self._upsert
        return {row[0] for row in self._database.fetch(conn, statement, values, prepare)}

    def _write_sqlite(self, conn: sa.Connection, changes: Sequence[Change]) -> set[str]:
        marks = ",".join([self._marks] * len(changes))
        statement = f"{self._insert}VALUES {marks}{self._on_conflict} RETURNING id"
        values = tuple(chain.from_iterable([rows.to_row(change.record) for change in changes]))
        won = {row[0] for row in self._database.fetch(conn, statement, values)}
        changes = [c for c in changes if (c.attempts or c.decisions) and c.record.id in won]
        for table, history in (
            (self._tables.attempts, [row for change in changes for row in change.attempts]),
            (self._tables.decisions, [row for change in changes for row in change.decisions]),
        ):
            if history:
                named = [dict(zip(table.c.keys(), row, strict=False)) for row in history]
                conn.execute(sqlite.insert(table).on_conflict_do_nothing(), named)
        return won


def _in_order(changes: Collection[Change]) -> list[Change]:
    """One order for all writers, so that none deadlocks."""
    return sorted(changes, key=attrgetter("record.id"))


def _encoded(changes: Sequence[Change]) -> str:
    return rows.encode([rows.to_row(change.record) for change in changes])
