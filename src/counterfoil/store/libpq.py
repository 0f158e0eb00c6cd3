"""Runs a statement on one of the store's own PostgreSQL connections, in one call to libpq.

Every command pays for two of these. Through SQLAlchemy and a cursor, each costs several times as
much CPU, and gives up the interpreter's lock several times where this does so once.
"""

from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

_FINE = (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK)


class Session:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._pgconn = connection.pgconn
        self._loader = Transformer(connection)
        self._prepared: dict[str, bytes] = {}
        # Prepared statements do not survive every pooler. A pooler makes up its process id.
        [[pid]] = self.fetch("SELECT pg_backend_pid()", (), prepare=False)
        self._direct = pid == self._pgconn.backend_pid

    def fetch(self, statement: str, parameters: Sequence[str], prepare: bool) -> list[Any]:
        """`statement` has a `%s` for each parameter."""
        values = [parameter.encode() for parameter in parameters]
        if prepare and self._direct:
            name = self._prepared.get(statement) or self._prepare(statement, len(values))
            result = self._pgconn.exec_prepared(name, values)
        else:
            result = self._pgconn.exec_params(_numbered(statement, len(values)), values)
        self._loader.set_pgresult(_checked(result))
        try:
            return self._loader.load_rows(0, result.ntuples, tuple)
        finally:
            result.clear()

    def _prepare(self, statement: str, count: int) -> bytes:
        name = b"counterfoil_%d" % len(self._prepared)
        _checked(self._pgconn.prepare(name, _numbered(statement, count)))
        self._prepared[statement] = name
        return name


def _numbered(statement: str, count: int) -> bytes:
    return (statement % tuple(f"${number + 1}" for number in range(count))).encode()


def _checked(result: PGresult) -> PGresult:
    if result.status in _FINE:
        return result
    state = result.error_field(DiagnosticField.SQLSTATE)
    said = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    try:
        kind = psycopg.errors.lookup(state.decode()) if state else psycopg.OperationalError
    except KeyError:
        kind = psycopg.DatabaseError
    raise kind(said.decode(errors="replace"))
