"""Queries and transactions that behave alike on SQLite and PostgreSQL."""

import asyncio
import contextvars
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from counterfoil.store.sql import watchdog
from counterfoil.store.sql.connections import Connections, PostgresConnections, SqliteConnections
from counterfoil.store.sql.errors import (
    DRIVER_ERRORS,
    ConnectionUnusable,
    DatabaseError,
    FaultLog,
    RowLocked,
)
from counterfoil.store.sql.forks import ForkAware
from counterfoil.store.sql.urls import locate

T = TypeVar("T")

# A claim, a cancel or an answer that a crash can forget may double a write. A transaction that
# evaluates this commits synchronously, whatever a role's or a server's setting says.
DURABLY = (
    "(SELECT CASE current_setting('synchronous_commit') WHEN 'off' "
    "THEN set_config('synchronous_commit', 'on', true) ELSE '' END)"
)
# A brief transaction soon gives up on a lock, and loses its own locks if its process freezes.
_BRIEFLY = (
    "set_config('lock_timeout', '2s', true), "
    "set_config('idle_in_transaction_session_timeout', '10s', true)"
)


class Database(ForkAware):
    """The database of a store. Its methods block, apart from the coroutines.

    Each failure is raised as a `StoreError`, and is counted and logged in `faults`.
    """

    def __init__(self, target: str | sa.URL | sa.Engine) -> None:
        if not isinstance(target, str | sa.URL | sa.Engine):
            raise TypeError(
                f"A store cannot be made from {type(target).__name__}. Pass a URL, a synchronous "
                "SQLAlchemy Engine or an EffectStore."
            )
        location = locate(target.url if isinstance(target, sa.Engine) else target)
        self.name = location.name
        self.is_postgres = location.url.get_backend_name() == "postgresql"
        self.faults = FaultLog()
        self._connections: Connections
        if self.is_postgres:
            engine = target if isinstance(target, sa.Engine) else None
            self._connections = PostgresConnections(location, engine)
            self.now_sql = "CAST(EXTRACT(EPOCH FROM statement_timestamp()) AS double precision)"
        else:
            # The hooks and pragmas of the user's engine could undo durability, so it is not used.
            self._connections = SqliteConnections(location)
            self.now_sql = "((julianday('now') - 2440587.5) * 86400.0)"
        self.engine = self._connections.engine
        self.driver_arguments = self._connections.driver_arguments
        self._new_readers()
        super().__init__()

    def _new_readers(self) -> None:
        """The threads of the pool that this replaces end once they are idle."""
        self._readers = ThreadPoolExecutor(thread_name_prefix="counterfoil-read")

    def after_fork_in_child(self) -> None:
        self._new_readers()

    @property
    def now(self) -> sa.ColumnElement[float]:
        """The database's clock, in epoch seconds."""
        return sa.literal_column(self.now_sql, sa.Double)

    @contextmanager
    def read(self, *, admin: bool = False, keep: bool = False) -> Iterator[sa.Connection]:
        """A connection that commits each statement.

        `admin` allows for the long statements of a migration, an export or an import. `keep` is
        for the commit threads, which use a connection again at once and have short deadlines.
        """
        deadlines = watchdog.ADMIN if admin else watchdog.COMMAND if keep else watchdog.QUERY
        try:
            with self._connections.use(deadlines, keep) as conn:
                yield conn
        except DatabaseError as error:
            if not isinstance(
                error, RowLocked
            ):  # A lock counts only once it has outlasted retries.
                self.faults.add(error.fault, error.message)
            raise

    @contextmanager
    def write(self, *, admin: bool = False, brief: bool = False) -> Iterator[sa.Connection]:
        """A connection in a transaction, which is durable once the block has ended.

        A `brief` one raises `RowLocked` after two seconds of waiting for a lock. The server ends
        it if it stays idle for ten, so that a frozen process blocks nobody.
        """
        with self.read(admin=admin) as conn, self.transaction(conn, brief):
            yield conn

    @contextmanager
    def transaction(self, conn: sa.Connection, brief: bool = False) -> Iterator[None]:
        try:
            for statement in self._begin(brief):
                conn.exec_driver_sql(statement)
            yield
            conn.exec_driver_sql("COMMIT")
        except BaseException:
            # This fails if the connection is lost, or if SQLite has rolled back by itself.
            with suppress(*DRIVER_ERRORS):
                conn.exec_driver_sql("ROLLBACK")
            raise

    def fetch(
        self, conn: sa.Connection, statement: str, parameters: Sequence[Any], prepare: bool = False
    ) -> Sequence[Sequence[Any]]:
        """Run a statement that every command pays for, with the least overhead.

        Use `prepare` only if the statement's best plan does not change as a table grows.
        """
        return self._connections.fetch(conn, statement, parameters, prepare)

    def query(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work`, and once more if its connection fails. It must be safe to repeat."""
        with suppress(ConnectionUnusable), self.read() as conn:
            return work(conn)
        with self.read() as conn:
            return work(conn)

    async def ask(self, work: Callable[[sa.Connection], T]) -> T:
        """As `query`, off the event loop."""
        # A database that hangs would fill the loop's default pool, which the user's DNS needs.
        loop, run = asyncio.get_running_loop(), contextvars.copy_context().run
        return await loop.run_in_executor(self._readers, lambda: run(self.query, work))

    async def rows(self, statement: sa.Executable) -> list[Any]:
        """The rows of a statement that is safe to repeat."""
        return await self.ask(lambda conn: list(conn.execute(statement).all()))

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that can take an ON CONFLICT clause."""
        return postgresql.insert(table) if self.is_postgres else sqlite.insert(table)

    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> Any:
        """The condition `column IN values`, with one parameter however many values there are."""
        text = sa.literal(json.dumps(list(values)), sa.Text)
        if not self.is_postgres:
            return column.in_(sa.select(sa.column("value")).select_from(sa.func.json_each(text)))
        each: Any = sa.func.json_array_elements_text(sa.cast(text, postgresql.JSON))
        if isinstance(column.type, sa.Integer):
            each = sa.cast(each, sa.BigInteger)
        return column == sa.any_(sa.func.array(sa.select(each).scalar_subquery()))

    def locked(self, conn: sa.Connection, key: sa.Column[str], ids: Collection[str]) -> set[str]:
        """Which of these existing rows another connection has locked. This locks the others."""
        if not (ids and self.is_postgres):  # SQLite locks the whole file, and never one row.
            return set()
        free = sa.select(key).where(self.among(key, ids)).with_for_update(skip_locked=True)
        return set(ids).difference(conn.scalars(free))

    def dispose(self) -> None:
        """Close the idle connections, unless the engine is the user's."""
        self._connections.dispose()
        self._new_readers()

    def _begin(self, brief: bool) -> Sequence[str]:
        if not self.is_postgres:
            return ["BEGIN IMMEDIATE"]  # SQLite does not wait for a lock that is asked for later.
        settings = f"{DURABLY}, {_BRIEFLY}" if brief else DURABLY
        statements = ["BEGIN ISOLATION LEVEL READ COMMITTED", f"SELECT {settings}"]
        # The user's driver may prepare all that it sends, which allows one statement at a time.
        return ["; ".join(statements)] if self._connections.owned else statements
