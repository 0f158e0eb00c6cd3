"""Connections for transactional commands, which never take those that the store needs itself."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from counterfoil.store.sql.command_transaction import (
    CommandTransaction,
    ThroughSqlalchemy,
    lock_key,
)
from counterfoil.store.sql.connections import SQLITE_WAIT_SECONDS, make_durable
from counterfoil.store.sql.records import Records
from counterfoil.store.sql.store import SqlStore

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

# An engine has at most this many transactions of commands open on PostgreSQL. The rest wait.
POSTGRES_CONNECTIONS = 10


@dataclass
class Lent:
    """A connection that one call has to itself.

    Attributes:
        connection: What the command is given: a `Connection` or an `AsyncConnection`.
        run: Runs a method of `transaction`, without blocking the event loop.
        still_in_use: Is set if the command's thread has been left running.
    """

    connection: Any
    transaction: CommandTransaction
    run: Callable[..., Awaitable[Any]]
    still_in_use: bool = False


def unsupported(store: object, is_async: bool) -> str | None:
    """Why `store` cannot lend a command a transaction. It completes "The command ..."."""
    if not isinstance(store, SqlStore):
        return "is transactional, which needs the SQL store: give the store as a URL"
    if not is_async:
        return None
    if store.database.is_postgres and store.database.driver_arguments is None:
        return (
            "is transactional and async, so it cannot use a synchronous Engine's connections: give "
            "the store as a URL, or declare the command with plain `def`"
        )
    if not _has_async_driver(store.database.is_postgres):
        return "is transactional and async: install Counterfoil with its `asyncio` extra"
    return None


@cache
def _has_async_driver(is_postgres: bool) -> bool:
    return bool(find_spec("greenlet") and (is_postgres or find_spec("aiosqlite")))


class CommandPool:
    """Lends connections to the database of `store`, on one event loop."""

    def __init__(self, store: SqlStore) -> None:
        self._database = store.database
        self._records = Records(ThroughSqlalchemy(store.database), store.names)
        self._free = asyncio.Semaphore(POSTGRES_CONNECTIONS if store.database.is_postgres else 1)
        self._to_dispose = AsyncExitStack()

    async def close(self) -> None:
        await self._to_dispose.aclose()

    async def has_transaction(self, token: str) -> bool:
        """Whether the claim `token` is seen to have an open transaction, in any process.

        On SQLite none is seen. There, whoever tries to end its claim waits for the transaction.
        """
        if not self._database.is_postgres:
            return False
        ask = sa.text(f"SELECT pg_try_advisory_xact_lock({lock_key(token)})")
        [[was_free]] = await self._database.rows(ask)
        return not was_free

    @asynccontextmanager
    async def lend(self, is_async: bool) -> AsyncIterator[Lent]:
        """A connection, on which whatever has not been committed by the end is rolled back."""
        async with self._free, self._lend_async() if is_async else self._lend_sync() as lent:
            yield lent

    @asynccontextmanager
    async def _lend_sync(self) -> AsyncIterator[Lent]:
        # With one thread, closing waits for a step that a cancellation has left running.
        thread = ThreadPoolExecutor(1, thread_name_prefix="counterfoil-transaction")
        engine, stack = self._sync_engine, ExitStack()

        def run(step: Callable[..., Any], *args: Any) -> Awaitable[Any]:
            return asyncio.wrap_future(thread.submit(step, *args))

        def connect() -> Lent:
            self._delay_forks(stack)
            conn = engine.connect()
            lent = Lent(conn, CommandTransaction(self._records, conn), run)
            # A connection that a thread still uses is rolled back when that thread drops it.
            stack.callback(lambda: None if lent.still_in_use else lent.transaction.close())
            return lent

        try:
            yield await run(connect)
        finally:
            closing = run(stack.close)
            thread.shutdown(wait=False)
            await asyncio.shield(closing)

    @asynccontextmanager
    async def _lend_async(self) -> AsyncIterator[Lent]:
        with ExitStack() as stack:
            self._delay_forks(stack)
            conn = await self._async_engine.connect()

            def run(step: Callable[..., Any], *args: Any) -> Awaitable[Any]:
                return conn.run_sync(lambda _: step(*args))

            assert conn.sync_connection is not None
            transaction = CommandTransaction(self._records, conn.sync_connection)
            try:
                yield Lent(conn, transaction, run)
            finally:
                await asyncio.shield(run(transaction.close))

    def _delay_forks(self, stack: ExitStack) -> None:
        """A fork waits for the store's SQLite connections that are in use, so keep one in use."""
        if not self._database.is_postgres:
            stack.enter_context(self._database.read())

    @cached_property
    def _sync_engine(self) -> sa.Engine:
        database = self._database
        if database.is_postgres and database.driver_arguments is None:
            return database.engine  # This is the user's own, with their hooks and their pool.
        engine = sa.create_engine(database.engine.url, **self._options())
        self._to_dispose.callback(engine.dispose)
        return self._durable(engine)

    @cached_property
    def _async_engine(self) -> "AsyncEngine":
        from sqlalchemy.ext.asyncio import create_async_engine  # It needs an optional package.

        url = self._database.engine.url
        if not self._database.is_postgres:
            url = url.set(drivername="sqlite+aiosqlite")
        engine = create_async_engine(url, **self._options())
        self._to_dispose.push_async_callback(engine.dispose)
        self._durable(engine.sync_engine)
        return engine

    def _options(self) -> dict[str, Any]:
        if self._database.is_postgres:
            return {
                "hide_parameters": True,
                "connect_args": self._database.driver_arguments,
                "pool_size": POSTGRES_CONNECTIONS,
                "pool_pre_ping": True,
            }
        return {
            "hide_parameters": True,
            "connect_args": {
                "timeout": SQLITE_WAIT_SECONDS,
                "check_same_thread": False,
                "cached_statements": 0,  # SQLite does not authorize a cached statement again.
            },
            # The driver must begin no transaction of its own, and no fork may inherit a connection.
            "isolation_level": "AUTOCOMMIT",
            "poolclass": sa.NullPool,
        }

    def _durable(self, engine: sa.Engine) -> sa.Engine:
        if not self._database.is_postgres:
            sa.event.listen(engine, "connect", make_durable)
        return engine
