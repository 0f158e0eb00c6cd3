"""The awaits table. Every write is one compare-and-set, durable when it returns."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from counterfoil.awaits.rules import AnswerRules, Await, AwaitState, Stamp
from counterfoil.core.errors import StoreError
from counterfoil.store.database import DURABLY
from counterfoil.store.schema import ID, Names, _partial
from counterfoil.store.sql import SqlStore

_OPEN = "state = 'OPEN'"
_SEALED = ("payload", "ticket", "answer", "reserve")
_PLAIN = ("id", "step", "created_at", "updated_at", "deadline", "assignee", "tenant", "wake_at")
_DETAIL = ("opener", "terms", "stamp", "reserve_stamp", "taken", "refused")
_PRUNED_AT_ONCE = 1000


class AwaitTables:
    def __init__(self, names: Names) -> None:
        self.metadata = sa.MetaData(schema=names.schema)
        self.awaits = sa.Table(
            names("awaits"),
            self.metadata,
            sa.Column("id", ID, primary_key=True),
            sa.Column("step", sa.Text, nullable=False),
            sa.Column("state", sa.Text, nullable=False),
            sa.Column("created_at", sa.Double, nullable=False),
            sa.Column("updated_at", sa.Double, nullable=False),
            sa.Column("deadline", sa.Double),
            sa.Column("assignee", sa.Text),
            sa.Column("tenant", sa.Text),
            sa.Column("payload", sa.Text),
            sa.Column("ticket", sa.Text),
            sa.Column("answer", sa.Text),
            sa.Column("reserve", sa.Text),
            sa.Column("wake_at", sa.Double),
            sa.Column("version", sa.BigInteger, nullable=False),
            sa.Column("waiters", sa.Text),
            sa.Column("detail", sa.Text, nullable=False),
            _partial(names("awaits_open"), _OPEN, "id"),
            _partial(names("awaits_wake"), "wake_at IS NOT NULL", "wake_at"),
        )


class AwaitStore:
    """The awaits of a SQL store that is open."""

    def __init__(self, store: SqlStore) -> None:
        self._rows = store.database.rows
        self._table = AwaitTables(store.names).awaits
        self._now = store.database.now
        postgres = store.database.is_postgres
        self._insert = postgresql.insert if postgres else sqlite.insert
        # What a write returns for each row, so that its commit is synchronous.
        self._durably: Any = sa.literal_column(DURABLY if postgres else "1")

    async def read(self, id: str) -> tuple[Await | None, float]:
        """The record, if there is one, and the database's time."""
        clock = sa.select(self._now.label("now")).subquery()
        joined = clock.outerjoin(self._table, self._table.c.id == id)
        [row] = await self._rows(sa.select(clock.c.now, self._table).select_from(joined))
        return None if row.id is None else _revive(row), row.now

    async def swap(self, old: Await | None, new: Await) -> Await | None:
        """Store `new` if the record is still `old`. Returns None if another writer came first."""
        c, new = self._table.c, replace(new, version=old.version + 1 if old else 1)
        write: Any
        if old is None:
            write = self._insert(self._table).on_conflict_do_nothing()
        else:
            write = self._table.update().where(c.id == old.id, c.version == old.version)
        return new if await self._rows(write.values(_row(new)).returning(self._durably)) else None

    async def update(self, id: str, rule: Callable[[Await, float], Await]) -> tuple[Await, float]:
        """Apply `rule`, which must be safe to apply twice, to a record that exists."""
        while True:
            record, now = await self.read(id)
            if record is None:
                raise StoreError(f"The await {id} was deleted while it was in use.")
            new = rule(record, now)
            if stored := (record if new == record else await self.swap(record, new)):
                return stored, now

    async def find_open(self, after: str | None, limit: int, **equal: str | None) -> list[Await]:
        c = self._table.c
        query = sa.select(self._table).where(*self._open()).order_by(c.id).limit(limit)
        query = query.where(*(c[name] == text for name, text in equal.items() if text is not None))
        if after is not None:
            query = query.where(c.id > after)
        return [_revive(row) for row in await self._rows(query)]

    async def count_open(self) -> dict[str, int]:
        """How many awaits of each step can still be answered."""
        step = self._table.c.step
        query = sa.select(step, sa.func.count()).where(*self._open()).group_by(step)
        return {row[0]: row[1] for row in await self._rows(query)}

    async def lease_unwoken(self, older_than: float, lease: float, limit: int) -> list[Await]:
        """Records whose waiters are still owed a wake-up, hidden from other sweeps for a while."""
        c = self._table.c
        owed = c.wake_at <= self._now - older_than
        due = await self._rows(sa.select(c.id).where(owed).order_by(c.wake_at).limit(limit))
        if not due:
            return []
        take = self._table.update().where(c.id.in_([row.id for row in due]), owed)
        take = take.values(wake_at=self._now + lease, version=c.version + 1)
        return [_revive(row) for row in await self._rows(take.returning(self._table))]

    async def prune(self, older_than: float, *, dry_run: bool = False) -> int:
        """Erase the payloads of awaits that ended that many seconds ago. The records stay."""
        c = self._table.c
        holds = sa.or_(*(c[name].is_not(None) for name in _SEALED))
        where = self._ended(self._now - older_than) & holds
        if dry_run:
            return int((await self._rows(sa.select(sa.func.count()).where(where)))[0][0])
        count, after = 0, ""
        page = sa.select(c.id).where(where).order_by(c.id).limit(_PRUNED_AT_ONCE)
        while found := [row.id for row in await self._rows(page.where(c.id > after))]:
            count, after = count + await self._blank(where & c.id.in_(found)), found[-1]
        return count

    async def erase(self, id: str) -> bool:
        """Erase the payloads of an await that has ended, or withdraw an early answer."""
        c = self._table.c
        early = self._table.delete().where(c.id == id, c.state == str(AwaitState.EARLY))
        if await self._rows(early.returning(self._durably)):
            return True
        return await self._blank((c.id == id) & self._ended(self._now)) > 0

    async def _blank(self, where: Any) -> int:
        c = self._table.c
        blank = {**dict.fromkeys(_SEALED), "version": c.version + 1}
        update = self._table.update().where(where).values(blank)
        return len(await self._rows(update.returning(self._durably)))

    def _open(self) -> list[Any]:
        return [sa.text(_OPEN), self._table.c.deadline > self._now]

    def _ended(self, before: Any) -> Any:
        c = self._table.c
        # An answer that a workflow has yet to read is not over.
        read = (c.state == str(AwaitState.COMPLETED)) & c.waiters.is_(None)
        unanswered = c.state.in_([str(AwaitState.TIMED_OUT), str(AwaitState.CANCELLED)])
        abandoned = (c.state == str(AwaitState.OPEN)) & (c.deadline <= before)
        return ((read | unanswered) & (c.updated_at <= before)) | abandoned


def _row(record: Await) -> dict[str, Any]:
    return {name: getattr(record, name) for name in (*_PLAIN, *_SEALED, "version")} | {
        "state": str(record.state),
        "waiters": json.dumps(record.waiters) if record.waiters else None,
        "detail": json.dumps({name: getattr(record, name) for name in _DETAIL}),
    }


def _revive(row: Any) -> Await:
    opener, terms, stamp, reserve_stamp, taken, refused = map(json.loads(row.detail).get, _DETAIL)
    return Await(
        **{name: getattr(row, name) for name in (*_PLAIN, *_SEALED, "version")},
        state=AwaitState(row.state),
        waiters=tuple(tuple(waiter) for waiter in json.loads(row.waiters or "[]")),
        opener=opener and tuple(opener),
        terms=terms and AnswerRules(*terms),
        stamp=stamp and Stamp(*stamp),
        reserve_stamp=reserve_stamp and Stamp(*reserve_stamp),
        taken=taken,
        refused=refused,
    )
