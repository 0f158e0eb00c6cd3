"""Hands out connections to SQLite or PostgreSQL that are durable, alive and this process's own."""

import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from counterfoil.store.sql.errors import (
    DRIVER_ERRORS,
    ConnectionUnusable,
    DatabaseError,
    Fault,
    explain,
)
from counterfoil.store.sql.forks import ForkAware
from counterfoil.store.sql.urls import NEEDS_PSYCOPG, Location
from counterfoil.store.sql.watchdog import Deadlines, Watch, Watchdog, in_background

SQLITE_WAIT_SECONDS = 30.0
CHECKOUT_SECONDS = 15.0
_FORK_WAIT_SECONDS = 5.0
_TCP_LIMITS = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
# Without this, libpq takes the first host that answers, even if it is a standby.
_PRIMARY = {"target_session_attrs": "read-write"}
_REQUIRED = {"prepare_threshold": None, "client_encoding": "utf8"}
_ENCODINGS = "SELECT current_setting('server_encoding'), current_setting('client_encoding')"
# These are keys of `Connection.info`, which lives as long as the driver's connection.
_GENERATION, _SESSION, _WATCH = "counterfoil_generation", "counterfoil_session", "counterfoil_watch"
# A forked child keeps its parent's connections here, because closing one would end it for both.
_inherited: list[object] = []


class Connections(ForkAware, ABC):
    """An engine whose connections commit each statement.

    A caller that asks to `keep` its connection gets one that has stayed out of the pool since its
    last use, which saves a checkout for each group of commands.
    """

    # What psycopg is given beside the URL. It is None on SQLite, and for the user's own engine.
    driver_arguments: dict[str, Any] | None = None

    def __init__(self, engine: sa.Engine, name: str, owned: bool) -> None:
        self.engine, self.owned = engine, owned
        self._name = name
        self._kept: deque[sa.Connection] = deque()
        super().__init__()

    @abstractmethod
    def use(self, deadlines: Deadlines, keep: bool) -> AbstractContextManager[sa.Connection]:
        """A connection for one block. The driver's errors leave it as `DatabaseError`s."""

    @abstractmethod
    def fetch(
        self, conn: sa.Connection, statement: str, parameters: Sequence[Any], prepare: bool
    ) -> Sequence[Sequence[Any]]: ...

    def dispose(self) -> None:
        """Close the idle connections, unless the engine is the user's."""
        while conn := self._take_kept():
            self._release(conn, keep=False)
        if self.owned:
            self.engine.dispose()

    def _take_kept(self) -> sa.Connection | None:
        try:
            return self._kept.pop()
        except IndexError:
            return None

    def _release(self, conn: sa.Connection, keep: bool) -> None:
        if keep and self.owned:  # The user's pool may be small.
            self._kept.append(conn)
        else:
            with suppress(*DRIVER_ERRORS):
                conn.close()

    def _connect(self) -> sa.Connection:
        try:
            return self.engine.connect()
        except Exception as error:  # The user's engine runs the user's hooks.
            raise explain(self._name, error, connected=False) from None


class SqliteConnections(Connections):
    """Connections to a SQLite file, all of which are closed before a fork.

    SQLite tracks its file locks for each process, and a child inherits that bookkeeping without
    the locks. Another process could then delete the write-ahead log that the child writes to.
    """

    def __init__(self, location: Location) -> None:
        engine = sa.create_engine(
            location.url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            connect_args={
                "timeout": SQLITE_WAIT_SECONDS,
                "check_same_thread": False,
                "cached_statements": 16,  # Each size of group is a large statement of its own.
            },
        )
        sa.event.listen(engine, "connect", make_durable)
        self._changed = threading.Condition()
        self._in_use = 0
        self._forking = False
        self._forked_in_use = False
        super().__init__(engine, location.name, owned=True)

    @contextmanager
    def use(self, deadlines: Deadlines, keep: bool) -> Iterator[sa.Connection]:
        if self._forked_in_use:
            raise DatabaseError(
                f"The store {self._name} cannot be used: this process was forked in the middle of "
                "a SQLite transaction, which could damage the file. Restart the process."
            )
        with self._changed:
            while self._forking:
                self._changed.wait()
            self._in_use += 1
        conn = None
        try:
            conn = (keep and self._take_kept()) or self._connect()
            yield conn
        except DRIVER_ERRORS as error:
            keep = False
            raise explain(self._name, error) from None
        finally:
            if conn is not None:
                self._release(conn, keep)
            with self._changed:
                self._in_use -= 1
                if self._forking:
                    self._changed.notify_all()

    def fetch(
        self, conn: sa.Connection, statement: str, parameters: Sequence[Any], prepare: bool
    ) -> Sequence[Sequence[Any]]:
        driver: Any = conn.connection.dbapi_connection
        return list(driver.execute(statement, parameters))

    def before_fork(self) -> None:
        with self._changed:
            self._forking = True
            self._changed.wait_for(lambda: not self._in_use, _FORK_WAIT_SECONDS)
            if not self._in_use and not self._forked_in_use:
                self.dispose()

    def after_fork_in_parent(self) -> None:
        with self._changed:
            self._forking = False
            self._changed.notify_all()

    def after_fork_in_child(self) -> None:
        self._changed, self._forking = threading.Condition(), False
        if self._in_use or self._kept:
            self._forked_in_use = True
            _inherited.append((self.engine.pool, self._kept))
            self._kept = deque()
            self.engine.dispose(close=False)


class PostgresConnections(Connections):
    """Connections to PostgreSQL, on which every statement has a deadline."""

    def __init__(self, location: Location, engine: sa.Engine | None) -> None:
        owned = engine is None
        self._connect_seconds = 0.0
        if engine is None:
            given = {**location.url.query, **location.arguments}
            hosts = f"{location.url.host}{given.get('host')}".count(",") + 1
            defaults = _TCP_LIMITS | (_PRIMARY if hosts > 1 else {})
            missing = {k: v for k, v in defaults.items() if k not in given}
            self.driver_arguments = {**missing, **location.arguments, **_REQUIRED}
            engine = _postgres_engine(location, self.driver_arguments)
            with suppress(ValueError):  # The driver will refuse a timeout that is not a number.
                self._connect_seconds = hosts * float(str((defaults | given)["connect_timeout"]))
        else:
            engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        sa.event.listen(engine, "before_cursor_execute", _begin_statement)
        sa.event.listen(engine, "after_cursor_execute", _end_statement)
        self._watchdog = Watchdog(engine)
        # When one connection fails, this goes up, and all that are as old are replaced too.
        self._generation = 0
        self._encoding_checked = False
        super().__init__(engine, location.name, owned)

    @contextmanager
    def use(self, deadlines: Deadlines, keep: bool) -> Iterator[sa.Connection]:
        conn = (keep and self._take_kept()) or self._checkout()
        while not self._is_usable(conn):
            conn.invalidate()
            self._release(conn, keep=False)
            conn = self._checkout()
        info, generation = conn.info, self._generation
        watch = info[_WATCH] = Watch(conn.connection.dbapi_connection, deadlines)
        try:
            with self._watchdog.watching(watch):
                self._check_encoding(conn)
                yield conn
        except DRIVER_ERRORS as error:
            keep, failure = False, explain(self._name, error)
            if watch.cut_because:
                message = f"The store {self._name} cannot be used: {watch.cut_because}."
                advice = "Check the server, and any proxy or pooler on the way to it."
                failure = ConnectionUnusable(f"{message} {advice}", Fault.TIMEOUT)
            if isinstance(failure, ConnectionUnusable):
                self._generation = max(self._generation, generation + 1)
                conn.invalidate()
            raise failure from None
        finally:
            info.pop(_WATCH, None)
            self._release(conn, keep and not conn.invalidated)

    def fetch(
        self, conn: sa.Connection, statement: str, parameters: Sequence[Any], prepare: bool
    ) -> Sequence[Sequence[Any]]:
        if not self.owned:  # The hooks of the user's engine see every statement.
            return conn.exec_driver_sql(statement, tuple(parameters)).all()
        info = conn.info
        watch = info[_WATCH]
        watch.begin(statement, sum(map(len, parameters)))
        try:
            if _SESSION not in info:
                from counterfoil.store.sql.libpq import (
                    Session,  # psycopg is an optional dependency.
                )

                info[_SESSION] = Session(watch.driver)
            return list(info[_SESSION].fetch(statement, parameters, prepare))
        except self.engine.dialect.loaded_dbapi.Error as error:
            lost = watch.driver.closed
            raise sa.exc.DBAPIError(None, None, error, connection_invalidated=lost) from None
        finally:
            watch.end()

    def after_fork_in_child(self) -> None:
        _inherited.append((self.engine.pool, self._kept))
        self._kept = deque()
        self.engine.dispose(close=False)

    def _checkout(self) -> sa.Connection:
        pool = self.engine.pool
        if self.owned and isinstance(pool, sa.QueuePool) and pool.checkedin():
            return self._connect()
        # The watchdog cannot see a first connection's queries, or the ping of the user's pool.
        connecting, seconds = in_background(self._connect), CHECKOUT_SECONDS + self._connect_seconds
        try:
            return connecting.result(seconds)
        except TimeoutError:
            connecting.add_done_callback(_return_to_pool)
            raise ConnectionUnusable(
                f"The store {self._name} cannot be used: no connection was ready in "
                f"{seconds:.0f} seconds. Check the server and the pool.",
                Fault.TIMEOUT,
            ) from None

    def _is_usable(self, conn: sa.Connection) -> bool:
        """Whether the connection is as new as the last failure, and has not been closed."""
        if conn.info.setdefault(_GENERATION, self._generation) < self._generation:
            return False
        if pgconn := getattr(conn.connection.dbapi_connection, "pgconn", None):
            try:
                # Neither call blocks. One reads the server's last error, and one the end of file.
                pgconn.consume_input()
                pgconn.consume_input()
            except self.engine.dialect.loaded_dbapi.Error:
                return False
        return True

    def _check_encoding(self, conn: sa.Connection) -> None:
        """An output with a character that the database lacks could never be saved."""
        if self._encoding_checked:
            return
        server, client = conn.exec_driver_sql(_ENCODINGS).one()
        if server not in ("UTF8", "SQL_ASCII"):
            fix = f"its encoding is {server}. Use a database created with ENCODING 'UTF8'"
        elif client != "UTF8":
            fix = f"its engine speaks {client}. Give the engine client_encoding='utf8'"
        else:
            self._encoding_checked = True
            return
        raise DatabaseError(f"The store {self._name} cannot be used: {fix}.")


def _postgres_engine(location: Location, arguments: dict[str, Any]) -> sa.Engine:
    try:
        return sa.create_engine(
            location.url, isolation_level="AUTOCOMMIT", hide_parameters=True, connect_args=arguments
        )
    except ImportError:
        raise ValueError(NEEDS_PSYCOPG) from None


def _return_to_pool(late: Future[sa.Connection]) -> None:
    if not late.exception():
        late.result().close()


def _begin_statement(conn: sa.Connection, _cursor: Any, statement: str, *_: Any) -> None:
    if watch := conn.info.get(_WATCH):
        watch.begin(statement)


def _end_statement(conn: sa.Connection, *_: Any) -> None:
    if watch := conn.info.get(_WATCH):
        watch.end()


def make_durable(connection: sqlite3.Connection, _record: object) -> None:
    give_up = time.monotonic() + SQLITE_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:
            # The switch to WAL ignores the busy timeout when several processes make it at once.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous=FULL")
    # Random index pages are written again and again, so a longer log means less to copy from it.
    connection.execute("PRAGMA wal_autocheckpoint=4000")
    connection.execute("PRAGMA fullfsync=ON")  # Without it, macOS does not flush the drive.
    connection.execute("PRAGMA secure_delete=ON")  # FAST would leave erased text in freed pages.
