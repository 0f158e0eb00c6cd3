"""The loop that runs a shard: it applies queued commands and publishes due messages."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from counterfoil.common.logs import describe, log
from counterfoil.common.loops import FailureLog
from counterfoil.common.text import trimmed
from counterfoil.core.admission import Caller
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import (
    CommandConflict,
    CommandFailed,
    DuplicateCommand,
    InvalidCommand,
    StoreError,
)
from counterfoil.core.record import Applied, Record, Step
from counterfoil.delay.model import publishing
from counterfoil.delay.model.destination import with_key
from counterfoil.delay.model.ids import task_queue_of
from counterfoil.delay.model.message import MessageRow, MessageState
from counterfoil.delay.model.options import DelayOptions
from counterfoil.delay.shard.applying import apply_next, no_such_command, resume_unlocked
from counterfoil.delay.sql.log import Log
from counterfoil.delay.sql.repository import (
    LEASE,
    ClaimMessage,
    Due,
    HeldBack,
    SettleMessage,
    ShardRepository,
    ShardWork,
    Withdrawn,
)
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import Fenced
from counterfoil.engine.attempt import clock
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job, in_thread
from counterfoil.store.sql.group_commit import GroupCommit

T = TypeVar("T")

_POLL = 0.1
_BUSY_POLL = 0.02
_AFTER_ERROR = 1.0
# A stopping shard waits this long for its calls. The next owner settles any that take longer.
_HANDOVER = 2.0


class _RouteCalls:
    """One route's calls in progress. A route has its own threads, so it delays no other."""

    def __init__(self, size: int) -> None:
        self.running: dict[str, asyncio.Task[None]] = {}
        self.threads = ThreadPoolExecutor(size, "counterfoil-delay")
        self.backlog = False
        # These sync calls are past their deadline, but still hold a thread.
        self.overrunning: list[Future[Any]] = []
        # A message that met an error is skipped until this time, and uses no slot meanwhile.
        self.paused: dict[str, float] = {}
        self._size = size

    def free_slots(self) -> int:
        """How many calls can start at once. A claim with no free thread would waste an attempt."""
        self.overrunning = [call for call in self.overrunning if not call.done()]
        return self._size - len(self.running) - len(self.overrunning)

    def running_or_paused(self) -> list[str]:
        now = clock()
        self.paused = {message_id: at for message_id, at in self.paused.items() if at > now}
        return [*self.running, *self.paused]


class _MessageExecutor(Executor):
    """Runs one message's sync call in its route's threads, and remembers the call."""

    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self.calls: list[Future[Any]] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self.calls.append(self._threads.submit(fn, *args, **kwargs))
        return self.calls[-1]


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
        self._routes: dict[str, _RouteCalls] = {}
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
            if (
                busy
                or self._repository.deferred.message_ids
                or any(calls.running for calls in self._routes.values())
            ):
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
        size = self._options.concurrency
        if route not in self._routes:
            self._routes[route] = _RouteCalls(size)
        calls = self._routes[route]
        slots = calls.free_slots()
        if slots <= 0:
            return False
        batch = await self._query(
            partial(self._repository.due, route, due_by, calls.running_or_paused(), slots)
        )
        calls.backlog = len(batch) == slots
        for due in batch:
            calls.running[due.message_id] = asyncio.create_task(self._publish(route, calls, due))
        return bool(batch)

    async def _publish(self, route: str, calls: _RouteCalls, due: Due) -> None:
        executor = _MessageExecutor(calls.threads)
        try:
            settled: MessageRow = await self._commits.submit(
                await self._dispatch(route, executor, due)
            )
            if settled.state is MessageState.PUBLISHED and not settled.recorded:
                self._engine.observer.published(route, settled.updated_at - due.deliver_at)
        except (Withdrawn, Fenced):
            pass
        except Exception as error:
            # The row is still due, or will be at its claim's deadline, so it is tried again.
            why = str(error) if isinstance(error, HeldBack) else describe(error)
            log.warning("%s will be looked at again: %s", due.message_id, why)
            calls.paused[due.message_id] = clock() + _AFTER_ERROR
        finally:
            calls.overrunning += [call for call in executor.calls if not call.done()]
            del calls.running[due.message_id]
            if calls.backlog and len(calls.running) <= self._options.concurrency // 2:
                calls.backlog = False
                self._slots_freed.set()

    async def _dispatch(self, route: str, executor: Executor, due: Due) -> SettleMessage:
        """Run the destination command, and return the update to make to its message."""
        fn = self._commands.get(route)
        if fn is None:
            return _unusable(due, no_such_command(route))
        definition = definition_of(fn)
        try:
            payloads, converter = await self._engine.codec.decode_payloads(due.body)
            given = CommandInput(definition, converter, payloads)
            _ = given.args  # This decodes the body, which another worker may be able to do.
        except Exception as error:
            why = (
                error
                if isinstance(error, DecodeError)
                else f"decoding raised {type(error).__name__}"
            )
            return _unusable(due, f"the body cannot be read, since {why}")
        effect_id, retry_in, unanswered = None, None, False

        async def claim(command_id: str, step: Step) -> Applied:
            nonlocal effect_id, unanswered
            if self._engine.stopping and not unanswered:
                raise Withdrawn
            admit, unanswered = ClaimMessage(due, command_id, step, again=unanswered), True
            applied: Applied = await self._commits.submit(admit)
            effect_id, unanswered = command_id, False
            return applied

        try:
            await self._engine.run(
                Job(
                    fn,
                    with_key(given, due.message_id),
                    self._caller._replace(step=due.message_id, managed_by=due.message_id),
                    timeout=self._options.timeout.total_seconds(),
                    executor=executor,
                    transaction=claim,
                )
            )
        except CommandFailed as failed:
            retry_in = failed.retry_in
        except DuplicateCommand:
            pass
        except (CommandConflict, InvalidCommand) as error:
            reason = trimmed(error.message)
            return SettleMessage(
                due, None, lambda m, record, now: publishing.refused(m, record, reason, now)
            )
        except (Withdrawn, HeldBack, Fenced, StoreError):
            raise
        except Exception as error:
            if effect_id is None:
                return _unusable(due, f"encoding the input raised {type(error).__name__}")
            raise
        return SettleMessage(due, effect_id, partial(_follow, retry_in))

    async def _in_sql_thread(self, fn: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._sql_thread, fn, *args)

    async def _query(self, work: Callable[[sa.Connection], T]) -> T:
        return await self._in_sql_thread(self._sql.database.query, work)

    async def _release(self) -> None:
        running = [task for calls in self._routes.values() for task in calls.running.values()]
        try:
            if running:
                await asyncio.wait(running, timeout=_HANDOVER)
            with contextlib.suppress(Fenced, StoreError):
                unfinished = not all(task.done() for task in running)
                await self._commits.submit(
                    partial(self._repository.release, calls_in_flight=unfinished)
                )
        finally:
            # A running call still saves its outcome, and the next owner updates its message.
            for task in running:
                task.cancel()
            for calls in self._routes.values():
                calls.threads.shutdown(wait=False)
            self._sql_thread.shutdown(wait=False)
            await in_thread(self._commits.stop, ())


def _unusable(due: Due, reason: str) -> SettleMessage:
    return SettleMessage(
        due, None, lambda m, record, now: publishing.unusable(m, record, reason, now)
    )


def _follow(
    retry_in: float | None, message: MessageRow, record: Record | None, now: float
) -> MessageRow:
    return message if record is None else publishing.follow(message, record, retry_in, now)
