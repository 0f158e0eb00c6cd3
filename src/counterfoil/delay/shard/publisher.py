"""Publishes the due messages of one route, a set at a time."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from counterfoil.common.logs import describe, log
from counterfoil.common.text import trimmed
from counterfoil.core.admission import Caller
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import (
    CommandConflict,
    CommandFailed,
    CommandUndone,
    DuplicateCommand,
    InvalidCommand,
    StoreError,
)
from counterfoil.core.record import Applied, Record, Step
from counterfoil.delay.model import publishing
from counterfoil.delay.model.destination import with_key
from counterfoil.delay.model.message import MessageRow, MessageState
from counterfoil.delay.model.options import DelayOptions
from counterfoil.delay.shard.applying import no_such_command
from counterfoil.delay.sql.repository import (
    ClaimMessage,
    Due,
    HeldBack,
    SettleMessage,
    ShardWork,
    Withdrawn,
)
from counterfoil.delay.sql.transaction import Fenced
from counterfoil.engine.attempt import clock
from counterfoil.engine.bulk import run_many
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import CommandResult, Job
from counterfoil.store.sql.group_commit import GroupCommit

_AFTER_ERROR = 1.0
# Each search for due messages lists those in progress, so large batches must not add too many.
_MOST_IN_PROGRESS = 10_000


class _MessageExecutor(Executor):
    """Runs one message's sync call in its route's threads, and remembers the call."""

    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self.calls: list[Future[Any]] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self.calls.append(self._threads.submit(fn, *args, **kwargs))
        return self.calls[-1]


class _Publication:
    """One try at publishing a message.

    Attributes:
        call: The same object for all the messages that go in one call.
        effect_id: The message's record, once the engine has asked to claim it.
        unanswered: The last request for a claim got no reply, and so may have been committed.
    """

    def __init__(self, due: Due, call: object, threads: Executor) -> None:
        self.due, self.call = due, call
        self.executor = _MessageExecutor(threads)
        self.effect_id: str | None = None
        self.unanswered = False


class RoutePublisher:
    """One route's messages in progress. A route has its own threads, so it delays no other.

    Attributes:
        tasks: All that is still running.
        backlog: More messages may be due than there was room for.
    """

    def __init__(
        self,
        route: str,
        fn: Callable[[], Callable[..., Any] | None],
        engine: Engine,
        caller: Caller,
        options: DelayOptions,
        commits: GroupCommit[ShardWork, Any],
        slots_freed: asyncio.Event,
    ) -> None:
        self.tasks: set[asyncio.Task[None]] = set()
        self.backlog = False
        self._route, self._fn, self._engine, self._caller = route, fn, engine, caller
        self._options, self._commits, self._slots_freed = options, commits, slots_freed
        self._threads = ThreadPoolExecutor(options.concurrency, "counterfoil-delay")
        self._running: dict[str, _Publication] = {}
        # These sync calls are past their deadline, but still hold a thread.
        self._overrunning: list[Future[Any]] = []
        # A message that met an error is skipped until this time, and uses no slot meanwhile.
        self._paused: dict[str, float] = {}
        self._wake_at_or_below = 0
        self._closed = False

    def room(self) -> int:
        """How many messages can start at once. A claim with no thread would waste an attempt."""
        self._overrunning = [call for call in self._overrunning if not call.done()]
        calls = len({one.call for one in self._running.values()}) + len(self._overrunning)
        free = (self._options.concurrency - calls) * self._per_call()
        return min(free, _MOST_IN_PROGRESS - len(self._running))

    def running_or_paused(self) -> list[str]:
        now = clock()
        self._paused = {message_id: at for message_id, at in self._paused.items() if at > now}
        return [*self._running, *self._paused]

    def start(self, due: Sequence[Due]) -> None:
        """Publish these messages, of which there are no more than `room` said."""
        per_call, started = self._per_call(), []
        for first in range(0, len(due), per_call):
            call = object()
            started += [
                _Publication(one, call, self._threads) for one in due[first : first + per_call]
            ]
        self._running.update((one.due.message_id, one) for one in started)
        self._wake_at_or_below = len(self._running) // 2
        # Each batch runs apart, so that its messages are those that were counted as one call.
        size = len(started) if per_call == 1 else per_call
        for first in range(0, len(started), size):
            self._spawn(self._publish(started[first : first + size]))

    def close(self) -> None:
        """A running call still saves its outcome, and the next owner updates its message."""
        self._closed = True
        for task in self.tasks:
            task.cancel()
        self._threads.shutdown(wait=False)

    def _per_call(self) -> int:
        batch = (fn := self._fn()) and definition_of(fn).batch
        return batch.size if batch else 1

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        if self._closed:
            return work.close()
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def _publish(self, publications: list[_Publication]) -> None:
        if self._engine.codec.may_be_slow:
            prepared = await asyncio.gather(*map(self._job, publications))
        else:
            prepared = [await self._job(one) for one in publications]
        ready, jobs = [], []
        for one, job in zip(publications, prepared, strict=True):
            if isinstance(job, Job):
                ready.append(one)
                jobs.append(job)
            else:
                self._spawn(self._settle(one, job))

        def settle(index: int, result: CommandResult | Exception) -> None:
            self._spawn(self._settle(ready[index], _update_after(ready[index], result)))

        results = await run_many(self._engine, jobs, len(jobs), on_result=settle)
        for one, result in zip(ready, results, strict=True):
            if result is None:
                self._end(one)

    async def _job(self, one: _Publication) -> Job | SettleMessage:
        """The job that publishes the message, or the update that says why there is none."""
        due, fn = one.due, self._fn()
        if fn is None:
            return _unusable(due, no_such_command(self._route))
        try:
            payloads, converter = await self._engine.codec.decode_payloads(due.body)
            given = CommandInput(definition_of(fn), converter, payloads)
            _ = given.args  # This decodes the body, which another worker may be able to do.
        except DecodeError as error:
            return _unusable(due, f"the body cannot be read, since {error}")
        except Exception as error:
            why = f"decoding raised {type(error).__name__}"
            return _unusable(due, f"the body cannot be read, since {why}")
        return Job(
            fn,
            with_key(given, due.message_id),
            self._caller._replace(step=due.message_id, managed_by=due.message_id),
            timeout=self._options.timeout.total_seconds(),
            executor=one.executor,
            transaction=partial(self._claim, one),
        )

    async def _claim(self, one: _Publication, command_id: str, step: Step) -> Applied:
        """Claim the record and move its message. The claims of a set share one transaction."""
        if self._engine.stopping and not one.unanswered:
            raise Withdrawn
        admit = ClaimMessage(one.due, command_id, step, again=one.unanswered)
        one.unanswered = True
        applied: Applied = await self._commits.submit(admit)
        one.effect_id, one.unanswered = command_id, False
        return applied

    async def _settle(self, one: _Publication, update: SettleMessage | Exception) -> None:
        due = one.due
        try:
            if isinstance(update, Exception):
                raise update
            settled: MessageRow = await self._commits.submit(update)
            if settled.state is MessageState.PUBLISHED and not settled.recorded:
                self._engine.observer.published(self._route, settled.updated_at - due.deliver_at)
        except (Withdrawn, Fenced):
            pass
        except Exception as error:
            # The row is still due, or will be at its claim's deadline, so it is tried again.
            why = str(error) if isinstance(error, HeldBack) else describe(error)
            log.warning("%s will be looked at again: %s", due.message_id, why)
            self._paused[due.message_id] = clock() + _AFTER_ERROR
        finally:
            self._end(one)

    def _end(self, one: _Publication) -> None:
        self._overrunning += [call for call in one.executor.calls if not call.done()]
        del self._running[one.due.message_id]
        if self.backlog and len(self._running) <= self._wake_at_or_below:
            self.backlog = False
            self._slots_freed.set()


def _update_after(
    one: _Publication, result: CommandResult | Exception
) -> SettleMessage | Exception:
    """The update to make to a message after its job, or the error that leaves it as it is."""
    if isinstance(result, CommandFailed) and result.held_back:
        rule = partial(publishing.held_back, result.reason, result.retry_in or 0.0)
        return SettleMessage(one.due, one.effect_id, rule)
    if isinstance(result, CommandResult | DuplicateCommand | CommandFailed):
        retry_in = result.retry_in if isinstance(result, CommandFailed) else None
        return SettleMessage(one.due, one.effect_id, partial(_follow, retry_in))
    if isinstance(result, CommandConflict | CommandUndone | InvalidCommand):
        reason = trimmed(result.message)
        return SettleMessage(
            one.due, None, lambda m, record, now: publishing.refused(m, record, reason, now)
        )
    if one.effect_id is None and not isinstance(result, Withdrawn | HeldBack | Fenced | StoreError):
        return _unusable(one.due, f"encoding the input raised {type(result).__name__}")
    return result


def _unusable(due: Due, reason: str) -> SettleMessage:
    return SettleMessage(
        due, None, lambda m, record, now: publishing.unusable(m, record, reason, now)
    )


def _follow(
    retry_in: float | None, message: MessageRow, record: Record | None, now: float
) -> MessageRow:
    return message if record is None else publishing.follow(message, record, retry_in, now)
