"""Turns a driver's errors into `StoreError`s that say what to do, and logs and counts them."""

import sqlite3
import time
from enum import StrEnum

import sqlalchemy as sa

from counterfoil.common.logs import log
from counterfoil.common.text import trimmed
from counterfoil.core.errors import RecordLocked, StoreError

DRIVER_ERRORS = (sa.exc.SQLAlchemyError, sqlite3.Error, UnicodeError)
_REMINDER_SECONDS = 30.0
_MESSAGES_AT_ONCE = 10


class Fault(StrEnum):
    """Why the store could not do something. These are the values of a metric's label."""

    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    READ_ONLY = "read_only"
    FULL = "full"
    LOCKED = "locked"
    DAMAGED = "damaged"
    REFUSED = "refused"


class DatabaseError(StoreError):
    """A failure of the database, with its kind."""

    def __init__(self, message: str, fault: Fault = Fault.REFUSED) -> None:
        super().__init__(message)
        self.fault = fault


class RowError(DatabaseError):
    """The database works, but refused a statement, perhaps because of one of its rows."""


class RowLocked(RowError, RecordLocked):
    """Another connection holds a lock that the statement needs. Nothing was written."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Fault.LOCKED)


class ConnectionUnusable(DatabaseError):
    """The connection is dead, silent or read-only, and a new one may work.

    Unless it was read-only, a write that was under way may have been committed.
    """


_DOWN = Fault.UNREACHABLE, "Check that it is running and that the URL is right."
_FULL = Fault.FULL, "Its disk is full: free some space."
_BROKEN = Fault.REFUSED, "Run: counterfoil doctor"
_READ_ONLY = (
    Fault.READ_ONLY,
    "It is read-only: give the worker write access, or point it at the primary.",
)
_DAMAGED = (
    Fault.DAMAGED,
    "It is damaged, or is not a Counterfoil store: restore a backup, and run "
    "`counterfoil hold set` before any worker uses it.",
)
# The keys are SQLite's result codes, and PostgreSQL's SQLSTATEs or their classes.
_KNOWN: dict[int | str, tuple[Fault, str]] = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: (Fault.REFUSED, "Check that its disk has space and is healthy."),
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: (
        Fault.UNREACHABLE,
        "Check that its folder exists and can be written.",
    ),
    sqlite3.SQLITE_BUSY: (Fault.LOCKED, "Another process is holding its lock."),
    sqlite3.SQLITE_ERROR: _BROKEN,
    "53100": _FULL,
    "25006": _READ_ONLY,
    "42501": (
        Fault.REFUSED,
        "Grant the role its rights, or run `counterfoil migrate` as the tables' owner.",
    ),
    "XX": _DAMAGED,
    "08": _DOWN,
    "42": _BROKEN,
    "53": (Fault.FULL, "It is short of memory or connections."),
    "57": _DOWN,
    "58": (Fault.REFUSED, "Check that its disk is healthy."),
}
_LOCK_STATES = ("55P03", "40P01")  # lock_not_available and deadlock_detected


def explain(store: str, error: Exception, connected: bool = True) -> DatabaseError:
    """Describe `error` for the user of the store that is named `store`.

    Raise the result `from None`, because `error` may quote the statement's parameters.
    """
    cause = getattr(error, "orig", None) or error
    state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None) or ""
    if state in _LOCK_STATES:
        return locked(f"A row in {store}")
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    known = _KNOWN.get(code) or _KNOWN.get(state) or _KNOWN.get(state[:2])
    lost = getattr(error, "connection_invalidated", False)
    said = type(cause).__name__
    if known is None and connected and not lost:
        return RowError(f"The store {store} refused a statement ({said}).")
    if isinstance(error, DRIVER_ERRORS) and not isinstance(cause, UnicodeError):
        said = trimmed(str(cause).strip().partition("\n")[0], 300).rstrip(".") or said
    fault, advice = known or _DOWN
    kind = ConnectionUnusable if lost or state == "25006" else DatabaseError
    return kind(f"The store {store} cannot be used: {said}. {advice}", fault)


def locked(subject: str) -> RowLocked:
    return RowLocked(
        f"{subject} is locked by another connection. Find its transaction in pg_stat_activity, "
        "and end it."
    )


class FaultLog:
    """Counts a store's faults, and logs a few of each kind every 30 seconds."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(Fault, 0)
        # Until the store has opened, the error goes to whoever opens it, and a log would repeat it.
        self.logging = False
        self._logged: dict[Fault, tuple[float, set[str]]] = {}

    def add(self, fault: Fault, message: str) -> None:
        self.counts[fault] += 1
        if not self.logging:
            return
        now = time.monotonic()
        if fault not in self._logged or now - self._logged[fault][0] >= _REMINDER_SECONDS:
            self._logged[fault] = now, set()
        _, messages = self._logged[fault]
        if message not in messages and len(messages) < _MESSAGES_AT_ONCE:
            messages.add(message)
            last = len(messages) == _MESSAGES_AT_ONCE
            log.warning("%s%s", message, " More of these may go unlogged." if last else "")
