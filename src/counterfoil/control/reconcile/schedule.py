"""A Temporal Schedule for the reconciliation workflow."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from temporalio.client import Schedule, ScheduleActionStartWorkflow, ScheduleSpec

from counterfoil.core.definition import definition_of
from counterfoil.core.values import seconds
from counterfoil.temporal import wire
from counterfoil.temporal.workflow.reconcile import RECONCILE, ReconcileInput


def reconcile_schedule(
    command: Callable[..., Any],
    *,
    task_queue: str,
    cron: str = "0 3 * * *",
    period: timedelta = timedelta(days=3),
    lag: timedelta = timedelta(hours=1),
    complete: bool = False,
    retry: bool = False,
    orphans: bool = False,
) -> Schedule:
    """A schedule, for `Client.create_schedule`, that reconciles a command and applies the findings.

    Args:
        command: A command that has a `@cmd.ledger`.
        task_queue: The task queue of the workers that have the command.
        cron: When to run, in UTC. The default is each night at three.
        period: How much time each run covers. Make it longer than the time between runs, so that
            a call at the edge of one period is well inside another.
        lag: How long before the run its period ends. Allow for the ledger being behind.
        complete: The ledger has every write of a period, so absence is evidence.
        retry: Send the writes that did not happen again, if a workflow still waits for them.
        orphans: With `retry`, also send those that no workflow waits for.

    Raises:
        TypeError: `period` or `lag` is not a `timedelta`.
        ValueError: The command has no ledger, or the options do not go together.
    """
    definition = definition_of(command)
    if definition.ledger is None:
        raise ValueError(f"{definition.name} has no ledger. Declare one with @cmd.ledger.")
    if retry and not complete:
        raise ValueError(
            "retry=True sends what a complete ledger lacks, so it needs complete=True."
        )
    if orphans and not retry:
        raise ValueError("orphans=True needs retry=True.")
    times = seconds("period", period), seconds("lag", lag, zero=True)
    action = ScheduleActionStartWorkflow(
        RECONCILE,
        ReconcileInput(definition.name, *times, complete, retry, orphans),
        id=f"{RECONCILE}:{definition.name}",
        task_queue=wire.system_queue(task_queue),
    )
    return Schedule(action, ScheduleSpec(cron_expressions=[cron]))
