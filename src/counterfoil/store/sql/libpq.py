"""Runs a statement on one of the store's own PostgreSQL connections, in one call to libpq.

Every command pays for two of these. Through SQLAlchemy and a cursor, each costs several times as
much CPU, and gives up the interpreter's lock several times where this does so once.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.errors import DuplicatePreparedStatement, InvalidSqlStatementName
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

_FINE = (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK)


class Session:
    """One connection, and the statements that have been prepared on it."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._pgconn = connection.pgconn
        self._loader = Transformer(connection)
        self._prepared: dict[str, bytes] = {}
        # A pooler may lose prepared statements. It gives itself away by a made-up process id.
        [[pid]] = self.fetch("SELECT pg_backend_pid()", (), prepare=False)
        self._direct = pid == self._pgconn.backend_pid

    def fetch(self, statement: str, parameters: Sequence[str], prepare: bool) -> list[Any]:
        """The rows of `statement`, which has a `%s` for each parameter."""
        values = [parameter.encode() for parameter in parameters]
        result = self._run(statement, values, prepare)
        self._loader.set_pgresult(result)
        try:
            return self._loader.load_rows(0, result.ntuples, tuple)
        finally:
            result.clear()

    def _run(self, statement: str, values: list[bytes], prepare: bool) -> PGresult:
        if prepare and self._direct:
            try:
                name = self._prepared.get(statement) or self._prepare(statement, len(values))
                return _checked(self._pgconn.exec_prepared(name, values))
            except (InvalidSqlStatementName, DuplicatePreparedStatement):
                self._direct = False  # There is a pooler after all. The statement did not run.
                if self._pgconn.transaction_status != TransactionStatus.IDLE:
                    raise
        return _checked(self._pgconn.exec_params(_numbered(statement, len(values)), values))

    def _prepare(self, statement: str, count: int) -> bytes:
        # The name is a hash, so that it means this statement even in a shared session.
        name = b"counterfoil_" + hashlib.sha256(statement.encode()).hexdigest()[:32].encode()
        _checked(self._pgconn.prepare(name, _numbered(statement, count)))
        self._prepared[statement] = name
        return name


def _numbered(statement: str, count: int) -> bytes:
    return (statement % tuple(f"${number + 1}" for number in range(count))).encode()


def _checked(result: PGresult) -> PGresult:
    if result.status in _FINE:
        return result
    state = (result.error_field(DiagnosticField.SQLSTATE) or b"").decode()
    message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    try:
        kind = psycopg.errors.lookup(state) if state else psycopg.OperationalError
    except KeyError:
        kind = psycopg.DatabaseError
    error = kind(message.decode(errors="replace"))
    error.sqlstate = state or None
    raise error
