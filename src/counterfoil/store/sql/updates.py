"""Applies many callers' rules to one table, with one read and one commit for each group."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Generic, NamedTuple

import sqlalchemy as sa

from counterfoil.common.loops import backoff
from counterfoil.core.errors import StoreError
from counterfoil.core.record import Moment
from counterfoil.store.sql.errors import ConnectionUnusable, Fault, RowLocked, explain
from counterfoil.store.sql.group_commit import GroupCommit
from counterfoil.store.sql.records import Records
from counterfoil.store.sql.unit_of_work import (
    KEPT_CHANGING,
    MAX_ROUNDS,
    Rule,
    UnitOfWork,
    Updated,
    isolate,
)
from counterfoil.store.sql.versioned import LOG_LOCK_SECONDS, Row, RowChange, VersionedTable

# A caller waits this long for a locked row. It may be holding an activity slot meanwhile.
LOCKED_ROW_SECONDS = 3.0
# Ids that have met a lock stay off the main thread for up to this long.
_CONTENDED_SECONDS = 60.0
# A connection that has been idle for longer may be dead, so it starts with a read, which is safe
# to repeat, and not with a write.
_IDLE_SECONDS = 5.0
# New ids and repeats both come in runs, so a wrong guess, which costs a round trip, is rare.
_NEW_GROUPS_BEFORE_GUESSING = 3

OnCommit = Callable[[float, int], None]


class _Update(NamedTuple, Generic[Row, RowChange]):
    id: str
    rule: Rule[Row, RowChange]
    known: Row | None


class Updater(Generic[Row, RowChange]):
    """Applies rules to the rows of `table`, from any event loop.

    A group that meets a lock moves to a second thread, which finds the locked rows and tries them
    again. The main thread therefore waits for a locked row only once a minute.
    """

    def __init__(
        self, table: VersionedTable[Row, RowChange], on_commit: OnCommit | None = None
    ) -> None:
        self.table = table
        self._on_commit = on_commit
        self._contended: set[str] = set()
        self._forget_contended_at = 0.0
        self._make_queues()

    def _make_queues(self) -> None:
        self._main = GroupCommit(_GroupWriter(self.table, self._on_commit, contended=False))
        self._retries = GroupCommit(_GroupWriter(self.table, self._on_commit, contended=True))

    def close(self) -> None:
        """Finish what is queued, and end the threads. This blocks."""
        queues = self._main, self._retries
        self._make_queues()
        for queue in queues:
            queue.stop()

    async def update(
        self, id: str, rule: Rule[Row, RowChange], known: Row | None = None
    ) -> Updated[Row]:
        """Apply `rule` to the row atomically, and return once the change is durable.

        The rule returns a change or None, and runs again if another writer comes first. What it
        raises is raised here. `known` is the row as the caller last saw it, and saves a read.

        Raises:
            DamagedRecord: The row cannot be read.
            RowLocked: Another connection kept the row locked. Nothing was written.
            StoreError: The database failed. The change may have been committed, but only once.
        """
        update, retries = _Update(id, rule, known), self._retries
        if self._contended and time.monotonic() > self._forget_contended_at:
            self._contended.clear()
        if id not in self._contended:
            try:
                return await self._main.submit(update)
            except RowLocked:
                if not self._contended:
                    self._forget_contended_at = time.monotonic() + _CONTENDED_SECONDS
                self._contended.add(id)
        database, began, waits = self.table.database, time.monotonic(), backoff(0.05, 1.0)
        while True:
            with suppress(RowLocked):
                return await retries.submit(update)
            error = self.table.lock_error(id)
            waited = time.monotonic() - began
            if waited >= LOG_LOCK_SECONDS:
                database.faults.add(Fault.LOCKED, error.message)
            if waited >= LOCKED_ROW_SECONDS:
                raise error
            await asyncio.sleep(next(waits))


class _GroupWriter(Generic[Row, RowChange]):
    """The work of one commit thread. A result of None means that the update must run again."""

    def __init__(
        self, table: VersionedTable[Row, RowChange], on_commit: OnCommit | None, contended: bool
    ) -> None:
        self._table, self._database = table, table.database
        self._on_commit = on_commit
        self._contended = contended
        self._last_read: tuple[Moment, float] | None = None
        self._used_at = 0.0
        self._new_groups = 0  # For this many groups in a row, every id that was read was new.
        self._writing = False

    def __call__(self, group: list[_Update[Row, RowChange]]) -> list[Updated[Row] | Exception]:
        done: dict[int, Updated[Row] | Exception] = {}
        pending = list(range(len(group)))
        trust = not self._contended and time.monotonic() - self._used_at < _IDLE_SECONDS
        for _ in range(MAX_ROUNDS):
            results = isolate(partial(self._round, trust), [group[index] for index in pending])
            done |= {i: r for i, r in zip(pending, results, strict=True) if r is not None}
            if not (pending := [index for index in pending if index not in done]):
                break
            trust = False
        self._used_at = time.monotonic()
        return [done.get(index) or StoreError(KEPT_CHANGING) for index in range(len(group))]

    def _round(
        self, trust: bool, updates: Sequence[_Update[Row, RowChange]], reconnect: bool = True
    ) -> Sequence[Updated[Row] | Exception | None]:
        self._writing = False
        try:
            with self._database.read(keep=True) as conn:
                return self._apply(conn, updates, trust and self._last_read is not None)
        except RowLocked as error:
            if self._contended:
                raise
            return [error] * len(updates)
        except ConnectionUnusable as error:
            # A write whose reply was lost may have been committed, so its rules must not run again.
            if not reconnect or (self._writing and error.fault is not Fault.READ_ONLY):
                raise
        except StoreError:
            raise
        except Exception as error:  # A row could not be encoded, or a hook of the engine failed.
            raise explain(self._database.name, error) from None
        return self._round(False, updates, reconnect=False)

    def _apply(
        self, conn: sa.Connection, updates: Sequence[_Update[Row, RowChange]], trust: bool
    ) -> Sequence[Updated[Row] | Exception | None]:
        """Without `trust`, nothing is taken from a cached row or a guess."""
        unread = {u.id for u in updates if u.known is None or not trust}
        cached = {u.id: u.known for u in updates if u.known is not None and u.id not in unread}
        guess = trust and unread and self._new_groups >= _NEW_GROUPS_BEFORE_GUESSING
        if guess and (guessed := self._claim_unread(conn, updates, unread, cached)):
            return guessed
        unit = UnitOfWork(self._table, conn, self._contended)
        if unread:
            unit.load(unread)
            self._last_read = (unit.at, time.monotonic())
            all_new = trust and not unit.unusable and not any(map(unit.get, unread))
            self._new_groups = self._new_groups + 1 if all_new else 0
        else:
            unit.at = self._estimated_moment()
        results = _run_rules(unit, updates, cached)
        # A cached row may be stale. Read it again unless its conditional write succeeds.
        again = cached.keys() - unit.changes.keys()
        if unit.changes:
            self._writing, began = True, time.perf_counter()
            several = self._table.needs_transaction(unit.changes.values())
            with self._database.transaction(conn) if several else nullcontext():
                again |= unit.flush()
            self._report(began, len(unit.changes))
        return [None if u.id in again else r for u, r in zip(updates, results, strict=True)]

    def _claim_unread(
        self,
        conn: sa.Connection,
        updates: Sequence[_Update[Row, RowChange]],
        unread: set[str],
        cached: dict[str, Row],
    ) -> list[Updated[Row] | Exception | None] | None:
        """Save a round trip by guessing that `unread` are new. None if the group does not suit."""
        table, unit = self._table, UnitOfWork(self._table, conn)
        if not (isinstance(table, Records) and self._database.is_postgres):
            return None
        unit.at = self._estimated_moment()
        results = _run_rules(unit, updates, cached)
        changes: dict[str, Any] = unit.changes
        if unit.at.hold is not None or not table.can_write_unread(changes, unread):
            return None
        # If the write fails, the next group reads: a store that is full can still answer repeats.
        new_groups, self._new_groups = self._new_groups, 0
        self._writing, began = True, time.perf_counter()
        won = table.write_unread(conn, changes, unit.at.now)
        if won:
            self._report(began, len(won))
        if unread <= won.keys():
            self._new_groups = new_groups
        # The time left for a call is measured from the database's own time, never from the guess.
        return [
            None
            if u.id not in won
            else (r if isinstance(r, Exception) else Updated(r.before, r.after, won[u.id]))
            for u, r in zip(updates, results, strict=True)
        ]

    def _report(self, began: float, rows: int) -> None:
        if self._on_commit is not None:
            with suppress(Exception):  # A broken hook must not make a commit look like a failure.
                self._on_commit(time.perf_counter() - began, rows)

    def _estimated_moment(self) -> Moment:
        """The database's clock, from its last reading. It is a little slow, if anything."""
        assert self._last_read is not None
        at, then = self._last_read
        return Moment(at.now + time.monotonic() - then, at.hold)


def _run_rules(
    unit: UnitOfWork[Row, RowChange],
    updates: Sequence[_Update[Row, RowChange]],
    cached: dict[str, Row],
) -> list[Updated[Row] | Exception]:
    """Run the rules in order, each on what the one before made of its row."""
    unit.assume(cached)
    results: list[Updated[Row] | Exception] = []
    for id, rule, _ in updates:
        try:
            results.append(unit.apply(id, rule))
        except Exception as error:
            results.append(error)
    return results
