"""Applies rules to the store, and tells the observer and the waiting workflows what changed."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from temporalio.converter import DataConverter

from counterfoil.common.logs import describe, log
from counterfoil.common.loops import FailureLog, backoff
from counterfoil.core import waiters
from counterfoil.core.errors import DamagedRecord
from counterfoil.core.record import Applied, Record, Step
from counterfoil.core.waiters import Postponed, Wake, WorkflowKey
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.gates.gates import Gates
from counterfoil.engine.observer import CompositeObserver, Observer, Point
from counterfoil.store.protocol import EffectStore

if TYPE_CHECKING:
    from counterfoil.store.sql.command_pool import CommandPool

T = TypeVar("T")

ClaimTransaction = Callable[[str, Step], Awaitable[Applied]]
"""Applies a rule in place of `store.update`, so that other rows can change in the same commit."""


class Notifier(Protocol):
    """Reaches the workflows that wait for records. Neither method raises."""

    async def wake(self, workflow: WorkflowKey, ids: list[str]) -> Wake | Postponed:
        """Tell a workflow to look at the records `ids` again."""

    async def start_send(self, record: Record) -> bool:
        """Have a worker send `record`, which has no caller. Returns whether one was asked."""


class Recorder:
    """The part of `Engine` that writes to the store. Its arguments are described there."""

    def __init__(
        self,
        store: EffectStore,
        converter: DataConverter = DataConverter.default,
        observer: Observer | None = None,
        notifier: Notifier | None = None,
        *,
        crash_hook: Callable[[Point], None] | None = None,
    ) -> None:
        self.store = store
        self.codec = StorageCodec(converter)
        self.notifier = notifier
        self.observe_with(observer)
        self.gates = Gates(store, self.spawn, lambda *news: self.observer.breaker_changed(*news))
        # Once this is set, bulk senders claim nothing more, and no caller waits for another's call.
        self.stopping = False
        self.command_pool: CommandPool | None = None
        # It is told the id of each call that ends. An observer would cost a `Record` for each.
        self.on_call: Callable[[str], None] | None = None
        self._crash_hook = crash_hook
        self.may_crash = crash_hook is not None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closed = False
        self._to_wake: dict[str, Record] = {}
        self._waking: asyncio.Task[None] | None = None

    def observe_with(self, observer: Observer | None) -> None:
        self.observer = Observer() if observer is None else CompositeObserver(observer)
        self.is_observed = observer is not None

    def reached(self, point: Point, command_id: str) -> None:
        self.observer.reached(point, command_id)
        if self._crash_hook is not None:
            self._crash_hook(point)

    async def update(
        self,
        command_id: str,
        rule: Step,
        known: Record | None = None,
        *,
        transaction: ClaimTransaction | None = None,
        wake: bool = True,
    ) -> Applied:
        """Apply `rule` to a record, and announce the change.

        Args:
            known: The record as it was last seen, which may save the store a read.
            transaction: Applies the rule in place of the store.
            wake: If false, the caller passes the record to `deliver` itself.
        """
        if transaction is None:
            applied = await self.store.update(command_id, rule, known)
        else:
            applied = await transaction(command_id, rule)
        self.announce(applied, wake=wake)
        return applied

    async def save(self, command_id: str, rule: Step, known: Record | None = None) -> Applied:
        """Update until it works, since an outcome that is not saved becomes unknown."""
        failures = FailureLog(f"Saving {command_id}", "will be tried again")
        waits = backoff(0.02, 0.5)
        while True:
            try:
                applied = await self.update(command_id, rule, known)
            except Exception as error:
                if self._closed or isinstance(error, DamagedRecord):
                    log.error("The outcome of %s was not saved: %s", command_id, describe(error))
                    raise
                failures.failed(error)
            else:
                failures.succeeded()
                return applied
            known = None
            await asyncio.sleep(next(waits))

    def announce(self, applied: Applied, *, wake: bool = True) -> None:
        """Tell the observer and the waiters of a change that has been committed."""
        before, record, _ = applied
        if record is None or record is before:
            return
        if before is None or before.state is not record.state or before.attempt != record.attempt:
            self.observer.moved(before, record)
            if wake and self.notifier and waiters.owed(record):
                self._wake_soon(record)
        if record.flags and not set(before.flags if before else ()).issuperset(record.flags):
            show = f"counterfoil show {shlex.quote(record.id)}"
            log.error("%s is flagged %s. Run: %s", record.id, ", ".join(record.flags), show)
            self.observer.flagged(record)

    def _wake_soon(self, record: Record) -> None:
        """Deliver in the background, together with whatever else has changed by then."""

        async def deliver_all() -> None:
            while self._to_wake:
                records, self._to_wake = list(self._to_wake.values()), {}
                await self.deliver(records)

        self._to_wake[record.id] = record
        if self._waking is None or self._waking.done():
            self._waking = self.spawn(deliver_all())

    async def deliver(self, records: Sequence[Record]) -> None:
        """Wake each workflow that waits for `records` once, and start the sends with no caller.

        Whatever fails here stays due in the store, and a sweep tries it again.
        """
        if (notifier := self.notifier) is None:
            return
        ids: dict[WorkflowKey, list[str]] = defaultdict(list)
        for record in records:
            for workflow in {waiter[:2] for waiter in waiters.owed(record)}:
                ids[workflow].append(record.id)
        replies = await asyncio.gather(*(notifier.wake(*pair) for pair in ids.items()))
        results = dict(zip(ids, replies, strict=True))

        async def start_send(record: Record) -> None:
            if await notifier.start_send(record):
                await self.update(record.id, partial(waiters.send_started, record))

        woken = [record for record in records if waiters.owed(record)]
        await asyncio.gather(
            *(self.update(r.id, partial(waiters.delivered, r, results)) for r in woken),
            *(start_send(record) for record in records if record.detached),
            return_exceptions=True,
        )

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run `work` in a task that goes on if its caller is cancelled. `drain` waits for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_ended)
        return task

    async def wait_for_tasks(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while self._tasks and loop.time() < deadline:
            await asyncio.wait(self._tasks, timeout=deadline - loop.time())

    async def close(self) -> None:
        """Cancel what is still running. A call that is cancelled is recorded as unknown."""
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await self.wait_for_tasks(5.0)
        if self.command_pool is not None:
            await self.command_pool.close()

    def _task_ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            log.warning("Background work failed: %s", describe(error))
