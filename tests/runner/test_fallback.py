"""The fallback dev server may share its store with a real cluster."""

import uuid
from functools import partial

from temporalio.client import Client

from counterfoil import State
from counterfoil.awaits.rules import REMIND_EVERY, Await, AwaitState
from counterfoil.awaits.table import AwaitStore
from counterfoil.core import decisions, waiters
from counterfoil.core.admission import Caller
from counterfoil.core.record import Change
from counterfoil.runner.connection import TemporalConnection
from counterfoil.runner.worker import working
from counterfoil.store import SqlStore
from counterfoil.store.protocol import read
from counterfoil.testing.store_suite import claimed, ended
from tests.cli import shop
from tests.support import eventually


async def test_it_wakes_its_own_workflows_and_leaves_the_clusters(sqlite_url, temporal_address):
    client, here, elsewhere = await Client.connect(temporal_address), str(uuid.uuid4()), "elsewhere"
    handle = await client.start_workflow("Parked", id=here, task_queue=here)
    async with SqlStore(sqlite_url) as store:
        table = AwaitStore(store)
        await ended(store, "charge:A", State.FAILED_RETRYABLE)
        for name in (here, elsewhere):
            await claimed(store, "charge:A", caller=Caller("default", "q", name, "s", waits=True))
            owed = {"waiters": (("default", name),), "wake_at": 1.0}
            await table.swap(
                None, Await(f"ask:{name}", "ask", AwaitState.COMPLETED, 1, 1, 9, **owed)
            )
        order = decisions.DecisionRequest("charge:A", 1, "ana", "")
        await store.update(order.id, partial(decisions.retry, order, True))
        await store.update(order.id, lambda record, _: Change(record._replace(updated_at=1.0)))

        async def own_are_woken():
            ask, now = await table.read(f"ask:{here}")
            woken = ask.wake_at > now + REMIND_EVERY / 2  # only the reminder is left
            return woken and len(waiters.owed(await read(store, order.id))) < 2

        async with working(
            TemporalConnection(client, None, True), store, shop.charge, f"home-{here}"
        ):
            await eventually(own_are_woken)
        record, (ask, now) = await read(store, order.id), await table.read(f"ask:{elsewhere}")
    await handle.terminate()
    assert [waiter.workflow_id for waiter in waiters.owed(record)] == [elsewhere]
    assert record.detached
    assert ask.waiters and ask.wake_at < now + REMIND_EVERY / 2
