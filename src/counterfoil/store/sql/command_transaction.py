"""The transaction that a transactional command writes in, and that only the library may commit."""

import hashlib
import math
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from counterfoil.common.text import message_of
from counterfoil.core.errors import StoreError
from counterfoil.core.record import Applied, Step
from counterfoil.store.sql.database import DURABLY, Database
from counterfoil.store.sql.records import Records
from counterfoil.store.sql.unit_of_work import KEPT_CHANGING, MAX_ROUNDS, UnitOfWork

_ONLY_WE_COMMIT = "Counterfoil commits this transaction together with the record"
TRIED_TO_COMMIT = (
    f"The command tried to commit, so nothing was written. {_ONLY_WE_COMMIT}: remove the commit."
)
TRIED_TO_BEGIN = (
    "The command tried to begin a transaction, so nothing was written. It is in one already: "
    "remove begin(), or use begin_nested()."
)
ENDED = (
    "The command went on after its transaction had failed or ended, so nothing was written. Raise "
    "an error to roll back. To go on after an error, put the statement in begin_nested()."
)
# PostgreSQL runs a held cursor's query at COMMIT, and this query fails. So no COMMIT can succeed,
# however it is sent, until the cursor has been closed.
_FORBID_COMMIT = (
    "DECLARE counterfoil_no_commit CURSOR WITH HOLD FOR "
    f"SELECT CAST('{_ONLY_WE_COMMIT}' || left(CAST(random() AS text), 0) AS integer)"
)
_ALLOW_COMMIT = "CLOSE counterfoil_no_commit"
# From here on the record's row is locked, and a frozen worker must not keep it so for long.
_FINISH_SOON = "set_config('idle_in_transaction_session_timeout', '10s', true)"
# A command may turn to a tenant's schema or role, under which the record is out of reach.
_READ_SETTINGS = "current_setting('search_path'), current_setting('role')"
_RESTORE_SETTINGS = "SELECT set_config('search_path', %s, false), set_config('role', %s, false)"
_RECORD_LOCK_WAIT = "10s"
_LONGEST_TIMEOUT_MS = 2**31 - 1
_POSTGRES_IDLE, _POSTGRES_FAILED = 0, 3
# A deadlock or a serialisation failure goes away when the transaction runs again.
_TRANSIENT_STATES = ("40001", "40P01")
# A later transaction on the connection is read-only, and does not have the cursor.
_LATER_TRANSACTION_STATES = ("25006", "34000")
_ALREADY_BEGUN = "already initialized a SQLAlchemy Transaction"


class TransactionMisused(RuntimeError):
    """A transactional command committed or ended the transaction that it was given."""


class CommandTransaction:
    """One call's transaction on `conn`. Its methods block, or else run under `run_sync`.

    Attributes:
        misuse: What the command did wrong with the transaction, as far as has been seen.
    """

    def __init__(self, records: Records, conn: sa.Connection) -> None:
        self.misuse: str | None = None
        self._records = records
        self._conn = conn
        self._is_postgres = records.database.is_postgres
        self._driver: Any = conn.connection.driver_connection
        self._settings: tuple[str, ...] = ()
        self._lent = False

    def begin(self, token: str, seconds: float) -> None:
        """Begin the transaction of the claim `token`, which has `seconds` left."""
        conn = self._conn
        if self._is_postgres:
            # After a rollback the driver would begin another transaction, which must not write.
            conn.execution_options(isolation_level="READ COMMITTED", postgresql_readonly=True)
            conn.exec_driver_sql("SET TRANSACTION READ WRITE")
            limit = min(math.ceil(max(seconds, 0) * 1000) + 1000, _LONGEST_TIMEOUT_MS)
            row = conn.exec_driver_sql(
                f"SELECT {_READ_SETTINGS}, {DURABLY}, "
                f"set_config('statement_timeout', '{limit}', true), "
                f"set_config('idle_in_transaction_session_timeout', '{limit}', true), "
                f"pg_advisory_xact_lock({lock_key(token)})"
            ).one()
            self._settings = tuple(row[:2])
            conn.exec_driver_sql(_FORBID_COMMIT)
        else:
            conn.exec_driver_sql("BEGIN IMMEDIATE")
            if conn.dialect.is_async:
                adapter: Any = conn.connection.dbapi_connection
                adapter.run_async(lambda driver: driver.set_authorizer(self._authorize))
            else:
                self._driver.set_authorizer(self._authorize)
        sa.event.listen(conn, "commit", self._refuse_commit)
        sa.event.listen(conn, "before_cursor_execute", self._require_open)
        self._lent = True

    def commit(self, command_id: str, rule: Step) -> Applied:
        """Apply `rule` to the record, and commit that together with the command's writes."""
        conn = self._conn
        self._require_open()
        if self._is_postgres:
            if self._driver.info.transaction_status == _POSTGRES_FAILED:
                self._refuse(ENDED)
            conn.exec_driver_sql(_ALLOW_COMMIT)
            conn.exec_driver_sql(f"{_RESTORE_SETTINGS}, {_FINISH_SOON}", self._settings)
        for _ in range(MAX_ROUNDS):
            unit = UnitOfWork(self._records, conn)
            unit.load([command_id])
            applied = Applied(*unit.apply(command_id, rule))
            if self._records.write_rows(conn, unit.changes, _RECORD_LOCK_WAIT):
                self._lent = False
                conn.commit()
                return applied
        raise StoreError(KEPT_CHANGING)

    def close(self) -> None:
        """Roll back whatever has not been committed, and give the connection up."""
        conn = self._conn
        try:
            if not (conn.closed or conn.invalidated):
                # After a commit that raised, SQLAlchemy would not send this itself.
                conn.connection.rollback()
            conn.close()
        except Exception:
            with suppress(Exception):
                conn.invalidate()
                conn.close()

    def misuse_behind(self, error: BaseException) -> TransactionMisused | None:
        """What the command did wrong with the transaction, now that it has raised `error`."""
        said = getattr(error, "orig", None) or error
        if self.misuse is not None:
            return TransactionMisused(self.misuse)
        if _ONLY_WE_COMMIT in message_of(said):
            return TransactionMisused(TRIED_TO_COMMIT)
        if isinstance(said, sa.exc.InvalidRequestError) and _ALREADY_BEGUN in message_of(said):
            return TransactionMisused(TRIED_TO_BEGIN)
        if getattr(said, "sqlstate", None) in _LATER_TRANSACTION_STATES:
            return TransactionMisused(ENDED)
        return None

    def was_interrupted(self, error: BaseException) -> bool:
        """Whether `error` is the database's doing, so that the same call may work next time."""
        if not isinstance(error, sa.exc.DBAPIError):
            return False
        state = getattr(error.orig, "sqlstate", None)
        return error.connection_invalidated or state in _TRANSIENT_STATES

    def _require_open(self, *_: object) -> None:
        """Outside the transaction, a statement could be committed without the record."""
        if self.misuse is not None:
            self._refuse(self.misuse)
        if self._conn.closed or self._conn.invalidated:
            is_open = False
        elif self._is_postgres:
            is_open = self._driver.info.transaction_status != _POSTGRES_IDLE
        else:
            is_open = self._driver.in_transaction
        if not is_open:
            self._refuse(ENDED)

    def _refuse_commit(self, conn: sa.Connection) -> None:
        if self._lent:
            conn.connection.rollback()
            self._refuse(TRIED_TO_COMMIT)

    def _refuse(self, misuse: str) -> None:
        self.misuse = self.misuse or misuse
        raise TransactionMisused(self.misuse)

    def _authorize(self, action: int, verb: str | None, *_: object) -> int:
        """SQLite asks this as it compiles a statement, even one that is sent on the driver."""
        is_open = self._driver.in_transaction
        commits = action == sqlite3.SQLITE_TRANSACTION and verb != "ROLLBACK"
        if self._lent and (commits or not is_open):
            self.misuse = self.misuse or (TRIED_TO_COMMIT if is_open else ENDED)
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK


class ThroughSqlalchemy(Database):
    """`database`, for connections that it did not hand out, which may have an async driver."""

    def __init__(self, database: Database) -> None:
        vars(self).update(vars(database))

    def fetch(
        self, conn: sa.Connection, statement: str, parameters: Sequence[Any], prepare: bool = False
    ) -> Sequence[Sequence[Any]]:
        return conn.exec_driver_sql(statement, tuple(parameters)).all()


def lock_key(token: str) -> int:
    """The PostgreSQL advisory lock that the transaction of the claim `token` holds."""
    return int.from_bytes(hashlib.sha256(token.encode()).digest()[:8]) >> 1
