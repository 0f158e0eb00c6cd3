"""Tells Temporal what the store already knows: wakes waiters, and starts detached sends."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.common.logs import log
from counterfoil.core import waiters
from counterfoil.core.record import Record
from counterfoil.store.protocol import EffectStore
from counterfoil.temporal import wire

RPC_TIMEOUT = timedelta(seconds=5)
_IDS_IN_A_SIGNAL = 500


def client_for(client: Client, namespace: str) -> Client:
    """`client`, in another namespace of the same cluster."""
    if namespace in ("", client.namespace):
        return client
    config = client.config(active_config=True)
    config["namespace"], config["plugins"] = namespace, []
    return Client(**config)


def send_workflow_id(record: Record) -> str:
    # The time tells apart two stores that share a namespace and a command id.
    return f"counterfoil:{record.id}:{record.attempt}:{record.created_at * 1000:.0f}"


async def signal_wake(
    client: Client, namespace: str, workflow_id: str, ids: list[str]
) -> bool | None:
    """Tell a workflow to look at `ids`. Returns whether it runs, or None if nobody said."""
    handle = client_for(client, namespace).get_workflow_handle(workflow_id)
    try:
        for start in range(0, len(ids), _IDS_IN_A_SIGNAL):
            some = ids[start : start + _IDS_IN_A_SIGNAL]
            payload = some[0] if len(some) == 1 else some
            await handle.signal(wire.WAKE_SIGNAL, payload, rpc_timeout=RPC_TIMEOUT)
    except Exception as error:
        if isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND:
            return False
        log.warning("Waking %r will be tried again: %s", workflow_id, type(error).__name__)
        return None
    return True


class WorkflowNotifier:
    """What fails here stays due in the store, and a sweep tries it again."""

    def __init__(self, client: Client, store: EffectStore) -> None:
        self._client = client
        self._store = store
        self._queued: dict[str, Record] = {}
        self._task: asyncio.Task[None] | None = None

    def soon(self, record: Record) -> None:
        """Deliver in the background, together with whatever else is queued by then."""
        self._queued[record.id] = record
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._flush())

    async def finish(self) -> None:
        if self._task is not None:
            await asyncio.wait([self._task])

    async def _flush(self) -> None:
        while self._queued:
            records, self._queued = list(self._queued.values()), {}
            await self.deliver(records)

    async def deliver(self, records: Sequence[Record]) -> None:
        ids: dict[tuple[str, str], list[str]] = defaultdict(list)
        for record in records:
            for workflow in {waiter[:2] for waiter in waiters.owed(record)}:
                ids[workflow].append(record.id)
        reached = await asyncio.gather(
            *(signal_wake(self._client, *key, found) for key, found in ids.items())
        )
        running = dict(zip(ids, reached, strict=True))
        await asyncio.gather(
            *(self._mark(record, running) for record in records if waiters.owed(record)),
            *(self._start(record) for record in records if record.detached),
            return_exceptions=True,
        )

    async def _mark(self, record: Record, running: dict[tuple[str, str], bool | None]) -> None:
        owed = waiters.owed(record)
        woken = {waiter for waiter in owed if running[waiter[:2]] is True}
        gone = {waiter for waiter in owed if running[waiter[:2]] is False}
        await self._store.update(record.id, partial(waiters.delivered, record, woken, gone))

    async def _start(self, record: Record) -> None:
        await client_for(self._client, record.namespace).start_workflow(
            wire.SEND,
            record.id,
            id=send_workflow_id(record),
            task_queue=wire.system_queue(record.task_queue),
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            rpc_timeout=RPC_TIMEOUT,
        )
        await self._store.update(record.id, partial(waiters.handed_over, record))
