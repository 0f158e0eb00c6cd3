"""What one worker has: its client, its commands, and the engine that runs them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from temporalio import activity
from temporalio.client import Client

from counterfoil.core.admission import Caller
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.core.record import Record
from counterfoil.engine.engine import Engine
from counterfoil.engine.shadow import ShadowRecorder
from counterfoil.temporal.messages import StepHeader

# Any activity may wait this long for another caller's outcome, since most calls are short.
_BRIEF_WAIT = 0.25

Command = Callable[..., Any]


@dataclass(eq=False)
class WorkerRuntime:
    """The state that a worker's activities share.

    Attributes:
        task_queue: The queue that new records name as theirs.
        commands: The worker's commands, by name.
        max_output_bytes: The largest output that Temporal can carry, if there is a limit.
        max_waiting: How many activities may hold a slot just to wait for another caller's outcome.
        indexed: Whether parked workflows are to be listed by search attribute.
        ready: Whether the store is open.
        command_from_record: Gives the command of a record that describes its own, as those of a
            pipeline's operations do.
        plain_activities: The types of the worker's activities that are not commands.
        shadow: Is set in shadow mode.
    """

    client: Client
    engine: Engine
    task_queue: str
    commands: dict[str, Command]
    adopted_at: datetime | None
    max_output_bytes: int | None
    max_waiting: int
    indexed: bool = False
    ready: bool = False
    command_from_record: Callable[[Record], Awaitable[Command | None]] | None = None
    plain_activities: Collection[str] = ()
    shadow: ShadowRecorder | None = None
    _waiting: set[object] = field(default_factory=set)

    def command(self, name: str, activity_type: str | None = None) -> Command:
        if name not in self.commands:
            # After an earlier try, on another worker, it would be wrong to say that none was sent.
            if activity_type in self.plain_activities and activity.info().attempt == 1:
                raise InvalidCommand(
                    f"{name} was not run: on this worker {activity_type!r} is a plain activity, "
                    "and many items can be sent only through a command. If it is a mock, declare "
                    f"it with @command({name!r}, key=…) in place of @activity.defn."
                )
            # Temporal tries again, since another worker or the next deploy may have the command.
            raise InvalidCommand(
                f"No command named {name!r} is on this worker of task queue {self.task_queue!r}. "
                "Add it to the worker's activities.",
                non_retryable=False,
            )
        return self.commands[name]

    def caller(self, header: StepHeader | None = None) -> Caller:
        """The current activity as a caller. One with no `header` is the library's own."""
        if not self.ready:
            raise StoreError("This worker could not open the store, and is stopping.")
        info, adopted_at = activity.info(), self.adopted_at
        run_id = info.workflow_run_id or info.activity_run_id
        retried_before_adoption = (
            adopted_at is not None and info.attempt > 1 and info.scheduled_time < adopted_at
        )
        return Caller(
            namespace=info.namespace,
            task_queue=self.task_queue,
            workflow_id=info.workflow_id,
            step=(header and header.step) or f"{info.workflow_id or run_id}/{info.activity_id}",
            activity=f"{run_id}/{info.activity_id}",
            activity_try=info.attempt,
            waits=bool(header and header.waits),
            predates=header is not None and retried_before_adoption,
            saga=header.in_saga() if header else None,
        )

    @contextmanager
    def limited_waiting(self) -> Iterator[Callable[[float], bool]]:
        """Gives a `Job.may_wait` under which one much-wanted record cannot take every slot."""
        place = object()

        def may_wait(seconds: float) -> bool:
            if seconds >= _BRIEF_WAIT and len(self._waiting) < self.max_waiting:
                self._waiting.add(place)
            return not self.engine.stopping and (seconds < _BRIEF_WAIT or place in self._waiting)

        try:
            yield may_wait
        finally:
            self._waiting.discard(place)


@asynccontextmanager
async def heartbeating() -> AsyncIterator[None]:
    """Sends heartbeats for one of the library's long activities, so that a crash is noticed."""

    async def send_heartbeats() -> None:
        limit = activity.info().heartbeat_timeout
        while limit:
            await asyncio.sleep(limit.total_seconds() / 5)
            activity.heartbeat()

    task = asyncio.create_task(send_heartbeats())
    try:
        yield
    finally:
        task.cancel()
