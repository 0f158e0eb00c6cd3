"""Keeps a worker on the fallback dev server away from the workflows of a real cluster.

The two may share a store. The dev server would answer that those workflows are gone, and their
wake-ups would be dropped.
"""

from collections.abc import Sequence

from temporalio.client import Client
from temporalio.service import RPCError

from counterfoil.awaits import rules
from counterfoil.awaits.service import AwaitService
from counterfoil.core import waiters
from counterfoil.core.record import Record
from counterfoil.temporal.worker.notifier import RPC_TIMEOUT
from counterfoil.temporal.worker.runtime import WorkerRuntime


def confine(runtime: WorkerRuntime) -> None:
    """Makes `runtime` wake only what its server has, and send only for its own task queue."""
    client, deliver = runtime.client, runtime.waker.deliver

    async def own_part(record: Record) -> Record:
        here = [waiter for waiter in waiters.owed(record) if await _has(client, *waiter[:2])]
        detached = record.detached and record.task_queue == runtime.task_queue
        return record._replace(waiters=tuple(here), detached=detached)

    async def deliver_own(records: Sequence[Record]) -> None:
        await deliver([await own_part(record) for record in records])

    runtime.waker.deliver = deliver_own  # type: ignore[method-assign]


class ConfinedDesk(AwaitService):
    async def wake(self, record: rules.Await, awake: rules.Waiter | None = None) -> None:
        if self.client and all([await _has(self.client, *waiter) for waiter in record.waiters]):
            await super().wake(record, awake)


async def _has(client: Client, namespace: str, workflow_id: str) -> bool:
    try:
        await client.get_workflow_handle(workflow_id).describe(rpc_timeout=RPC_TIMEOUT)
    except RPCError:
        return False
    return namespace == client.namespace
