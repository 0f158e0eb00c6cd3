"""The delay tables of one store, and the set-based statements that both databases share."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from counterfoil.delay.model.ids import id_range
from counterfoil.delay.model.message import MessageState, Stored
from counterfoil.store.delay_schema import DelayTables
from counterfoil.store.sql import SqlStore

# A process that freezes in a transaction loses its locks after this long, so that it cannot
# block the log or the shard's next owner.
_FROZEN = "set_config('idle_in_transaction_session_timeout', '10s', true)"
_ROWS = 1000  # keeps a statement under SQLite's 32,766 parameters
_BYTES = 16 * 1024 * 1024


class DelaySql(DelayTables):
    def __init__(self, store: SqlStore) -> None:
        super().__init__(store.names)
        self.store = store
        self.database = store.database
        self.now = store.database.now
        self.stored_columns = [self.messages.c[name] for name in Stored._fields]
        self._dialect = store.database.engine.dialect

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self.database.write() as conn:
            if self.database.is_postgres:
                conn.exec_driver_sql(f"SELECT {_FROZEN}").all()
            yield conn

    def upsert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        return postgresql.insert(table) if self.database.is_postgres else sqlite.insert(table)

    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> Any:
        """`column IN values`, as one parameter however many values there are."""
        text = sa.literal(json.dumps(list(values)), sa.Text)
        if not self.database.is_postgres:
            return column.in_(sa.select(sa.column("value")).select_from(sa.func.json_each(text)))
        each: Any = sa.func.json_array_elements_text(sa.cast(text, postgresql.JSON))
        if isinstance(column.type, sa.Integer):
            each = sa.cast(each, sa.BigInteger)
        return column == sa.any_(sa.func.array(sa.select(each).scalar_subquery()))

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

    def read_messages(self, conn: sa.Connection, ids: Collection[str]) -> dict[str, Stored]:
        query = sa.select(*self.stored_columns).where(self.among(self.messages.c.message_id, ids))
        return {row[0]: to_stored(row) for row in conn.execute(query).all()}


def to_stored(row: Sequence[Any]) -> Stored:
    return Stored._make((*row[:4], MessageState(row[4]), *row[5 : len(Stored._fields)]))
