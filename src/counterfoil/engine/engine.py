"""What every part of dispatch works with: the store, the codec, and work that outlives callers."""

import asyncio
import itertools
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from counterfoil.common.logs import describe, log
from counterfoil.core import waiters
from counterfoil.core.record import Applied, Record, Step
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.observer import Observer
from counterfoil.store.protocol import EffectStore

T = TypeVar("T")
ClaimTransaction = Callable[[str, Step], Awaitable[Applied]]
"""Applies a step in place of `store.update`, perhaps with more in the same transaction."""


class Services:
    """`wake` is told of each record whose waiters have not heard of its latest move."""

    def __init__(
        self,
        store: EffectStore,
        codec: StorageCodec,
        observer: Observer | None = None,
        wake: Callable[[Record], None] | None = None,
    ) -> None:
        self.store = store
        self.codec = codec
        self.observer = observer or Observer()
        self._wake = wake
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closed = False
        self._origin = secrets.token_hex(12)
        self._serial = itertools.count()

    def new_token(self) -> str:
        """Unique to one claim. Asking the system for random bytes each time would drop the GIL."""
        return f"{self._origin}{next(self._serial):x}"

    async def update(
        self,
        command_id: str,
        step: Step,
        known: Record | None = None,
        gate: ClaimTransaction | None = None,
    ) -> Applied:
        applied = await (
            gate(command_id, step) if gate else self.store.update(command_id, step, known)
        )
        before, record, _ = applied
        if record is not None and (
            before is None or before.state is not record.state or before.attempt != record.attempt
        ):
            self.observer.moved(before, record)
            if self._wake and waiters.owed(record):
                self._wake(record)
        if record is not None and record.flag is not (before.flag if before else None):
            log.error("%s is flagged %s. Run: counterfoil show", record.id, record.flag)
            if record.flag is not None:
                self.observer.flagged(record)
        return applied

    async def save(self, command_id: str, step: Step, known: Record | None = None) -> Applied:
        """Update until it works. A result that cannot be saved is never a reason to call again."""
        delay = 0.02
        while True:
            try:
                return await self.update(command_id, step, known)
            except Exception as error:
                if self._closed:
                    raise
                if delay < 0.03:
                    log.warning("Saving %s will be tried again: %s", command_id, describe(error))
            known = None
            await asyncio.sleep(delay)
            delay = min(delay * 2, 0.5)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def drain(self, patience: float) -> None:
        """Let calls and saves end. What is left after `patience` is recorded as unknown."""
        loop = asyncio.get_running_loop()
        give_up = loop.time() + patience
        while self._tasks and loop.time() < give_up:
            await asyncio.wait(self._tasks, timeout=give_up - loop.time())
        self._closed = True
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=5)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            log.warning("Background work failed: %s", describe(error))
