"""The table of awaits. Every write is durable when it returns."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from counterfoil.awaits.rules import AnswerRules, Await, AwaitState, Stamp
from counterfoil.core.errors import DamagedRecord, StoreError
from counterfoil.core.record import Moment
from counterfoil.store.sql.await_schema import OPEN, AwaitTables
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.schema import Names
from counterfoil.store.sql.store import SqlStore
from counterfoil.store.sql.unit_of_work import Updated
from counterfoil.store.sql.versioned import VersionedTable

_ENCODED = ("payload", "ticket", "answer", "reserve")
_DETAIL = ("opener", "terms", "stamp", "reserve_stamp", "taken", "refused")
_PRUNED_AT_ONCE = 1000


class AwaitRows(VersionedTable[Await, Await]):
    """Converts between awaits and their rows."""

    noun = "await"

    def __init__(self, database: Database, names: Names) -> None:
        super().__init__(database, names, AwaitTables(names).awaits)

    def from_row(self, row: Sequence[Any]) -> Await:
        columns = dict(zip(self.table.c.keys(), row, strict=False))
        detail = json.loads(columns.pop("detail"))
        state, waiters = columns.pop("state"), json.loads(columns.pop("waiters") or "[]")
        opener, terms, stamp, reserve_stamp, taken, refused = map(detail.get, _DETAIL)
        return Await(
            **columns,
            state=AwaitState(state),
            waiters=tuple((namespace, workflow_id) for namespace, workflow_id in waiters),
            opener=opener and tuple(opener),
            terms=terms and AnswerRules(*terms),
            stamp=stamp and Stamp(*stamp),
            reserve_stamp=reserve_stamp and Stamp(*reserve_stamp),
            taken=taken,
            refused=refused,
            unknown_detail={name: detail[name] for name in detail if name not in _DETAIL},
        )

    def to_row(self, change: Await) -> Sequence[Any]:
        detail = change.unknown_detail | {name: getattr(change, name) for name in _DETAIL}
        values = vars(change) | {
            "state": str(change.state),
            "waiters": json.dumps(change.waiters) if change.waiters else None,
            "detail": json.dumps(detail),
        }
        return [values[column.name] for column in self.table.c]

    def stage(
        self, change: Await, stored: Await | None, earlier: Await | None
    ) -> tuple[Await, Await]:
        if stored is None:
            new = replace(change, version=1)
        else:
            new = replace(change, version=stored.version + 1, unknown_detail=stored.unknown_detail)
        return new, new


class AwaitStore:
    """The awaits of a SQL store that is open."""

    def __init__(self, store: SqlStore) -> None:
        self._database = store.database
        self._updater = store.updater(AwaitRows)
        self._table = self._updater.table.table
        self._now = store.database.now

    async def apply(
        self, id: str, rule: Callable[[Await | None, float], Await | None]
    ) -> Updated[Await]:
        """Apply `rule` atomically. It is given the record, or None, and the database's time."""

        def change(record: Await | None, at: Moment) -> Await | None:
            new = rule(record, at.now)
            return None if new == record else new

        return await self._updater.update(id, change)

    async def read(self, id: str) -> tuple[Await | None, float]:
        """The record, if there is one, and the database's time."""
        record, _, now = await self.apply(id, lambda record, _: record)
        return record, now

    async def update(self, id: str, rule: Callable[[Await, float], Await]) -> tuple[Await, float]:
        """Apply `rule` to a record that must exist. Returns the record and the database's time."""
        _, record, now = await self.apply(id, lambda record, now: record and rule(record, now))
        if record is None:
            raise StoreError(f"The await {id} was deleted while it was in use.")
        return record, now

    async def swap(self, old: Await | None, new: Await) -> Await | None:
        """Store `new` if the record is still `old`. Returns None if another writer came first."""
        before, after, _ = await self.apply(new.id, lambda found, _: new if found == old else found)
        return after if before == old else None

    async def find_open(self, after: str | None, limit: int, **equal: str | None) -> list[Await]:
        """A page of the awaits that can still be answered. Damaged rows are logged and left out."""
        labels = [self._table.c[name] == text for name, text in equal.items() if text is not None]
        return await self._updater.table.find([*self._open(), *labels], after, limit)

    async def count_open(self) -> dict[str, int]:
        """How many awaits of each step can still be answered."""
        step = self._table.c.step
        query = sa.select(step, sa.func.count()).where(*self._open()).group_by(step)
        return {row[0]: row[1] for row in await self._database.rows(query)}

    async def lease_unwoken(self, older_than: float, lease: float, limit: int) -> list[Await]:
        """Records whose waiters are still owed a wake-up, hidden from other sweeps for a while."""
        c = self._table.c
        owed = c.wake_at <= self._now - older_than
        due = sa.select(c.id).where(owed).order_by(c.wake_at).limit(limit)
        # Most sweeps find nothing, and a read takes no lock.
        if not await self._database.rows(due):
            return []
        lease_them = self._table.update().values(wake_at=self._now + lease, version=c.version + 1)
        lease_them = lease_them.where(c.id.in_(due.with_for_update(skip_locked=True)))
        leased = []
        for row in await self._write(lease_them.returning(self._table)):
            with suppress(DamagedRecord):
                leased.append(self._updater.table.decode(row))
        return leased

    async def prune(self, older_than: float, *, dry_run: bool = False) -> int:
        """Erase the payloads of awaits that ended that many seconds ago. The records stay."""
        c = self._table.c
        holds = sa.or_(*(c[name].is_not(None) for name in _ENCODED))
        where = self._ended(self._now - older_than) & holds
        if dry_run:
            return int((await self._database.rows(sa.select(sa.func.count()).where(where)))[0][0])
        count, after = 0, ""
        page = sa.select(c.id).where(where).order_by(c.id).limit(_PRUNED_AT_ONCE)
        while found := [row.id for row in await self._database.rows(page.where(c.id > after))]:
            # A locked row is left for the next prune.
            free = sa.select(c.id).where(where, c.id.in_(found)).with_for_update(skip_locked=True)
            count += await self._blank(c.id.in_(free))
            after = found[-1]
        return count

    async def erase(self, id: str) -> bool:
        """Erase the payloads of an await that has ended, or withdraw an early answer."""
        c = self._table.c
        early = self._table.delete().where(c.id == id, c.state == str(AwaitState.EARLY))
        if await self._write(early.returning(c.id)):
            return True
        return await self._blank((c.id == id) & self._ended(self._now)) > 0

    async def _blank(self, where: Any) -> int:
        c = self._table.c
        blank = {**dict.fromkeys(_ENCODED), "version": c.version + 1}
        update = self._table.update().where(where).values(blank)
        return len(await self._write(update.returning(c.id)))

    async def _write(self, statement: sa.Executable) -> Sequence[Any]:
        def write() -> Sequence[Any]:
            with self._database.write(brief=True) as conn:
                return conn.execute(statement).all()

        return await asyncio.to_thread(write)

    def _open(self) -> list[Any]:
        return [sa.text(OPEN), self._table.c.deadline > self._now]

    def _ended(self, before: Any) -> Any:
        c = self._table.c
        # An answer that a workflow has yet to read is not over.
        read = (c.state == str(AwaitState.COMPLETED)) & c.waiters.is_(None)
        unanswered = c.state.in_([str(AwaitState.TIMED_OUT), str(AwaitState.CANCELLED)])
        abandoned = (c.state == str(AwaitState.OPEN)) & (c.deadline <= before)
        return ((read | unanswered) & (c.updated_at <= before)) | abandoned
