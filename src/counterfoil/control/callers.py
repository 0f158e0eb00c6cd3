"""Asks Temporal which workflows still wait for a record, and how to reset one that has ended."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowQueryFailedError
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.control.views import WaiterView
from counterfoil.core.record import Record
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import RPC_TIMEOUT, client_for

_QUERY_TIMEOUT = timedelta(seconds=3)

_FROM_THE_START = (
    "\nThat starts it over: its plain activities run again, and so does any write from before "
    "adoption that was not imported."
)


async def waiting_for(
    client: Client | None, records: Sequence[Record]
) -> dict[str, list[WaiterView]]:
    """By id, the workflows that still wait. One that cannot be asked is taken to be waiting.

    That assumption is safe, because a record that has a waiter is sent only by that waiter.
    """
    recorded: dict[WaiterView, list[Record]] = defaultdict(list)
    for record in records:
        for waiter in dict.fromkeys(WaiterView(*waiter[:2]) for waiter in record.waiters):
            recorded[waiter].append(record)
    answers = await asyncio.gather(*(_still_awaited(client, *pair) for pair in recorded.items()))
    waiting: dict[str, list[WaiterView]] = {record.id: [] for record in records}
    for waiter, still in zip(recorded, answers, strict=True):
        for record in still:
            waiting[record.id].append(waiter)
    return waiting


async def _still_awaited(
    client: Client | None, waiter: WaiterView, records: list[Record]
) -> list[Record]:
    if client is None:
        return records
    handle = client_for(client, waiter.namespace).get_workflow_handle(waiter.workflow_id)
    try:
        described = await handle.describe(rpc_timeout=RPC_TIMEOUT)
        if described.status is not WorkflowExecutionStatus.RUNNING:
            return []
        ids = [record.id for record in records]
        steps = await handle.query(wire.STEPS_QUERY, ids, rpc_timeout=_QUERY_TIMEOUT)
    except RPCError as error:
        return [] if error.status is RPCStatusCode.NOT_FOUND else records
    except WorkflowQueryFailedError:
        return records
    open_steps = {step["id"] or step["command"] for step in steps}
    return [record for record in records if record.id in open_steps or record.command in open_steps]


async def reset_advice(client: Client | None, record: Record) -> str:
    """How to make the later steps of an orphan's workflow run, if it ended badly."""
    if client is None or record.workflow_id is None:
        return ""
    handle = client_for(client, record.namespace).get_workflow_handle(record.workflow_id)
    try:
        status = (await handle.describe(rpc_timeout=RPC_TIMEOUT)).status
        if status in (None, WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.COMPLETED):
            return ""
        events = (await handle.fetch_history(rpc_timeout=RPC_TIMEOUT)).events
    except RPCError:
        return ""
    # Reset to the task that scheduled the failed activity, so that earlier steps do not run again.
    point, caution = "--type FirstWorkflowTask", _FROM_THE_START
    for event in events:
        failed = event.activity_task_failed_event_attributes
        if failed.failure.message.startswith(f"{record.id} is "):
            scheduled = events[
                failed.scheduled_event_id - 1
            ].activity_task_scheduled_event_attributes
            point = f"--event-id {scheduled.workflow_task_completed_event_id}"
            caution = ""
    assert status is not None
    return (
        f"\nIts workflow {record.workflow_id} is {status.name}. To run its later steps: temporal "
        f"workflow reset --namespace {shlex.quote(record.namespace)} --workflow-id "
        f"{shlex.quote(record.workflow_id)} {point} --reason 'counterfoil'{caution}"
    )
