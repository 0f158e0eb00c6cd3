"""Connections to SQLite and PostgreSQL: durable, and with errors that say what to do."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from counterfoil.common.text import trimmed
from counterfoil.core.errors import StoreError

T = TypeVar("T")

# A claim, a cancel or an answer that a crash can forget may double a write. A transaction that
# evaluates this commits synchronously, whatever a role's or a server's setting says.
DURABLY = (
    "(SELECT CASE current_setting('synchronous_commit') WHEN 'off' "
    "THEN set_config('synchronous_commit', 'on', true) ELSE '' END)"
)

_SESSION = "counterfoil_session"
_BEGIN_POSTGRES = ("BEGIN ISOLATION LEVEL READ COMMITTED", f"SELECT {DURABLY}")
# SQLite does not wait for a lock that a reader asks for later.
_BEGIN_SQLITE = "BEGIN IMMEDIATE"
_ENCODINGS = "SELECT current_setting('server_encoding'), current_setting('client_encoding')"
_EXAMPLES = "Use sqlite:///effects.db or postgresql://user:password@host/database."
_SQLITE_WAIT = 30.0
_FULL = "Its disk is full: free some space."
_READ_ONLY = "It is read-only: give the worker write access, or point it at the primary."
_DAMAGED = "It is damaged, or is not a Counterfoil store: restore a backup, then set a hold."
_DOWN = "Check that it is running and that the URL is right."
# By SQLite result code, and by PostgreSQL SQLSTATE or its class.
_ADVICE: dict[int | str, str] = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "Check that its disk has space and is healthy.",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: "Check that its folder exists and can be written.",
    sqlite3.SQLITE_BUSY: "Another process is holding its lock.",
    sqlite3.SQLITE_ERROR: "Run: counterfoil doctor",
    "53100": _FULL,
    "25006": _READ_ONLY,
    "42501": "Grant the role its rights, or run `counterfoil migrate` as the tables' owner.",
    "XX": _DAMAGED,
    "08": _DOWN,
    "42": "Run: counterfoil doctor",
    "53": "It is short of memory or connections.",
    "57": _DOWN,
    "58": "Check that its disk is healthy.",
}

FAILURES = (sa.exc.SQLAlchemyError, sqlite3.Error, UnicodeError)


class RowError(StoreError):
    """The database works, but refused something in this statement."""


class _Disconnected(StoreError):
    pass


class Database:
    """An engine whose connections commit each statement, unless `write` opens a transaction."""

    def __init__(self, target: str | sa.URL | sa.Engine) -> None:
        if not isinstance(target, str | sa.URL | sa.Engine):
            raise TypeError(
                f"A store cannot be made from {type(target).__name__}. Pass a URL, a synchronous "
                "SQLAlchemy Engine or an EffectStore."
            )
        url = _parse(target.url if isinstance(target, sa.Engine) else target)
        self.is_postgres = url.get_backend_name() == "postgresql"
        self.engine: sa.Engine
        # A SQLite engine's own hooks and pragmas could undo durability, so only its file is used.
        if isinstance(target, sa.Engine) and self.is_postgres:
            self.engine = target.execution_options(isolation_level="AUTOCOMMIT")
            self.owned = False
        else:
            self.engine = _postgres(url) if self.is_postgres else _sqlite(url)
            self.owned = True
        self._begin: Sequence[str] = [_BEGIN_SQLITE]
        if self.is_postgres:
            # A user's driver may prepare all that it sends, which takes one statement at a time.
            self._begin = ["; ".join(_BEGIN_POSTGRES)] if self.owned else _BEGIN_POSTGRES
        self._encoding_checked = not self.is_postgres
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self.now_sql = (
            "CAST(EXTRACT(EPOCH FROM statement_timestamp()) AS double precision)"
            if self.is_postgres
            else "((julianday('now') - 2440587.5) * 86400.0)"
        )

    @property
    def now(self) -> sa.ColumnElement[float]:
        """The database's clock, in epoch seconds."""
        return sa.literal_column(self.now_sql, sa.Double)

    def connect(self) -> sa.Connection:
        """For a caller that keeps it, and passes what its statements raise to `explain`."""
        try:
            if not self._encoding_checked:
                self._check_encoding()
            return self.engine.connect()
        except StoreError:
            raise
        except Exception as error:  # a user's engine runs the user's hooks
            raise self.explain(error, connected=False) from None

    def _check_encoding(self) -> None:
        """An output with a character that the database lacks could never be saved."""
        with self.engine.connect() as conn:
            server, client = conn.exec_driver_sql(_ENCODINGS).one()
        if server not in ("UTF8", "SQL_ASCII"):
            fix = f"its encoding is {server}. Use a database created with ENCODING 'UTF8'"
        elif client != "UTF8":
            fix = f"its engine speaks {client}. Give the engine client_encoding='utf8'"
        else:
            self._encoding_checked = True
            return
        raise StoreError(f"The store {self.name} cannot be used: {fix}.")

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.connect() as conn:
                yield conn
        except FAILURES as error:
            raise self.explain(error) from None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self.read() as conn, self.transaction(conn):
            yield conn

    @contextmanager
    def transaction(self, conn: sa.Connection) -> Iterator[None]:
        try:
            for statement in self._begin:
                conn.exec_driver_sql(statement)
            yield
            conn.exec_driver_sql("COMMIT")
        except BaseException:
            # It fails if the connection is lost, or if SQLite has rolled back by itself.
            with suppress(*FAILURES):
                conn.exec_driver_sql("ROLLBACK")
            raise

    def fetch(
        self, conn: sa.Connection, statement: str, parameters: Sequence[Any], prepare: bool = False
    ) -> Sequence[Sequence[Any]]:
        """The rows of a statement that every command pays for, by the shortest way.

        `prepare` is for one whose best plan does not change as a table grows.
        """
        if not self.owned:  # its hooks see every statement, and it may have any driver
            return conn.exec_driver_sql(statement, tuple(parameters)).all()
        pooled = conn.connection
        driver: Any = pooled.dbapi_connection
        if not self.is_postgres:
            return list(driver.execute(statement, parameters))
        try:
            return list(pooled.info[_SESSION].fetch(statement, parameters, prepare))
        except self.engine.dialect.loaded_dbapi.Error as error:
            if lost := driver.closed:
                # Once SQLAlchemy meets the loss itself, it retires the rest of the pool too.
                with suppress(*FAILURES):
                    conn.exec_driver_sql("SELECT 1")
            raise sa.exc.DBAPIError(None, None, error, connection_invalidated=lost) from None

    def query(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work`, which is safe to repeat, once more if a pooled connection had died."""
        try:
            with self.read() as conn:
                return work(conn)
        except _Disconnected:
            with self.read() as conn:
                return work(conn)

    async def ask(self, work: Callable[[sa.Connection], T]) -> T:
        """As `query`, off the event loop."""
        return await asyncio.to_thread(self.query, work)

    async def rows(self, statement: sa.Executable) -> list[Any]:
        return await self.ask(lambda conn: list(conn.execute(statement).all()))

    def dispose(self) -> None:
        if self.owned:
            self.engine.dispose()

    def explain(self, error: Exception, connected: bool = True) -> StoreError:
        """Raise it `from None`, since `error` may quote the statement's parameters."""
        cause = getattr(error, "orig", None) or error
        said = type(cause).__name__
        if isinstance(error, FAILURES) and not isinstance(cause, UnicodeError):
            said = trimmed(str(cause).strip().partition("\n")[0], 300).rstrip(".") or said
        state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None) or ""
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        advice = _ADVICE.get(code) or _ADVICE.get(state) or _ADVICE.get(state[:2])
        lost = getattr(error, "connection_invalidated", False)
        if advice is None and connected and not lost:
            return RowError(f"The store {self.name} refused a statement ({type(cause).__name__}).")
        kind = _Disconnected if lost else StoreError
        return kind(f"The store {self.name} cannot be used: {said}. {advice or _DOWN}")


def _parse(target: str | sa.URL) -> sa.URL:
    try:
        url = sa.make_url(target)
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError(f"The store is not a database URL. {_EXAMPLES}") from None
    backend = url.drivername.partition("+")[0].lower()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise ValueError(f"A store cannot be kept in {backend}. {_EXAMPLES}")
    if url.database in (None, "", ":memory:") or "uri" in url.query:
        raise ValueError(f"A SQLite store must be a file, so that it outlives a crash. {_EXAMPLES}")
    # Absolute, so that a later change of directory cannot open a second, empty store.
    return sa.URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _postgres(url: sa.URL) -> sa.Engine:
    # A dead server must not hang the one thread that commits for every command.
    limits = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    arguments: dict[str, Any] = {k: v for k, v in limits.items() if k not in url.query}
    arguments |= {"prepare_threshold": None, "client_encoding": "utf8"}
    try:
        engine = sa.create_engine(
            url, isolation_level="AUTOCOMMIT", hide_parameters=True, connect_args=arguments
        )
    except ImportError:
        raise ValueError(
            "A PostgreSQL store needs psycopg: install Counterfoil with its `postgres` extra."
        ) from None
    sa.event.listen(engine, "connect", _start_session)
    return engine


def _start_session(connection: Any, record: Any) -> None:
    from counterfoil.store.libpq import Session  # psycopg is an extra

    record.info[_SESSION] = Session(connection)


def _sqlite(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        # Each size of group is its own large statement, so few are cached.
        connect_args={"timeout": _SQLITE_WAIT, "check_same_thread": False, "cached_statements": 16},
    )
    sa.event.listen(engine, "connect", _make_durable)
    return engine


def _make_durable(connection: sqlite3.Connection, _record: object) -> None:
    give_up = time.monotonic() + _SQLITE_WAIT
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
    connection.execute("PRAGMA fullfsync=ON")  # macOS does not flush the drive without it
    connection.execute("PRAGMA secure_delete=ON")  # FAST leaves erased text in freed pages
