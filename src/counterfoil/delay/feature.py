"""Adds delayed commands to a worker."""

from counterfoil.delay.model.options import DelayOptions
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.runtime import WorkerRuntime


class DelayFeature(Feature):
    def __init__(self, options: DelayOptions | None) -> None:
        self.options = options

    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        if not (runtime.commands or runtime.command_from_record):
            return
        # This loads SQLAlchemy, which a workflow file that imports the plugin must not.
        from counterfoil.delay.service import service_for

        if (service := service_for(runtime, self.options)) is not None:
            parts.system_workflows += service.workflows
            parts.system_activities += service.activities
            parts.loops.append(service.sweep)
