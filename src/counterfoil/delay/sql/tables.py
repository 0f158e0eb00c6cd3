"""The delay tables of one store, and the set-based statements that both databases share."""

import json
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any

import sqlalchemy as sa

from counterfoil.core.errors import StoreError
from counterfoil.delay.model.ids import id_range
from counterfoil.delay.model.message import MessageRow, MessageState
from counterfoil.store.sql.delay_schema import DelayTables
from counterfoil.store.sql.store import SqlStore

_ROWS = 1000  # This keeps a statement under SQLite's 32,766 parameters.
_BYTES = 16 * 1024 * 1024


class DelaySql(DelayTables):
    def __init__(self, store: SqlStore) -> None:
        super().__init__(store.names)
        self.store = store
        self.database = store.database
        self.now = store.database.now
        self.stored_columns = [self.messages.c[name] for name in MessageRow._fields]
        self._dialect = store.database.engine.dialect

    def write(self) -> AbstractContextManager[sa.Connection]:
        """Open a transaction with lock and idle timeouts, so a frozen process blocks no shard."""
        return self.database.write(brief=True)

    def unlocked_messages(self, *where: Any) -> Any:
        """The condition that a message matches `where`, and no other connection has locked it."""
        ids = self.messages.c.message_id
        free = sa.select(ids).where(*where).correlate(None).with_for_update(skip_locked=True)
        return ids.in_(free)

    def next_queued_at(self, after: Any) -> Any:
        """When the command past `after` was queued, for the shard of the enclosing query."""
        log = self.log.c
        next_entry = (log.shard == self.shards.c.shard, log.position == after + 1)
        return sa.select(log.queued_at).where(*next_entry).scalar_subquery()

    def next_wake_at(self, shard: Any, route: Any) -> Any:
        """When a route's next message is due. It is one index probe, whatever the backlog."""
        c = self.messages.c
        waiting = (c.shard == shard, c.route == route, c.wake_at.is_not(None))
        return sa.select(c.wake_at).where(*waiting).order_by(c.wake_at).limit(1).scalar_subquery()

    def on_queue(self, column: sa.ColumnElement[str], task_queue: str) -> Any:
        low, high = id_range(task_queue)
        return (column > low) & (column < high)

    def insert_rows(
        self, conn: sa.Connection, table: sa.Table, rows: Sequence[Sequence[Any]], tail: str = ""
    ) -> None:
        """Insert whole rows, many to a statement. In `tail`, the existing row is `old`."""
        name = self._dialect.identifier_preparer.format_table(table)
        head = f"INSERT INTO {name} AS old ({', '.join(table.c.keys())})"
        for start in range(0, len(rows), _ROWS):
            part = rows[start : start + _ROWS]
            if self.database.is_postgres:
                self._insert_json(conn, table, head, part, tail)
            else:
                marks = ",".join([f"({','.join('?' * len(table.c))})"] * len(part))
                values = tuple(chain.from_iterable(part))
                conn.exec_driver_sql(f"{head} VALUES {marks} {tail}", values)

    def _insert_json(
        self,
        conn: sa.Connection,
        table: sa.Table,
        head: str,
        rows: Sequence[Sequence[Any]],
        tail: str,
    ) -> None:
        text = json.dumps(rows, separators=(",", ":"), check_circular=False)
        if len(text) > _BYTES and len(rows) > 1:
            self._insert_json(conn, table, head, rows[: len(rows) // 2], tail)
            self._insert_json(conn, table, head, rows[len(rows) // 2 :], tail)
            return
        values = ", ".join(
            f"e->>{i}"
            if isinstance(column.type, sa.Text)
            else f"CAST(e->>{i} AS {column.type.compile(self._dialect)})"
            for i, column in enumerate(table.c)
        )
        source = "jsonb_array_elements(CAST(:rows AS jsonb)) AS e"
        conn.execute(sa.text(f"{head} SELECT {values} FROM {source} {tail}"), {"rows": text})

    def read_messages(
        self, conn: sa.Connection, ids: Collection[str]
    ) -> tuple[dict[str, MessageRow], dict[str, StoreError]]:
        """The messages that can be read, and an error for each one that is damaged."""
        query = sa.select(*self.stored_columns).where(
            self.database.among(self.messages.c.message_id, ids)
        )
        found: dict[str, MessageRow] = {}
        damaged: dict[str, StoreError] = {}
        for row in conn.execute(query).all():
            try:
                found[row[0]] = to_message_row(row)
            except ValueError:
                damaged[row[0]] = StoreError(f"The message {row[0]} is damaged. Restore its row.")
        return found, damaged


def to_message_row(row: Sequence[Any]) -> MessageRow:
    return MessageRow._make((*row[:4], MessageState(row[4]), *row[5 : len(MessageRow._fields)]))
