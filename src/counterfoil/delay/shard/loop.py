"""The loop that runs a shard: it applies queued commands and publishes due messages."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from counterfoil.common.loops import FailureLog
from counterfoil.core.admission import Caller
from counterfoil.core.errors import (
    StoreError,
)
from counterfoil.delay.model.ids import task_queue_of
from counterfoil.delay.model.options import DelayOptions
from counterfoil.delay.shard.applying import apply_next, resume_unlocked
from counterfoil.delay.shard.publisher import RoutePublisher
from counterfoil.delay.sql.log import Log
from counterfoil.delay.sql.repository import (
    LEASE,
    ShardRepository,
    ShardWork,
)
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import Fenced
from counterfoil.engine.attempt import clock
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import in_thread
from counterfoil.store.sql.group_commit import GroupCommit

T = TypeVar("T")

_POLL = 0.1
_BUSY_POLL = 0.02
_AFTER_ERROR = 1.0
# A stopping shard waits this long for its calls. The next owner settles any that take longer.
_HANDOVER = 2.0


class Shard:
    """One worker's ownership of one shard. Make it on the event loop that will run it."""

    def __init__(
        self,
        name: str,
        sql: DelaySql,
        engine: Engine,
        commands: Mapping[str, Callable[..., Any]],
        namespace: str,
        options: DelayOptions,
    ) -> None:
        self._name = name
        self._sql = sql
        self._engine = engine
        self._commands = commands
        self._options = options
        self._caller = Caller(namespace, task_queue_of(name))
        loop = asyncio.get_running_loop()
        self._repository = ShardRepository(
            sql, name, lambda applied: loop.call_soon_threadsafe(engine.announce, applied)
        )
        self._routes: dict[str, RoutePublisher] = {}
        self._slots_freed = asyncio.Event()
        # A database that hangs must not fill the event loop's default pool with shards.
        self._sql_thread = ThreadPoolExecutor(1, "counterfoil-shard")
        self._locks_checked = clock()
        self._commits: GroupCommit[ShardWork, Any] = GroupCommit(self._repository.commit)

    async def run(self) -> None:
        """Own the shard until it is idle, another worker takes it, or this worker stops."""
        try:
            with contextlib.suppress(Fenced):
                await self._own()
        finally:
            await asyncio.shield(self._engine.spawn(self._release()))

    async def _own(self) -> None:
        owned, failures = False, FailureLog(f"The shard {self._name}")
        last_busy = renewed = clock()
        idle = self._options.idle.total_seconds()
        while not self._engine.stopping:
            try:
                if not owned:
                    await self._in_sql_thread(self._repository.acquire)
                    owned = True
                if clock() - renewed > LEASE / 3:
                    await self._commits.submit(self._repository.renew)
                    renewed = clock()
                self._slots_freed.clear()
                busy, pause, next_in = await self._poll()
                failures.succeeded()
            except StoreError as error:
                failures.failed(error)
                busy, pause, next_in = True, _AFTER_ERROR, 0.0
            if busy or self._repository.deferred.message_ids or self._tasks():
                last_busy = clock()
            elif clock() - last_busy > idle and next_in > idle:
                return
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._slots_freed.wait()

    async def _poll(self) -> tuple[bool, float, float]:
        """Do one round of work.

        Returns whether there was any, the seconds to pause, and the seconds until a message is due.
        """
        repository = self._repository
        if repository.deferred.message_ids and clock() - self._locks_checked > _AFTER_ERROR:
            resume = partial(resume_unlocked, deferred=repository.deferred)
            repository.deferred, self._locks_checked = await self._commits.submit(resume), clock()
        now, lag, outbox, wake_at, due_by = await self._query(self._repository.read_progress)
        started = False
        for route, at in wake_at.items():
            if at <= due_by:
                started |= await self._start(route, due_by)
        if outbox:
            await self._in_sql_thread(Log(self._sql).drain, self._name)
        if lag or outbox:
            rules = self._options.operations
            repository.deferred = await self._commits.submit(
                partial(
                    apply_next, deferred=repository.deferred, custom=rules, commands=self._commands
                )
            )
            return True, 0.0, 0.0
        next_in = min(wake_at.values(), default=float("inf")) - now
        ahead = [at - now for at in wake_at.values() if at > now]
        return started, _BUSY_POLL if started else max(min([_POLL, *ahead]), 0.002), next_in

    async def _start(self, route: str, due_by: float) -> bool:
        if route not in self._routes:
            self._routes[route] = RoutePublisher(
                route,
                partial(self._commands.get, route),
                self._engine,
                self._caller,
                self._options,
                self._commits,
                self._slots_freed,
            )
        publisher = self._routes[route]
        room = publisher.room()
        if room <= 0:
            return False
        due = await self._query(
            partial(self._repository.due, route, due_by, publisher.running_or_paused(), room)
        )
        publisher.backlog = len(due) == room
        if due:
            publisher.start(due)
        return bool(due)

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [task for publisher in self._routes.values() for task in publisher.tasks]

    async def _in_sql_thread(self, fn: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._sql_thread, fn, *args)

    async def _query(self, work: Callable[[sa.Connection], T]) -> T:
        return await self._in_sql_thread(self._sql.database.query, work)

    async def _release(self) -> None:
        give_up = clock() + _HANDOVER
        try:
            # A call that ends starts another task, which updates its message.
            while (running := self._tasks()) and clock() < give_up:
                await asyncio.wait(running, timeout=give_up - clock())
            with contextlib.suppress(Fenced, StoreError):
                await self._commits.submit(
                    partial(self._repository.release, calls_in_flight=bool(running))
                )
        finally:
            for publisher in self._routes.values():
                publisher.close()
            self._sql_thread.shutdown(wait=False)
            await in_thread(self._commits.stop, ())
