"""Finds out that a long activity is no longer wanted, sooner than its heartbeats would.

The SDK holds heartbeats back for many seconds, in which a batch could make hundreds of writes.
"""

import asyncio
from contextlib import suppress

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowHistoryEventFilterType
from temporalio.service import RPCError

from counterfoil.engine.attempt import clock
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import RPC_TIMEOUT

_CANCEL_REQUESTED = PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED


class WorkflowWatch:
    """Watches the workflow of the current activity, until `stop` is called."""

    def __init__(self, client: Client) -> None:
        info = activity.info()
        self._handle = client.get_workflow_handle(
            info.workflow_id or "", run_id=info.workflow_run_id
        )
        self._activity_id = info.activity_id
        self._cancelled = False
        self._check_at = clock() + wire.CANCEL_CHECK_SECONDS
        self._checking = asyncio.Lock()
        self._closed = asyncio.create_task(self._until_closed())

    def stop(self) -> None:
        self._closed.cancel()

    async def wants_more(self) -> bool:
        """False once the workflow has closed or cancelled the activity, if Temporal can say."""
        if clock() >= self._check_at:
            async with self._checking:
                if not self._cancelled and clock() >= self._check_at:
                    self._cancelled = await self._cancel_requested()
                    self._check_at = clock() + wire.CANCEL_CHECK_SECONDS
        return not (self._cancelled or self._closed.done())

    async def _until_closed(self) -> None:
        only_close = WorkflowHistoryEventFilterType.CLOSE_EVENT
        while True:
            with suppress(RPCError):
                events = self._handle.fetch_history_events(
                    wait_new_event=True, event_filter_type=only_close
                )
                async for _ in events:
                    return
            await asyncio.sleep(RPC_TIMEOUT.total_seconds())

    async def _cancel_requested(self) -> bool:
        try:
            described = await self._handle.describe(rpc_timeout=RPC_TIMEOUT)
        except RPCError:
            return False
        return any(
            pending.activity_id == self._activity_id and pending.state == _CANCEL_REQUESTED
            for pending in described.raw_description.pending_activities
        )
