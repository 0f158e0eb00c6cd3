"""Finds out that a long activity is no longer wanted, sooner than its heartbeats would.

The SDK holds heartbeats back for many seconds, in which a batch could make hundreds of writes.
"""

import asyncio
from contextlib import suppress
from typing import Any

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowHandle, WorkflowHistoryEventFilterType
from temporalio.service import RPCError

from counterfoil.temporal.worker.notifier import RPC_TIMEOUT

_POLL_SECONDS = 0.5


async def until_unwanted(client: Client) -> None:
    """Returns once the current activity's workflow has closed, or has asked to cancel it."""
    info = activity.info()
    handle = client.get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
    closed = asyncio.create_task(_until_closed(handle))
    try:
        while not (await asyncio.wait([closed], timeout=_POLL_SECONDS))[0]:
            if await _cancel_requested(handle, info.activity_id):
                return
    finally:
        closed.cancel()


async def _until_closed(handle: WorkflowHandle[Any, Any]) -> None:
    only_close = WorkflowHistoryEventFilterType.CLOSE_EVENT
    while True:
        with suppress(RPCError):
            async for _ in handle.fetch_history_events(
                wait_new_event=True, event_filter_type=only_close
            ):
                return
        await asyncio.sleep(_POLL_SECONDS)


async def _cancel_requested(handle: WorkflowHandle[Any, Any], activity_id: str) -> bool:
    try:
        described = await handle.describe(rpc_timeout=RPC_TIMEOUT)
    except RPCError:
        return False
    return any(
        pending.activity_id == activity_id
        and pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED
        for pending in described.raw_description.pending_activities
    )
