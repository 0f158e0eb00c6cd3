"""Stores the decisions that are not carried out at once: those in bulk, and those to approve.

A request lists each of its subjects as its author saw it. It is kept in the store, so that any
process can show it, approve it, or finish it after a crash.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from counterfoil.store.sql.console_schema import ConsoleTables
from counterfoil.store.sql.store import SqlStore

T = TypeVar("T")

READY = "ready"
APPLIED = "applied"
LEASE_SECONDS = 30.0
_DAY = 86400.0
# What somebody saw at the provider is too old to act on after this long.
_OPEN_FOR = 3 * _DAY
_KEPT_FOR = 30 * _DAY


class Stage(StrEnum):
    PREVIEW = "preview"
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    DECLINED = "declined"
    EXPIRED = "expired"


class Item(NamedTuple):
    """A record or a message in a request. `value` is a corrected input, through the codec."""

    subject: str
    seen: str
    result: str = READY
    value: str | None = None


class Request(NamedTuple):
    request_id: str
    action: str
    state: str
    reason: str
    asked_by: str
    asked_at: float
    needs_approval: bool
    orphans: bool
    answered_by: str | None
    lease_until: float | None
    now: float
    size: int

    @property
    def by(self) -> str:
        """The name that is kept with each decision."""
        approval = f", approved by {self.answered_by}" if self.answered_by else ""
        return self.asked_by + approval

    @property
    def stage(self) -> Stage:
        unanswered = self.state in (Stage.PREVIEW, Stage.WAITING)
        expired = unanswered and self.now > self.asked_at + _OPEN_FOR
        return Stage.EXPIRED if expired else Stage(self.state)

    @property
    def is_interrupted(self) -> bool:
        return self.state == Stage.RUNNING and (self.lease_until or 0.0) < self.now

    def is_from(self, user: str) -> bool:
        return self.asked_by.casefold() == user.casefold()


class Requests:
    def __init__(self, store: SqlStore) -> None:
        tables = ConsoleTables(store.names)
        self._database = store.database
        self._requests, self._items = tables.requests, tables.request_items

    async def add(self, stage: Stage, items: Sequence[Item], **fields: Any) -> str:
        """Store a request whose other columns are `fields`, and delete those that are old."""
        request_id, c, now = secrets.token_hex(12), self._requests.c, self._database.now
        values = {"request_id": request_id, "state": str(stage), "asked_at": now, **fields}

        def write(conn: sa.Connection) -> None:
            kept_for = sa.case((c.state == Stage.PREVIEW.value, _OPEN_FOR), else_=_KEPT_FOR)
            old = sa.select(c.request_id).where(c.asked_at < now - kept_for)
            for table in (self._items, self._requests):
                conn.execute(table.delete().where(table.c.request_id.in_(old)))
            conn.execute(self._requests.insert().values(values))
            rows = [{"request_id": request_id, **item._asdict()} for item in items]
            conn.execute(self._items.insert(), rows)

        await self._write(write)
        return request_id

    async def get(self, request_id: str) -> Request | None:
        return next(iter(await self._find(self._requests.c.request_id == request_id)), None)

    async def recent(self) -> list[Request]:
        c = self._requests.c
        return await self._find(c.state.not_in([Stage.PREVIEW.value, Stage.WAITING.value]))

    async def waiting(self, subject: str | None = None) -> list[Request]:
        """The requests that wait for approval, or only those that are about `subject`."""
        c, items = self._requests.c, self._items.c
        where = [c.state == Stage.WAITING.value, c.asked_at >= self._database.now - _OPEN_FOR]
        if subject is not None:
            about = sa.select(items.request_id).where(items.subject == subject)
            where.append(c.request_id.in_(about))
        return await self._find(*where)

    async def items(self, request_id: str, result: str, after: str, limit: int) -> list[Item]:
        """A page of a request's items, or of those with one `result`."""
        c = self._items.c
        query = sa.select(c.subject, c.seen, c.result, c.value).order_by(c.subject).limit(limit)
        query = query.where(c.request_id == request_id, c.subject > after)
        rows = await self._database.rows(query.where(c.result == result) if result else query)
        return [Item(*row) for row in rows]

    async def results(self, request_id: str) -> Counter[str]:
        c = self._items.c
        query = sa.select(c.result, sa.func.count()).where(c.request_id == request_id)
        return Counter(dict(await self._database.rows(query.group_by(c.result))))

    async def move(self, request: Request, stage: Stage, **fields: Any) -> bool:
        """Change the stage, unless somebody else has acted on the request since it was read."""
        c = self._requests.c
        lease = self._database.now + LEASE_SECONDS if stage is Stage.RUNNING else None
        unchanged = [c.request_id == request.request_id, c.state == request.state]
        if request.is_interrupted:
            unchanged.append(sa.func.coalesce(c.lease_until, 0.0) < self._database.now)
        update = self._requests.update().values(state=str(stage), lease_until=lease, **fields)

        def write(conn: sa.Connection) -> bool:
            moved = conn.execute(update.where(*unchanged)).rowcount == 1
            if moved and stage in (Stage.DONE, Stage.DECLINED):
                own = self._items.c.request_id == request.request_id
                conn.execute(self._items.update().where(own).values(value=None))
            return moved

        return await self._write(write)

    async def note(self, request_id: str, results: Mapping[str, str]) -> None:
        """Save the results of some subjects, and renew the lease of whoever is working on them."""
        c, requests = self._items.c, self._requests

        def write(conn: sa.Connection) -> None:
            for result in set(results.values()):
                subjects = [subject for subject in results if results[subject] == result]
                where = (c.request_id == request_id, c.subject.in_(subjects), c.result != APPLIED)
                conn.execute(self._items.update().where(*where).values(result=result))
            renewal = requests.update().values(lease_until=self._database.now + LEASE_SECONDS)
            conn.execute(renewal.where(requests.c.request_id == request_id))

        await self._write(write)

    async def _find(self, *where: Any) -> list[Request]:
        c = self._requests.c
        size = sa.select(sa.func.count()).where(self._items.c.request_id == c.request_id)
        query = sa.select(self._requests, self._database.now, size.scalar_subquery()).where(*where)
        rows = await self._database.rows(query.order_by(c.asked_at.desc()).limit(200))
        return [Request(*row) for row in rows]

    async def _write(self, work: Callable[[sa.Connection], T]) -> T:
        def in_transaction() -> T:
            with self._database.write(brief=True) as conn:
                return work(conn)

        return await asyncio.to_thread(in_transaction)
