"""Adds the reconciliation workflow to each worker that has a command with a ledger."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from counterfoil.common.logs import log
from counterfoil.control.reconcile.options import BadRequest, Request
from counterfoil.control.reconcile.reconciler import Reconciler
from counterfoil.core.definition import definition_of
from counterfoil.files import BadFile
from counterfoil.store.sql.store import SqlStore
from counterfoil.temporal.worker.features import WorkerParts
from counterfoil.temporal.worker.runtime import WorkerRuntime, heartbeating
from counterfoil.temporal.workflow.reconcile import RECONCILE, Reconcile, ReconcileInput


def add_reconciling(runtime: WorkerRuntime, parts: WorkerParts) -> None:
    if isinstance(runtime.engine.store, SqlStore):
        parts.system_workflows.append(Reconcile)
        parts.system_activities.append(_ReconcileActivity(runtime).run)
        return
    for name, fn in runtime.commands.items():
        # A connector's command has a ledger whether or not its user wants one.
        if definition_of(fn).ledger and definition_of(fn).target is None:
            raise ValueError(f"{name} has a ledger, and reconciling needs the SQL store.")


class _ReconcileActivity:
    def __init__(self, runtime: WorkerRuntime) -> None:
        self._runtime = runtime

    @activity.defn(name=RECONCILE)
    async def run(self, given: ReconcileInput, since: float, until: float) -> dict[str, Any]:
        runtime = self._runtime
        reconciler = Reconciler(runtime.client, runtime.engine, {})
        fn = runtime.command(given.command)
        try:
            request = Request(
                f"workflow {activity.info().workflow_id}",
                datetime.fromtimestamp(since, UTC),
                datetime.fromtimestamp(until, UTC),
                complete=given.complete,
                apply=True,
                retry=given.retry,
                orphans=given.orphans,
            )
            async with heartbeating():
                report = await reconciler.run(fn, None, request, {})
        except (BadFile, BadRequest) as error:
            raise ApplicationError(str(error), type="BadLedger", non_retryable=True) from None
        if not report.ok:
            found = ", ".join(f"{count:,} {kind}" for kind, count in report.counts.items())
            said = f"{found or 'nothing'}. {report.doubt}".rstrip()
            log.error("Reconciling %s found %s Run: counterfoil findings", given.command, said)
        # Findings may quote inputs, and are too many for a history. The store keeps them.
        return {name: value for name, value in asdict(report).items() if name != "findings"}
