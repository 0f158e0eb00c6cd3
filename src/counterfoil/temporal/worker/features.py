"""How a feature, such as awaits or pipelines, adds itself to workers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from temporalio.worker import Interceptor

from counterfoil.core.definition import Lifespan
from counterfoil.core.record import Record
from counterfoil.temporal.worker.runtime import WorkerRuntime


@dataclass
class WorkerParts:
    """What the features add to one worker or replayer.

    Attributes:
        activities: Are polled for on the worker's task queue.
        local_activities: Are only ever run locally, so they make no worker poll.
        system_workflows: Run on the library's own task queue, as do `system_activities`.
        lifespans: Are held open while the worker runs and drains. The store is open by then.
        loops: Run beside the worker, and are cancelled when it has stopped.
        on_due: Are given each record that the sweep takes, and the store's time.
    """

    workflows: list[type] = field(default_factory=list)
    interceptors: list[Interceptor] = field(default_factory=list)
    activities: list[Callable[..., Any]] = field(default_factory=list)
    local_activities: list[Callable[..., Any]] = field(default_factory=list)
    system_workflows: list[type] = field(default_factory=list)
    system_activities: list[Callable[..., Any]] = field(default_factory=list)
    lifespans: list[Lifespan] = field(default_factory=list)
    loops: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    on_due: list[Callable[[Record, float], None]] = field(default_factory=list)


class Feature:
    """The base of a feature. The plugin calls these methods for each worker that it is on."""

    def add_workflow_code(self, parts: WorkerParts) -> None:
        """Add the workflows and workflow interceptors. A replayer gets these too."""

    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        """Add what needs the engine. Nothing may connect yet."""
