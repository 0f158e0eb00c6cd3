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
        # The import is late because it loads SQLAlchemy, and workflow files may import the plugin.
        from counterfoil.delay.service import DelayService
        from counterfoil.store.sql.store import SqlStore

        # Only the SQL store has a command log.
        if isinstance(store := runtime.engine.store, SqlStore):
            service = DelayService(runtime, store, self.options or DelayOptions())
            parts.system_workflows += service.workflows
            parts.system_activities += service.activities
            parts.loops.append(service.sweep)
