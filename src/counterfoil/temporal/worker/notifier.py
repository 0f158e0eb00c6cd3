"""Tells Temporal what the store already knows: it wakes workflows, and starts sends for orphans."""

import hashlib
import time
from datetime import timedelta

from temporalio.client import Client, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.common.logs import describe, log
from counterfoil.core.record import Record
from counterfoil.core.waiters import Postponed, Wake, WorkflowKey
from counterfoil.temporal import wire

RPC_TIMEOUT = timedelta(seconds=5)
_IDS_IN_A_SIGNAL = 500
# A cluster on SQL takes workflow ids of this many characters. Others take 1,000 bytes.
_MAX_ID_BYTES = 255

# Temporal ends a workflow at 51,200 events, and each wake-up adds about ten. So a workflow whose
# history is longer than `_SHORT_HISTORY` is woken for a few records only at intervals. The interval
# starts at a second, and doubles with each `_EVENTS_PER_DOUBLING` up to about a minute. It grows
# again only once the history is nearly full.
_SHORT_HISTORY = 2000
_EVENTS_PER_DOUBLING = 3000
_NEARLY_FULL = 38_000
_MANY_RECORDS = 100
# Sweeps find the postponed records within this many seconds of an interval's end.
_OPEN_SECONDS = 5.0


def client_for(client: Client, namespace: str) -> Client:
    """`client`, in another namespace of the same cluster."""
    if namespace in ("", client.namespace):
        return client
    config = client.config(active_config=True)
    config["namespace"], config["plugins"] = namespace, []
    return Client(**config)


def send_workflow_id(record: Record) -> str:
    """The id of the workflow that sends the latest attempt of a record that has no caller."""
    # The time tells apart two stores that share a namespace and a command id.
    ending = f":{record.attempt}:{record.created_at * 1000:.0f}"
    name = f"counterfoil:{record.id}"
    if len((name + ending).encode()) > _MAX_ID_BYTES:
        name = f"counterfoil:{record.command}:{hashlib.sha256(record.id.encode()).hexdigest()}"
    return name + ending


class WorkflowNotifier:
    """The engine's `Notifier` for Temporal.

    Args:
        only_queue: For a worker on a dev server, whose store may also serve a real cluster. It
            then starts sends only for this task queue, and takes no workflow for gone just because
            its own server lacks it.
    """

    def __init__(self, client: Client, *, only_queue: str | None = None) -> None:
        self.client = client
        self._only_queue = only_queue

    async def wake(self, workflow: WorkflowKey, ids: list[str]) -> Wake | Postponed:
        namespace, workflow_id = workflow
        handle = client_for(self.client, namespace).get_workflow_handle(workflow_id)
        known_here = self._only_queue is None
        try:
            if len(ids) < _MANY_RECORDS or not known_here:
                events = (await handle.describe(rpc_timeout=RPC_TIMEOUT)).history_length
                known_here = True
                if len(ids) < _MANY_RECORDS and (wait := wait_before_waking(events, time.time())):
                    return Postponed(wait)
            await _signal(handle, ids)
        except Exception as error:
            if isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND:
                return Wake.GONE if known_here else Wake.FAILED
            log.warning("Waking %r will be tried again: %s", workflow_id, _why(error))
            return Wake.FAILED
        return Wake.SENT

    async def start_send(self, record: Record) -> bool:
        if self._only_queue not in (None, record.task_queue):
            return False
        try:
            await client_for(self.client, record.namespace).start_workflow(
                wire.SEND,
                record.id,
                id=send_workflow_id(record),
                task_queue=wire.system_queue(record.task_queue),
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                rpc_timeout=RPC_TIMEOUT,
            )
        except Exception as error:
            log.warning("Starting the send of %s will be tried again: %s", record.id, _why(error))
            return False
        return True


def wait_before_waking(events: int, now: float) -> float:
    """The seconds until a workflow with that many events may be woken for a few records.

    It depends only on the clock, so that all workers postpone their records to the same moment.
    """
    if events <= _SHORT_HISTORY:
        return 0.0
    doublings = min((events - _SHORT_HISTORY) // _EVENTS_PER_DOUBLING, 6)
    interval = 2.0 ** (doublings + min(max(events - _NEARLY_FULL, 0) // 600, 10))
    elapsed = now % (interval + _OPEN_SECONDS)
    return 0.0 if elapsed < _OPEN_SECONDS else interval + _OPEN_SECONDS - elapsed


async def _signal(handle: WorkflowHandle[object, object], ids: list[str]) -> None:
    for start in range(0, len(ids), _IDS_IN_A_SIGNAL):
        some = ids[start : start + _IDS_IN_A_SIGNAL]
        payload = some[0] if len(some) == 1 else some
        await handle.signal(wire.WAKE_SIGNAL, payload, rpc_timeout=RPC_TIMEOUT)


def _why(error: Exception) -> str:
    return (
        f"Temporal answered {error.status.name}" if isinstance(error, RPCError) else describe(error)
    )
