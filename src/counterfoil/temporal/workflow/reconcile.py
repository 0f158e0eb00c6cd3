"""The workflow that reconciles a command with its own ledger."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy

RECONCILE = "counterfoil.reconcile"


@dataclass(frozen=True)
class ReconcileInput:
    """The workflow's input. The fields are described at `reconcile_schedule`."""

    command: str
    period_seconds: float = 3 * 86400.0
    lag_seconds: float = 3600.0
    complete: bool = False
    retry: bool = False
    orphans: bool = False


@workflow.defn(name=RECONCILE)
class Reconcile:
    @workflow.run
    async def run(self, given: ReconcileInput) -> Any:
        # The period is fixed here, so that a retry of the activity reads the same one.
        until = workflow.time() - given.lag_seconds
        return await workflow.execute_activity(
            RECONCILE,
            args=[given, until - given.period_seconds, until],
            schedule_to_close_timeout=timedelta(hours=12),
            heartbeat_timeout=timedelta(minutes=1),
            retry_policy=RetryPolicy(initial_interval=timedelta(seconds=10), maximum_attempts=8),
            summary=given.command,
        )
