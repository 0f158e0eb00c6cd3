"""Adds sagas and undos to a worker."""

from counterfoil.core.definition import commands_among, definition_of
from counterfoil.sagas.activities import SagaActivities
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.runtime import WorkerRuntime


class SagasFeature(Feature):
    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        """Raises `ValueError` if a command has an undo that the store cannot support."""
        from counterfoil.store.sql.store import SqlStore

        # A pipeline adds commands that are not among the worker's activities.
        runtime.commands |= commands_among(list(runtime.commands.values()))
        with_undo = [name for name, fn in runtime.commands.items() if definition_of(fn).undo]
        if with_undo and not isinstance(runtime.engine.store, SqlStore):
            raise ValueError(
                f"{with_undo[0]} has an undo, which needs a SQLite or PostgreSQL store. Another "
                "store may not keep who holds a write."
            )
        ours = SagaActivities(runtime)
        parts.local_activities += [ours.identify, ours.check, ours.let_go, ours.complete, ours.undo]
        parts.on_due.append(ours.on_due)
