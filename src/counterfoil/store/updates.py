"""Applies a group of steps: one read and one commit, and another round for those that lost."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import NamedTuple

import sqlalchemy as sa

from counterfoil.core.errors import DamagedRecord, StoreError
from counterfoil.core.record import Applied, Change, Moment, Record, Step
from counterfoil.core.values import State
from counterfoil.store.database import FAILURES, Database, RowError
from counterfoil.store.records import Records

_MAX_ROUNDS = 100
# New ids and repeats both come in runs, so a wrong guess, which costs a round trip, is rare.
_STREAK = 3


class Update(NamedTuple):
    id: str
    step: Step
    known: Record | None = None


Results = dict[int, Applied | Exception]


def plan(
    updates: dict[int, Update], found: dict[str, Record], at: Moment
) -> tuple[Results, dict[str, Change]]:
    """Run the steps in order, each on what the one before made of its record."""
    results: Results = {}
    changes: dict[str, Change] = {}
    for index, (command_id, step, _) in updates.items():
        earlier, stored = changes.get(command_id), found.get(command_id)
        before = record = earlier.record if earlier else stored
        try:
            change = step(before, at)
        except Exception as error:
            results[index] = error
            continue
        if change is not None:
            record, attempts, decisions = change
            record = record._replace(version=stored.version + 1 if stored else 1)
            if earlier:
                attempts, decisions = earlier.attempts + attempts, earlier.decisions + decisions
            changes[command_id] = Change(record, attempts, decisions)
        results[index] = Applied(before, record, at.now)
    return results, changes


class Updater:
    """The work of the store's commit thread."""

    def __init__(
        self, database: Database, records: Records, committed: Callable[[float, int], None]
    ) -> None:
        self._database = database
        self._records = records
        self._committed = committed
        self._conn: sa.Connection | None = None
        self._last_read: tuple[Moment, float] | None = None
        self._all_new = 0  # for how many groups in a row every id that was read was new

    def __call__(self, group: list[Update]) -> list[Applied | Exception]:
        done: Results = {}
        self._settle(dict(enumerate(group)), done)
        if not self._database.owned:
            self.close()  # the user's pool may be small
        return [done[index] for index in range(len(group))]

    def close(self) -> None:
        conn, self._conn = self._conn, None
        if conn is not None:
            with suppress(*FAILURES):
                conn.close()

    def _settle(self, updates: dict[int, Update], done: Results) -> None:
        try:
            conn = self._conn = self._conn or self._database.connect()
            for round_ in range(_MAX_ROUNDS):
                results = self._round(conn, updates, trust=round_ == 0)
                done |= results
                if len(results) == len(updates):
                    return
                updates = {i: update for i, update in updates.items() if i not in results}
            error = StoreError("A record kept changing under this worker. It will try again.")
        except StoreError as refusal:
            error = refusal
        except Exception as failure:
            error = self._database.explain(failure)
        self.close()
        if len(updates) > 1 and isinstance(error, RowError | DamagedRecord):
            # Halve the group until the bad row fails alone.
            pairs = list(updates.items())
            self._settle(dict(pairs[: len(pairs) // 2]), done)
            self._settle(dict(pairs[len(pairs) // 2 :]), done)
        else:
            done |= dict.fromkeys(updates, error)

    def _round(self, conn: sa.Connection, updates: dict[int, Update], trust: bool) -> Results:
        """The results that stand. Without `trust`, nothing is taken from a hint or a guess."""
        unread = {u.id for u in updates.values() if u.known is None or not trust}
        hinted = {u.id: u.known for u in updates.values() if u.known and u.id not in unread}
        if trust and unread and self._all_new >= _STREAK and self._database.is_postgres:
            guessed = self._claim_unread(conn, updates, unread, hinted)
            if guessed is not None:
                return guessed
        if unread or self._last_read is None:
            found, at = self._records.read(conn, unread)
            self._last_read = (at, time.monotonic())
            self._all_new = 0 if found or not trust else self._all_new + 1
        else:
            found, at = {}, self._moment()
        results, changes = plan(updates, found | hinted, at)
        won: set[str] = set()
        if changes:
            began = time.perf_counter()
            several = self._records.needs_transaction(changes.values())
            with self._database.transaction(conn) if several else nullcontext():
                won = self._records.write(conn, list(changes.values()))
            self._report(began, len(changes))
        # Only a write proves that a hint was right.
        lost = (changes.keys() | hinted.keys()) - won
        return {i: r for i, r in results.items() if updates[i].id not in lost} if lost else results

    def _claim_unread(
        self,
        conn: sa.Connection,
        updates: dict[int, Update],
        unread: set[str],
        hinted: dict[str, Record],
    ) -> Results | None:
        """Save a round trip by guessing that `unread` are new. None if the group does not suit."""
        at = self._moment()
        results, changes = plan(updates, hinted, at)
        claims = {id for id, change in changes.items() if change.record.state is State.DISPATCHING}
        if at.hold is not None or not unread <= claims:
            return None
        if any(change.attempts or change.decisions for change in changes.values()):
            return None
        streak, self._all_new = self._all_new, 0  # a store that cannot be written can still be read
        began = time.perf_counter()
        won = self._records.write_unread(conn, changes.values(), at.now)
        if won:
            self._report(began, len(won))
        if unread <= won.keys():
            self._all_new = streak
        # A claim's time left is reckoned from the database's own time, and never from the guess.
        return {
            i: Applied(r.before, r.record, won[updates[i].id]) if isinstance(r, Applied) else r
            for i, r in results.items()
            if updates[i].id in won
        }

    def _report(self, began: float, records: int) -> None:
        with suppress(Exception):  # a broken hook must not make a commit look like a failure
            self._committed(time.perf_counter() - began, records)

    def _moment(self) -> Moment:
        """The database's clock, from its last reading. It is a little slow, if anything."""
        assert self._last_read is not None
        at, then = self._last_read
        return Moment(at.now + time.monotonic() - then, at.hold)
