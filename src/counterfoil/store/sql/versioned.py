"""Reads and writes many rows of a table at once, each write conditional on the version read.

Each direction is one statement, whatever the number of rows. On PostgreSQL no lock then outlives a
round trip, so a frozen worker blocks nobody. On SQLite the commit thread does not queue for the
interpreter's lock once for each row.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import sqlalchemy as sa

from counterfoil.core.errors import DamagedRecord
from counterfoil.core.record import Moment
from counterfoil.store.rows import DECODE_ERRORS, encode
from counterfoil.store.sql.database import DURABLY, Database
from counterfoil.store.sql.errors import Fault, RowLocked, locked
from counterfoil.store.sql.schema import HOLD, Names, Tables

Row = TypeVar("Row")
RowChange = TypeVar("RowChange")

# A write gives up on a lock after this long, so that the rest of its group can go on without it.
LOCK_WAIT = "250ms"
NO_LOCK_WAIT = "1ms"
# Writers hold locks for a moment all the time, so only a lock that lasts this long is logged.
LOG_LOCK_SECONDS = 1.0
_PAGE = 500
_SQLITE_ROWS = 1000  # This keeps a statement under SQLite's 32,766 parameters.


def with_settings(lock_wait: str) -> str:
    """A true condition, which makes its statement durable and limits its wait for locks."""
    # A setting made inside the statement also works behind a pooler, and costs no round trip.
    return f"{DURABLY} || (SELECT set_config('lock_timeout', '{lock_wait}', true)) IS NOT NULL"


class Snapshot(NamedTuple, Generic[Row]):
    """The rows that one statement read, by id, and the database's clock at the time."""

    rows: dict[str, Row]
    at: Moment
    damaged: dict[str, DamagedRecord]


class VersionedTable(ABC, Generic[Row, RowChange]):
    """A table whose first column is the text key `id`, and which has an integer `version`.

    A subclass says how to convert its rows. `Row` is what a rule is given, and `RowChange` is what
    it returns. They are the same type unless a change carries more, as a record's carries history.
    """

    noun: ClassVar[str] = "row"
    # Whether a write brings back a row that was deleted after it was read, or else loses.
    restores_deleted: ClassVar[bool] = False

    def __init__(self, database: Database, names: Names, table: sa.Table) -> None:
        self.database, self.table = database, table
        name, columns = self._name(table), table.c.keys()
        wanted = (
            "= ANY(ARRAY(SELECT json_array_elements_text(CAST(%s AS json))))"
            if database.is_postgres
            else "IN (SELECT value FROM json_each(?))"
        )
        settings = self._name(Tables(names).settings)
        self._hold = f"(SELECT value FROM {settings} WHERE name = '{HOLD}')"
        self._select = (
            f"SELECT {', '.join('r.' + c for c in columns)}, {database.now_sql}, {self._hold} "
            f"FROM (SELECT 1) AS one LEFT JOIN {name} AS r ON r.id {wanted}"
        )
        self._insert = f"INSERT INTO {name} AS r ({', '.join(columns)})"
        assignments = ", ".join(f"{c} = excluded.{c}" for c in columns[1:])
        self._on_conflict = (
            f"ON CONFLICT (id) DO UPDATE SET {assignments} WHERE r.version = excluded.version - 1"
        )
        version = columns.index("version")
        if self.restores_deleted:
            self._not_deleted = "TRUE"
        elif database.is_postgres:
            there = f"SELECT 1 FROM {name} WHERE id = e->>0 FOR NO KEY UPDATE"
            self._not_deleted = f"(e->>{version} = '1' OR EXISTS ({there}))"
        else:
            there = f"SELECT 1 FROM {name} WHERE id = column1"
            self._not_deleted = f"(column{version + 1} = 1 OR EXISTS ({there}))"
        self._values = self._from_json(list(table.columns))

    @abstractmethod
    def from_row(self, row: Sequence[Any]) -> Row:
        """Convert the values of the table's columns, in order. More values may follow them."""

    @abstractmethod
    def to_row(self, change: RowChange) -> Sequence[Any]:
        """The values of the table's columns, in order."""

    @abstractmethod
    def stage(
        self, change: RowChange, stored: Row | None, earlier: RowChange | None
    ) -> tuple[Row, RowChange]:
        """The row as it will be stored, and the change to write for it.

        Its version must be one more than that of `stored`, or 1. `earlier` is a change to the same
        row that has not been written yet, and that this one replaces.
        """

    def lock_error(self, id: str) -> RowLocked:
        return locked(f"The {self.noun} {id} in {self.database.name}")

    def damage_error(self, id: str) -> DamagedRecord:
        """Log and count a damaged row, and return the error for whoever asked for it."""
        message = (
            f"The {self.noun} {id} in {self.database.name} is damaged. Restore a backup, and run "
            "`counterfoil hold set` before any worker uses it."
        )
        self.database.faults.add(Fault.DAMAGED, message)
        return DamagedRecord(message)

    def decode(self, row: Sequence[Any]) -> Row:
        """As `from_row`, but a row that cannot be read is logged and raises `DamagedRecord`."""
        try:
            return self.from_row(row)
        except DECODE_ERRORS:
            raise self.damage_error(row[0]) from None

    def pages(
        self, conn: sa.Connection, where: Sequence[Any], order: Sequence[str], first: int
    ) -> Iterator[list[Row]]:
        """The rows that meet `where`, leaving out damaged ones. `order` must end with "id".

        The first page reads `first` rows, and a later one is read only if it is asked for.
        """
        key = [self.table.c[name] for name in order]
        everything = sa.select(self.table).where(*where).order_by(*key)
        query, size = everything, first
        while found := conn.execute(query.limit(size)).all():
            page = []
            for row in found:
                with suppress(DamagedRecord):
                    page.append(self.decode(row))
            yield page
            if len(found) < size:
                return
            last = [sa.literal(getattr(found[-1], name)) for name in order]
            query, size = everything.where(sa.tuple_(*key) > sa.tuple_(*last)), max(first, _PAGE)

    async def find(self, where: Sequence[Any], after: str | None, limit: int) -> list[Row]:
        """Up to `limit` undamaged rows that meet `where` and follow the id `after`, in order."""
        where = where if after is None else [*where, self.table.c.id > after]

        def collect(conn: sa.Connection) -> list[Row]:
            return list(islice(chain.from_iterable(self.pages(conn, where, ["id"], limit)), limit))

        return await self.database.ask(collect)

    def read_rows(self, conn: sa.Connection, ids: Collection[str]) -> Snapshot[Row]:
        found = self.database.fetch(conn, self._select, [encode(list(ids))])
        now, hold = found[0][-2:]
        rows, damaged = {}, {}
        for row in found:
            try:
                if row[0] is not None:
                    rows[row[0]] = self.decode(row)
            except DamagedRecord as error:
                damaged[row[0]] = error
        return Snapshot(rows, Moment(now, None if hold is None else float(hold)), damaged)

    def write_rows(
        self, conn: sa.Connection, changes: Mapping[str, RowChange], lock_wait: str = LOCK_WAIT
    ) -> set[str]:
        """Store staged `changes`, and return the ids whose rows had not changed since the read."""
        if self.database.is_postgres:
            statement = f"{self._upsert(lock_wait)} RETURNING id"
            # The plan of the test for deleted rows depends on the size of the table.
            prepare = self.restores_deleted
            won = self.database.fetch(conn, statement, [self._encoded(changes)], prepare)
            return {row[0] for row in won}
        rows, written = [self.to_row(change) for change in changes.values()], set[str]()
        for start in range(0, len(rows), _SQLITE_ROWS):
            part = rows[start : start + _SQLITE_ROWS]
            values = "VALUES " + ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
            if not self.restores_deleted:
                values = f"SELECT * FROM ({values}) WHERE {self._not_deleted}"
            statement = f"{self._insert} {values} {self._on_conflict} RETURNING id"
            won = self.database.fetch(conn, statement, tuple(chain.from_iterable(part)))
            written.update(row[0] for row in won)
        return written

    def needs_transaction(self, changes: Collection[RowChange]) -> bool:
        """Whether `write_rows` takes more than one statement for `changes`."""
        return not self.database.is_postgres and len(changes) > _SQLITE_ROWS

    def _upsert(self, lock_wait: str, condition: str = "TRUE") -> str:
        """PostgreSQL's conditional write of the rows in one JSON parameter."""
        return (
            f"{self._insert} {self._values} WHERE {with_settings(lock_wait)} "
            f"AND {self._not_deleted} AND {condition} {self._on_conflict}"
        )

    def _encoded(self, changes: Mapping[str, RowChange]) -> str:
        # These statements all lock rows in the same order, so that they never deadlock.
        return encode([self.to_row(changes[id]) for id in sorted(changes)])

    def _from_json(self, columns: Sequence[sa.Column[Any]]) -> str:
        """PostgreSQL's query for the rows in a JSON parameter, each of which it calls `e`."""
        values = ", ".join(self._typed(f"e->>{at}", column) for at, column in enumerate(columns))
        return f"SELECT {values} FROM jsonb_array_elements(CAST(%s AS jsonb)) AS e"

    def _typed(self, text: str, column: sa.Column[Any]) -> str:
        """The SQL expression `text`, as a value of the column's type."""
        if isinstance(column.type, sa.Text):
            return text
        return f"CAST({text} AS {column.type.compile(self.database.engine.dialect)})"

    def _name(self, table: sa.Table) -> str:
        return self.database.engine.dialect.identifier_preparer.format_table(table)
