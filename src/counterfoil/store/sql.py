"""The effect store on SQLite and PostgreSQL."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, Self

import sqlalchemy as sa

from counterfoil.core.errors import DamagedRecord, StoreError
from counterfoil.core.record import Applied, Attempt, Cause, Decision, Record, Step
from counterfoil.core.values import State
from counterfoil.store import migrations, rows
from counterfoil.store.database import Database
from counterfoil.store.delay_schema import INCARNATION
from counterfoil.store.group_commit import GroupCommit
from counterfoil.store.protocol import Count, Filter, History
from counterfoil.store.records import HOLD, Records
from counterfoil.store.schema import UNSUCCESSFUL, Names, Tables
from counterfoil.store.updates import Update, Updater


class SqlStore:
    """Records in SQL tables. Nothing connects until it is opened.

    Args:
        target: A URL, or a synchronous SQLAlchemy engine.
        schema: The PostgreSQL schema of the tables.
        prefix: What the name of each table begins with.
        migrate: Whether opening the store creates or upgrades its tables.
    """

    keeps_history = True

    def __init__(
        self,
        target: str | sa.URL | sa.Engine,
        *,
        schema: str | None = None,
        prefix: str = "counterfoil_",
        migrate: bool = True,
    ) -> None:
        self.database = Database(target)
        if schema is not None and not self.database.is_postgres:
            raise ValueError("SQLite has no schemas: leave the schema out, or use a prefix.")
        self.names = Names(prefix, schema)
        self.tables = Tables(self.names)
        self.records = Records(self.database, self.tables)
        # Told the seconds and the number of records of each commit, on the commit thread.
        self.on_commit: Callable[[float, int], None] = lambda _seconds, _records: None
        self._updater = Updater(self.database, self.records, lambda *a: self.on_commit(*a))
        self._migrate = migrate
        self._users = 0
        self._lock = threading.Lock()
        self._commits: GroupCommit[Update, Applied] | None = None

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        await asyncio.to_thread(self._open)

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    def _open(self) -> None:
        with self._lock:
            if self._commits is None:
                try:
                    self._check_tables()
                except BaseException:
                    self.database.dispose()
                    raise
                self._commits = GroupCommit(self._updater)
            self._users += 1

    def _check_tables(self) -> None:
        if self._migrate:
            migrations.upgrade(self.database, self.names)
        elif not migrations.is_current(self.database, self.names):
            raise StoreError(
                f"The tables in {self.database.name} are missing or out of date. "
                "Run: counterfoil migrate"
            )

    def _close(self) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)
            if self._users == 0 and self._commits is not None:
                commits, self._commits = self._commits, None
                commits.stop()
                self._updater.close()
                self.database.dispose()

    async def update(self, command_id: str, step: Step, known: Record | None = None) -> Applied:
        if self._commits is None:
            raise StoreError("The store is not open. Use it in a worker, or with `async with`.")
        return await self._commits.submit(Update(command_id, step, known))

    async def history(self, command_id: str) -> History:
        attempts, decisions = self.tables.attempts, self.tables.decisions
        earlier = await self.database.rows(
            sa.select(attempts).where(attempts.c.id == command_id).order_by(attempts.c.number)
        )
        decided = await self.database.rows(
            sa.select(decisions).where(decisions.c.id == command_id).order_by(decisions.c.position)
        )
        return History(
            [
                Attempt._make(r)._replace(cause=Cause(r.cause), state=State(r.state))
                for r in earlier
            ],
            [Decision._make(row[:-1]) for row in decided],
        )

    async def find(self, where: Filter, after: str | None, limit: int) -> list[Record]:
        table = self.tables.records
        query = sa.select(table).where(*conditions(self, where)).order_by(table.c.id).limit(limit)
        if after is not None:
            query = query.where(table.c.id > after)
        return [self.records.revive(row) for row in await self.database.rows(query)]

    async def due(self, commands: Collection[str], limit: int) -> list[Record]:
        c = self.tables.records.c
        query = (
            sa.select(self.tables.records)
            .where(c.due_at <= self.database.now, c.command.in_(list(commands)))
            .order_by(c.due_at)
            .limit(limit)
        )
        due = []
        for row in await self.database.rows(query):
            # It stays due, and must not stop the sweep. Whoever asks for it is told.
            with suppress(DamagedRecord):
                due.append(self.records.revive(row))
        return due

    async def counts(self, states: Collection[State] = ()) -> list[Count]:
        c = self.tables.records.c
        age = self.database.now - sa.func.min(c.updated_at)
        query = (
            sa.select(c.command, c.state, sa.func.count(), age)
            .where(*conditions(self, Filter(states=states)))
            .group_by(c.command, c.state)
        )
        return sorted(Count(r[0], State(r[1]), r[2], r[3]) for r in await self.database.rows(query))

    async def held_since(self) -> float | None:
        """When the hold began, if there is one."""
        return (await self.database.ask(lambda conn: self.records.read(conn, ())))[1].hold

    async def hold(self) -> None:
        """Count an id with no record as ambiguous, as is right after restoring a backup."""
        await asyncio.to_thread(self._set_hold, True)

    async def lift_hold(self) -> None:
        await asyncio.to_thread(self._set_hold, False)

    def _set_hold(self, held: bool) -> None:
        settings = self.tables.settings
        with self.database.write() as conn:
            conn.execute(settings.delete().where(settings.c.name == HOLD))
            if held:
                now = conn.scalar(sa.select(self.database.now))
                conn.execute(settings.insert().values(name=HOLD, value=repr(now)))
                # Receipts of delayed commands carry this, so those from before can say so.
                conn.execute(settings.delete().where(settings.c.name == INCARNATION))
                conn.execute(settings.insert().values(name=INCARNATION, value=uuid.uuid4().hex))


def conditions(store: SqlStore, where: Filter) -> list[Any]:
    """`where` as conditions on the records table."""
    c, now = store.tables.records.c, store.database.now
    found: list[Any] = []
    if where.states:
        found.append(c.state.in_([str(state) for state in where.states]))
        if State.SUCCEEDED not in where.states:
            found.append(sa.text(UNSUCCESSFUL))  # lets the planner use the partial index
    if where.command is not None:
        found += [c.id > f"{where.command}:", c.id < f"{where.command};"]
    if where.workflow_id is not None:
        position = sa.func.strpos if store.database.is_postgres else sa.func.instr
        waiting = position(c.waiters, f",{rows.encode(where.workflow_id)},") > 0
        found.append((c.workflow_id == where.workflow_id) | waiting)
    if where.older_than is not None:
        found.append(c.updated_at <= now - where.older_than)
    if where.newer_than is not None:
        found.append(c.updated_at >= now - where.newer_than)
    if where.since is not None:
        found.append(c.updated_at >= where.since)
    if where.until is not None:
        found.append(c.updated_at < where.until)
    if where.flagged:
        found.append(c.flag.is_not(None))
    return found
