"""The loop of a shard's owner: apply what is queued, and publish what is due."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from counterfoil.common.logs import describe, log
from counterfoil.common.text import trimmed
from counterfoil.core.admission import Caller
from counterfoil.core.decoding import DecodeError, decode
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
from counterfoil.delay.model.message import MessageState, Stored
from counterfoil.delay.model.options import DelayOptions
from counterfoil.delay.shard.applying import apply_next, no_such_command
from counterfoil.delay.sql.log import Log
from counterfoil.delay.sql.repository import (
    LEASE,
    Admit,
    Due,
    Settle,
    ShardRepository,
    Withdrawn,
    Work,
)
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.delay.sql.transaction import Fenced
from counterfoil.engine.attempt import clock
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job
from counterfoil.store.group_commit import GroupCommit

_POLL = 0.1
_BUSY_POLL = 0.02
_AFTER_ERROR = 1.0
_DRAIN = 5.0


class _Lane:
    """One route's calls in progress. Each has its own room and threads, so none delays another."""

    def __init__(self, size: int) -> None:
        self.running: dict[str, asyncio.Task[None]] = {}
        self.threads = ThreadPoolExecutor(size, "counterfoil-delay")
        self.backlog = False


class Shard:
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
        self._owner = ShardRepository(sql, name)
        self._lanes: dict[str, _Lane] = {}
        self._room = asyncio.Event()
        self._commits: GroupCommit[Work, Any]

    async def run(self) -> None:
        """Own the shard until it is idle, another takes it, or this is cancelled."""
        self._commits = GroupCommit(self._owner.commit)
        try:
            with contextlib.suppress(Fenced):
                await self._own()
        finally:
            await asyncio.shield(self._engine.spawn(self._leave()))

    async def _own(self) -> None:
        owned, failing = False, False
        worked = renewed = clock()
        idle = self._options.idle.total_seconds()
        while True:
            try:
                if not owned:
                    await asyncio.to_thread(self._owner.acquire)
                    owned = True
                if clock() - renewed > LEASE / 3:
                    await self._commits.submit(self._owner.renew)
                    renewed = clock()
                self._room.clear()
                busy, pause, next_in = await self._turn()
                failing = False
            except StoreError as error:
                if not failing:
                    log.warning("The shard %s will go on trying: %s", self._name, describe(error))
                busy, pause, next_in, failing = True, _AFTER_ERROR, 0.0, True
            if busy or any(lane.running for lane in self._lanes.values()):
                worked = clock()
            elif clock() - worked > idle and next_in > idle:
                return
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._room.wait()

    async def _turn(self) -> tuple[bool, float, float]:
        """Whether there was work, how long to pause, and how soon the next message is due."""
        now, lag, outbox, wake_at, horizon = await self._sql.database.ask(self._owner.look)
        started = False
        for route, at in wake_at.items():
            if at <= horizon:
                started |= await self._start(route, horizon)
        if outbox:
            await asyncio.to_thread(Log(self._sql).drain, self._name)
        if lag or outbox:
            rules = self._options.operations
            await self._commits.submit(partial(apply_next, custom=rules, commands=self._commands))
            return True, 0.0, 0.0
        next_in = min(wake_at.values(), default=float("inf")) - now
        ahead = [at - now for at in wake_at.values() if at > now]
        return started, _BUSY_POLL if started else max(min([_POLL, *ahead]), 0.002), next_in

    async def _start(self, route: str, due_by: float) -> bool:
        size = self._options.concurrency
        if route not in self._lanes:
            self._lanes[route] = _Lane(size)
        lane = self._lanes[route]
        room = size - len(lane.running)
        if not room:
            return False
        batch = await self._sql.database.ask(
            partial(self._owner.due, route, due_by, list(lane.running), room)
        )
        lane.backlog = len(batch) == room
        for due in batch:
            lane.running[due.message_id] = asyncio.create_task(self._publish(route, lane, due))
        return bool(batch)

    async def _publish(self, route: str, lane: _Lane, due: Due) -> None:
        try:
            settled: Stored = await self._commits.submit(await self._dispatch(route, lane, due))
            if settled.state is MessageState.PUBLISHED and not settled.recorded:
                self._engine.observer.published(route, settled.updated_at - due.deliver_at)
        except (Withdrawn, Fenced):
            pass
        except Exception as error:
            # The row is still due, or will be at its claim's deadline, so it comes round again.
            log.warning("%s will be looked at again: %s", due.message_id, describe(error))
            await asyncio.sleep(_AFTER_ERROR)
        finally:
            del lane.running[due.message_id]
            if lane.backlog and len(lane.running) <= self._options.concurrency // 2:
                lane.backlog = False
                self._room.set()

    async def _dispatch(self, route: str, lane: _Lane, due: Due) -> Settle:
        """Run the destination's command, and say how the message is to follow."""
        fn = self._commands.get(route)
        if fn is None:
            return _unusable(due, no_such_command(route))
        definition = definition_of(fn)
        try:
            payloads, converter = await self._engine.codec.decode_payloads(due.body)
            given = CommandInput(
                definition, converter, payloads, decode(converter, payloads, definition.arg_types)
            )
        except Exception as error:
            why = (
                error
                if isinstance(error, DecodeError)
                else f"decoding raised {type(error).__name__}"
            )
            return _unusable(due, f"the body cannot be read, since {why}")
        effect_id, retry_in, unanswered = None, None, False

        async def gate(command_id: str, step: Step) -> Applied:
            nonlocal effect_id, unanswered
            admit, unanswered = Admit(due, command_id, step, again=unanswered), True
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
                    executor=lane.threads,
                    transaction=gate,
                )
            )
        except CommandFailed as failed:
            retry_in = failed.retry_in
        except DuplicateCommand:
            pass
        except (CommandConflict, InvalidCommand) as error:
            reason = trimmed(error.message)
            return Settle(
                due, None, lambda m, record, now: publishing.refused(m, record, reason, now)
            )
        except (Withdrawn, Fenced, StoreError):
            raise
        except Exception as error:
            if effect_id is None:
                return _unusable(due, f"sealing the input raised {type(error).__name__}")
            raise
        return Settle(due, effect_id, partial(_follow, retry_in))

    async def _leave(self) -> None:
        running = [task for lane in self._lanes.values() for task in lane.running.values()]
        try:
            if running:
                await asyncio.wait(running, timeout=_DRAIN)
            with contextlib.suppress(Fenced, StoreError):
                await self._commits.submit(self._owner.release)
        finally:
            # A call in flight still saves its outcome, and the next owner makes the message follow.
            for task in running:
                task.cancel()
            for lane in self._lanes.values():
                lane.threads.shutdown(wait=False)
            await asyncio.to_thread(self._commits.stop)


def _unusable(due: Due, reason: str) -> Settle:
    return Settle(due, None, lambda m, record, now: publishing.unusable(m, record, reason, now))


def _follow(retry_in: float | None, message: Stored, record: Record | None, now: float) -> Stored:
    return message if record is None else publishing.follow(message, record, retry_in, now)
