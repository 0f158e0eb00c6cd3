"""The one way to change a versioned table: read, run pure rules, and write if nothing has moved.

`UnitOfWork` is one try. `transact` repeats it inside a transaction that may hold other statements
too. `Updater`, in `updates.py`, repeats it with no transaction, for many callers at once.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Generic, NamedTuple, TypeVar

import sqlalchemy as sa

from counterfoil.core.errors import StoreError
from counterfoil.core.record import Moment
from counterfoil.store.sql.errors import ConnectionUnusable, Fault, RowError, RowLocked
from counterfoil.store.sql.versioned import LOCK_WAIT, NO_LOCK_WAIT, Row, RowChange, VersionedTable

T = TypeVar("T")
Item = TypeVar("Item")

MAX_ROUNDS = 100
KEPT_CHANGING = "A row kept changing under this process, so nothing was written."

Rule = Callable[[Row | None, Moment], RowChange | None]


class Updated(NamedTuple, Generic[Row]):
    """A row before and after a rule. They are the same object if the rule changed nothing."""

    before: Row | None
    after: Row | None
    now: float


class UnitOfWork(Generic[Row, RowChange]):
    """The rows that one try has read, and the changes that it will write.

    Attributes:
        conn: The connection, for more statements in the same transaction.
        at: The database's clock and hold, as of the last `load`.
        contended: Whether an earlier try met a lock, so that this one looks for locked rows.
        unusable: The loaded rows that are damaged or locked, each with its error.
        changes: What `flush` will write, by id.
    """

    def __init__(
        self, table: VersionedTable[Row, RowChange], conn: sa.Connection, contended: bool = False
    ) -> None:
        self.conn, self.contended = conn, contended
        self.at = Moment(0.0)
        self.unusable: dict[str, StoreError] = {}
        self.changes: dict[str, RowChange] = {}
        self._table = table
        self._stored: dict[str, Row] = {}
        self._staged: dict[str, Row] = {}

    def load(self, ids: Collection[str]) -> None:
        """Read the clock and these rows. Load a row before you change it, and not after."""
        table = self._table
        found, self.at, damaged = table.read_rows(self.conn, ids)
        self._stored |= found
        self.unusable |= damaged
        if self.contended:
            for id in table.database.locked(self.conn, table.table.c.id, found):
                self.unusable[id] = table.lock_error(id)

    def assume(self, rows: dict[str, Row]) -> None:
        """Take rows from a cache. They may be stale, unless `flush` then writes them."""
        self._stored |= rows

    def get(self, id: str) -> Row | None:
        """The row, with the changes made so far. A damaged row raises `DamagedRecord`."""
        row = self._staged.get(id) or self._stored.get(id)
        if row is None and id in self.unusable:
            raise self.unusable[id]
        return row

    def put(self, id: str, change: RowChange) -> Row:
        """Stage a change, and return the row with its next version. An unusable row raises."""
        if id in self.unusable:
            raise self.unusable[id]
        row, self.changes[id] = self._table.stage(
            change, self._stored.get(id), self.changes.get(id)
        )
        self._staged[id] = row
        return row

    def apply(self, id: str, rule: Rule[Row, RowChange]) -> Updated[Row]:
        """Run `rule` on the row, and stage the change that it returns."""
        before = self.get(id)
        change = rule(before, self.at)
        return Updated(before, before if change is None else self.put(id, change), self.at.now)

    def flush(self) -> set[str]:
        """Write the staged changes, and return the ids that another writer changed first."""
        if not self.changes:
            return set()
        lock_wait = NO_LOCK_WAIT if self.contended else LOCK_WAIT
        return self.changes.keys() - self._table.write_rows(self.conn, self.changes, lock_wait)

    def updated(self) -> list[Updated[Row]]:
        """Each changed row, as it was read and as it is written."""
        return [Updated(self._stored.get(id), row, self.at.now) for id, row in self._staged.items()]


class _LostRace(Exception):
    """Rolls back a transaction in which a row changed after it was read."""


def transact(
    table: VersionedTable[Row, RowChange],
    work: Callable[[UnitOfWork[Row, RowChange]], T],
    contended: bool = False,
) -> tuple[T, list[Updated[Row]]]:
    """Run `work` in a transaction, write what it staged, and commit. This blocks.

    `work` runs again from the start if a row has changed, after a wait for a lock has timed out,
    and once if the connection fails before the commit. It must have no effect outside the unit.
    """
    database, reconnected = table.database, False
    for _ in range(MAX_ROUNDS):
        committing = False
        try:
            with database.write(brief=True) as conn:
                unit = UnitOfWork(table, conn, contended)
                result = work(unit)
                if unit.flush():
                    raise _LostRace
                committing = True
        except _LostRace:
            continue
        except RowLocked as error:
            if contended:
                database.faults.add(Fault.LOCKED, error.message)
                raise
            contended = True
        except ConnectionUnusable:
            if committing or reconnected:
                raise
            reconnected = True
        else:
            for problem in unit.unusable.values():
                if isinstance(problem, RowLocked):
                    database.faults.add(Fault.LOCKED, problem.message)
            return result, unit.updated()
    raise StoreError(KEPT_CHANGING)


def isolate(
    work: Callable[[Sequence[Item]], Sequence[T | Exception]], items: Sequence[Item]
) -> list[T | Exception]:
    """Run `work` on `items`. After a `RowError`, halve them until the bad one fails alone."""
    try:
        return list(work(items))
    except Exception as error:
        if len(items) == 1 or not isinstance(error, RowError):
            return [error] * len(items)
    half = len(items) // 2
    return isolate(work, items[:half]) + isolate(work, items[half:])
