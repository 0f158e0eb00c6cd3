"""What one worker knows: its commands, and the dispatcher that runs them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from temporalio import activity
from temporalio.client import Client

from counterfoil.core.admission import Caller
from counterfoil.core.definition import find_definition
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.core.record import Record
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.dispatcher import Dispatcher
from counterfoil.engine.engine import Services
from counterfoil.engine.observer import Observer
from counterfoil.store.protocol import EffectStore
from counterfoil.temporal.worker.notifier import WorkflowNotifier

# What the workflow said of the activity that is running.
HEADER: ContextVar[Mapping[str, Any]] = ContextVar("counterfoil_header")

_ENVELOPE_BYTES = 4096


def commands_among(activities: Iterable[Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """The commands by name. Two that share a name would answer for each other's writes."""
    commands: dict[str, Callable[..., Any]] = {}
    for fn in activities:
        definition = find_definition(fn)
        if definition is not None and commands.setdefault(definition.name, fn) != fn:
            first = commands[definition.name]
            raise ValueError(
                f"Two commands are named {definition.name!r}: {first.__qualname__} and "
                f"{fn.__qualname__}. They would share records, so give each its own name."
            )
    return commands


class WorkerRuntime:
    def __init__(
        self,
        client: Client,
        task_queue: str,
        store: EffectStore,
        commands: dict[str, Callable[..., Any]],
        *,
        observer: Observer | None,
        adopted_at: datetime | None,
        max_payload_bytes: int,
    ) -> None:
        converter = client.data_converter
        self.client = client
        self.task_queue = task_queue
        self.commands = commands
        self.waker = WorkflowNotifier(client, store)
        self.services = Services(store, StorageCodec(converter), observer, self.waker.soon)
        limit = None if converter.external_storage else max_payload_bytes - _ENVELOPE_BYTES
        self.dispatcher = Dispatcher(self.services, limit)
        self.indexed = False  # the cluster has the search attributes, and the user asked for them
        self.ready = False
        # Entered around the worker's run, after those of its commands.
        self.lifespans: list[Callable[[], AbstractAsyncContextManager[Any]]] = []
        # Gives the command of a record that describes its own, as a pipeline's operations do.
        self.from_record: Callable[[Record], Awaitable[Callable[..., Any] | None]] | None = None
        self._adopted_at = adopted_at

    def command(self, name: str) -> Callable[..., Any]:
        if name not in self.commands:
            # Retryable, since another worker or the next deploy may have it.
            raise InvalidCommand(
                f"No command named {name!r} is on this worker of task queue {self.task_queue!r}. "
                "Add it to the worker's activities.",
                non_retryable=False,
            )
        return self.commands[name]

    def caller(self, info: activity.Info, header: Mapping[str, Any]) -> Caller:
        if not self.ready:
            raise StoreError("This worker could not open the store, and is stopping.")
        run_id = info.workflow_run_id or info.activity_run_id
        adopted_at = self._adopted_at
        return Caller(
            namespace=info.namespace,
            task_queue=self.task_queue,
            workflow_id=info.workflow_id,
            step=header.get("step") or f"{info.workflow_id or run_id}/{info.activity_id}",
            activity=f"{run_id}/{info.activity_id}",
            activity_try=info.attempt,
            waits=header.get("waits", False),
            predates=adopted_at is not None
            and info.attempt > 1
            and info.scheduled_time < adopted_at,
        )


def raise_if_cancelled() -> None:
    """Temporal cancels no task for a sync activity, so one that waits must ask."""
    if activity.is_cancelled():
        raise asyncio.CancelledError


@asynccontextmanager
async def heartbeating() -> AsyncIterator[None]:
    """Keeps one of the library's long activities alive, so that a crash is noticed soon."""

    async def beat() -> None:
        limit = activity.info().heartbeat_timeout
        while limit:
            await asyncio.sleep(limit.total_seconds() / 5)
            activity.heartbeat()

    task = asyncio.create_task(beat())
    try:
        yield
    finally:
        task.cancel()
