"""The effect store on SQLite and PostgreSQL."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Collection, Sequence
from itertools import cycle
from typing import Any, Self, TypeVar

import sqlalchemy as sa

from counterfoil.core.errors import StoreError
from counterfoil.core.record import Applied, Attempt, Cause, Change, Decision, Record, Step
from counterfoil.core.values import State
from counterfoil.store import rows
from counterfoil.store.protocol import Count, Filter, History
from counterfoil.store.sql import migrations
from counterfoil.store.sql.database import Database
from counterfoil.store.sql.delay_schema import INCARNATION
from counterfoil.store.sql.evidence import SqlEvidence, has_had_key
from counterfoil.store.sql.first_tries import FirstTries
from counterfoil.store.sql.forks import ForkAware
from counterfoil.store.sql.records import Records
from counterfoil.store.sql.schema import FLAGGED, HOLD, UNSUCCESSFUL, WAITED_FOR, Names
from counterfoil.store.sql.unit_of_work import UnitOfWork, isolate, transact
from counterfoil.store.sql.updates import Updater
from counterfoil.store.sql.versioned import Row, RowChange, VersionedTable

T = TypeVar("T")
Item = TypeVar("Item")
RecordUnit = UnitOfWork[Record, Change]


class SqlStore(ForkAware):
    """Keeps records in SQL tables. Nothing connects until it is opened.

    Args:
        target: A URL, or a synchronous SQLAlchemy engine.
        schema: The PostgreSQL schema of the tables.
        prefix: What the name of each table begins with.
        migrate: Whether opening the store creates or upgrades its tables.

    Raises:
        ValueError: The URL, the schema or the prefix cannot be used.
        TypeError: `target` is neither a URL nor a synchronous engine.
    """

    keeps_history = True
    # `CommandTester` skips waits by putting the clock this many seconds ahead.
    ahead = 0.0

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
        self.records = Records(self.database, self.names)
        self.tables = self.records.tables
        self.kept_evidence = SqlEvidence(self.database, self.names, self.tables)
        # The commit thread calls this with the seconds and the number of records of each commit.
        self.on_commit: Callable[[float, int], None] = lambda _seconds, _records: None
        self._updater = Updater(self.records, lambda *commit: self.on_commit(*commit))
        self._updaters: dict[object, Updater[Any, Any]] = {Records: self._updater}
        # Lists take turns at these. Each keeps to one, which writes its sets in their order.
        self._set_writers = [
            FirstTries(self.database, self.names, lambda *commit: self.on_commit(*commit))
            for _ in range(2 if self.database.is_postgres else 1)
        ]
        self._next_set_writer = cycle(self._set_writers).__next__
        self._migrate = migrate
        self._users = 0
        self._lock = threading.Lock()
        super().__init__()

    def after_fork_in_child(self) -> None:
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        """Whether `open` has been called more often than `close`."""
        return self._users > 0

    def sets(self) -> FirstTries | None:
        """The next list's writer of sets, unless `update` is replaced and must see every write."""
        is_own = getattr(self.update, "__func__", None) is SqlStore.update
        return self._next_set_writer() if self.is_open and is_own else None

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        """Connect, and check or migrate the tables. Pair each call with one `close`.

        Raises:
            StoreError: The database cannot be used, or its tables are not at this revision.
        """
        await asyncio.to_thread(self._open)

    async def close(self) -> None:
        """Undo one `open`. The last call finishes the queued updates, and disconnects."""
        await asyncio.to_thread(self._close)

    def _open(self) -> None:
        with self._lock:
            if not self._users:
                try:
                    self._check_tables()
                except BaseException:
                    self.database.dispose()
                    raise
            self._users += 1
            self.database.faults.logging = True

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
            if not self._users:
                for writer in self._set_writers:
                    writer.close()
                for updater in list(self._updaters.values()):
                    updater.close()
                self.database.dispose()

    async def update(self, command_id: str, step: Step, known: Record | None = None) -> Applied:
        """Apply a rule to one record atomically, and return once the change is durable.

        Args:
            command_id: The id of the record, which need not exist.
            step: The rule. It runs again if another writer comes first, and its error is raised.
            known: The record as the caller last saw it, which saves a read.

        Raises:
            StoreError: The store is not open or failed, or the record is damaged or stayed locked.
                If the connection was lost, the change may have been committed.
        """
        if not self._users:
            raise StoreError("The store is not open. Use it in a worker, or with `async with`.")
        return Applied(*await self._updater.update(command_id, step, known))

    def updater(
        self, table: Callable[[Database, Names], VersionedTable[Row, RowChange]]
    ) -> Updater[Row, RowChange]:
        """The updater of a feature's table. There is one for each class of table."""
        if table not in self._updaters:
            self._updaters.setdefault(table, Updater(table(self.database, self.names)))
        return self._updaters[table]

    def transact(self, work: Callable[[RecordUnit], T]) -> tuple[T, list[Applied]]:
        """Run `work` in a transaction, and return its result and the records that it changed.

        This blocks. `work` may run several times: see `unit_of_work.transact`.
        """
        result, updated = transact(self.records, work)
        return result, [Applied(*each) for each in updated]

    def transact_each(
        self, work: Callable[[RecordUnit, Sequence[Item]], Sequence[T]], items: Sequence[Item]
    ) -> tuple[list[T | Exception], list[Applied]]:
        """As `transact`, for `work` that returns one result for each item.

        An error takes the place of the results that it affects. An item that the database refuses
        fails alone, so the items may be spread over several transactions.
        """
        applied: list[Applied] = []

        def commit(part: Sequence[Item]) -> Sequence[T]:
            split = len(part) < len(items)
            results, updated = transact(self.records, lambda unit: work(unit, part), split)
            applied.extend(Applied(*each) for each in updated)
            return results

        return isolate(commit, items) if items else [], applied

    async def history(self, command_id: str) -> History:
        """The earlier attempts of a record and all of its decisions, oldest first.

        Args:
            command_id: The id of the record. An unknown id has an empty history.

        Raises:
            StoreError: The store cannot be read, or an attempt is damaged.
        """
        attempts, decisions = self.tables.attempts, self.tables.decisions
        earlier = await self.database.rows(
            sa.select(attempts).where(attempts.c.id == command_id).order_by(attempts.c.number)
        )
        decided = await self.database.rows(
            sa.select(decisions).where(decisions.c.id == command_id).order_by(decisions.c.position)
        )
        try:
            made = [
                Attempt(*r)._replace(cause=Cause(r.cause), state=State(r.state)) for r in earlier
            ]
        except ValueError:
            raise self.records.damage_error(command_id) from None
        return History(made, [Decision(*row[:-1]) for row in decided])

    async def find(self, where: Filter, after: str | None, limit: int) -> list[Record]:
        """A page of records, in order of id. Damaged records are logged and left out.

        Args:
            where: Which records to list.
            after: The last id of the page before, or None for the first page.
            limit: The most records to return.

        Raises:
            StoreError: The store cannot be read.
        """
        return await self.records.find(conditions(self, where), after, limit)

    async def due(self, commands: Collection[str], limit: int) -> list[Record]:
        """Records whose `due_at` has come, the earliest first.

        Damaged and locked records are logged and left out, so that they hide none behind them.

        Args:
            commands: The names of the commands whose records are wanted.
            limit: The most records to return.

        Raises:
            StoreError: The store cannot be used.
        """
        return await self.database.ask(lambda conn: self.records.due(conn, commands, limit))

    async def counts(self, states: Collection[State] = ()) -> list[Count]:
        """How many records each command has in each state.

        Args:
            states: The states to count. By default, all.

        Raises:
            StoreError: The store cannot be read.
        """
        c = self.tables.records.c
        age = self.database.now - sa.func.min(c.updated_at)
        query = (
            sa.select(c.command, c.state, sa.func.count(), age)
            .where(*conditions(self, Filter(states=states or list(State))))
            .group_by(c.command, c.state)
        )
        return sorted(Count(r[0], State(r[1]), r[2], r[3]) for r in await self.database.rows(query))

    async def held_since(self) -> float | None:
        """When the hold began, in epoch seconds, or None if there is no hold.

        Raises:
            StoreError: The store cannot be read.
        """
        return (await self.database.ask(lambda conn: self.records.read_rows(conn, ()))).at.hold

    async def hold(self) -> None:
        """Treat an id with no record as ambiguous. Call this after restoring a backup.

        Raises:
            StoreError: The store cannot be written.
        """
        await asyncio.to_thread(self.transact, self._begin_hold)

    async def lift_hold(self) -> None:
        """End the hold. An id with no record is then sent, even if the store forgot its write.

        Raises:
            StoreError: The store cannot be written.
        """
        settings = self.tables.settings
        delete = settings.delete().where(settings.c.name == HOLD)
        await asyncio.to_thread(self.transact, lambda unit: unit.conn.execute(delete))

    def _begin_hold(self, unit: RecordUnit) -> None:
        settings = self.tables.settings
        unit.load(())
        # Receipts of delayed commands carry the incarnation, so that older ones can be told apart.
        values = {HOLD: repr(unit.at.now), INCARNATION: uuid.uuid4().hex}
        unit.conn.execute(settings.delete().where(settings.c.name.in_(values)))
        unit.conn.execute(settings.insert(), [{"name": k, "value": v} for k, v in values.items()])


def conditions(store: SqlStore, where: Filter) -> list[Any]:
    """`where` as conditions on the records table."""
    c, now = store.tables.records.c, store.database.now
    found: list[Any] = []
    if where.states:
        found.append(c.state.in_([str(state) for state in where.states]))
        if State.SUCCEEDED not in where.states:
            found.append(sa.text(UNSUCCESSFUL))  # This lets the planner use the partial index.
    if where.command is not None:
        found += [c.id > f"{where.command}:", c.id < f"{where.command};"]
    if where.workflow_id is not None:
        position = sa.func.strpos if store.database.is_postgres else sa.func.instr
        waiting = position(c.waiters, f",{rows.encode(where.workflow_id)},") > 0
        # Each part has its own index, which the planners would not use for an OR.
        parts = (
            sa.select(c.id).where(c.workflow_id == where.workflow_id),
            sa.select(c.id).where(sa.text(WAITED_FOR), waiting),
            sa.select(c.id).where(sa.text(f"{UNSUCCESSFUL} AND state = 'DISPATCHING'"), waiting),
        )
        found.append(c.id.in_(sa.union_all(*(part.correlate(None) for part in parts))))
    if where.provider_key is not None:
        latest = c.provider_key == where.provider_key
        found.append(
            has_had_key(store.tables, where.provider_key) if where.earlier_keys else latest
        )
    if where.reference is not None:
        found.append(c.reference == where.reference)
    if where.older_than is not None:
        found.append(c.updated_at <= now - where.older_than)
    if where.newer_than is not None:
        found.append(c.updated_at >= now - where.newer_than)
    if where.since is not None:
        found.append(c.updated_at >= where.since)
    if where.until is not None:
        found.append(c.updated_at < where.until)
    if where.flagged:
        found.append(sa.text(FLAGGED))
    return found
