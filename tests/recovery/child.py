"""A worker process that signals itself at a named point, and the shop that it runs.

Its provider is in the test's process, over a socket, so the ledger outlives the worker.
"""

import asyncio
import json
import multiprocessing
import os
import signal
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from multiprocessing.connection import Connection

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil import (
    Backoff,
    CounterfoilPlugin,
    NotFound,
    command,
    current_attempt,
    execute,
    execute_many,
)
from counterfoil.engine.observer import Observer
from tests.recovery.provider import Call, Charge, Payment, s

TIMEOUT = 3
_LAZY_IMPORTS = (
    "alembic.command",
    "counterfoil.delay.service",
    "counterfoil.store.sql.store",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
)


@asynccontextmanager
async def serving(provider):
    """Serves `provider` on loopback, one line of JSON each way, and yields the port."""

    async def answer(reader, writer):
        try:
            verb, *args = json.loads(await reader.readline())
            charge = (
                await provider.charge(Call(*args)) if verb == "charge" else provider.find(*args)
            )
            writer.write(json.dumps(asdict(charge)).encode())
        except NotFound:
            writer.write(b"null")
        finally:
            writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]


class Shop:
    def __init__(self, port):
        self._port = port
        self.commands = [self.bare, self.keyed, self.findable]

    async def _ask(self, *request):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        try:
            writer.write(json.dumps(request).encode() + b"\n")
            reply = json.loads(await reader.read())
        finally:
            writer.close()
        if reply is None:
            raise NotFound
        return Charge(**reply)

    def _charge(self, payment):
        return self._ask("charge", payment.order, payment.amount, current_attempt().provider_key)

    @command("bare", key="order")
    async def bare(self, payment: Payment) -> Charge:
        return await self._charge(payment)

    @command("keyed", key="order", resend_within=s(600))
    async def keyed(self, payment: Payment) -> Charge:
        return await self._charge(payment)

    @command("findable", key="order", settle=s(0), retry=Backoff(initial=s(0)))
    async def findable(self, payment: Payment) -> Charge:
        return await self._charge(payment)

    @findable.lookup
    async def find(self, payment):
        return await self._ask("find", payment.order)


@dataclass
class Basket:
    path: str
    orders: list[str]
    command: str = "bare"
    concurrency: int = 1


@workflow.defn
class Checkout:
    @workflow.run
    async def run(self, basket: Basket) -> list[Charge]:
        cmd, limit = getattr(Shop, basket.command), s(TIMEOUT)
        payments = [Payment(order) for order in basket.orders]
        if basket.path == "batch":
            return await execute_many(
                cmd,
                payments,
                timeout=limit,
                concurrency=basket.concurrency,
                heartbeat_timeout=limit,
            )
        if basket.path == "plain":
            return [
                await workflow.execute_activity(cmd, payment, start_to_close_timeout=limit)
                for payment in payments
            ]
        local = basket.path == "local"
        return [await execute(cmd, payment, timeout=limit, local=local) for payment in payments]


@dataclass
class Doom(Observer):
    """Sends this process `how` when `command_id` first gets to `point`."""

    point: str = ""
    command_id: str = ""
    how: int = signal.SIGKILL
    last_words: Connection | None = None

    def reached(self, point, command_id):
        if (point, command_id) == (self.point, self.command_id):
            self.point = ""
            self.last_words.send(point)
            os.kill(os.getpid(), self.how)


@asynccontextmanager
async def doomed_worker(rig, store_url, port, doom):
    """Yields the process, and a function that tells whether it has met its doom."""
    # Forked from one process that has done the imports, which take longer than a test.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", __name__, *_LAZY_IMPORTS])
    hears, says = context.Pipe(duplex=False)
    address = rig.client.service_client.config.target_host
    settings = (address, store_url, rig.queue, port, replace(doom, last_words=says))
    child = context.Process(target=_main, args=settings, daemon=True)
    with hears, says:
        await asyncio.to_thread(child.start)
        try:
            yield child, hears.poll
        finally:
            child.kill()
            child.join()


def checkout(rig, basket):
    # A local activity is run again when its workflow task times out.
    return rig.client.start_workflow(
        Checkout.run, basket, id=rig.queue, task_queue=rig.queue, task_timeout=s(TIMEOUT)
    )


def _main(*settings):
    asyncio.run(_work(*settings))


async def _work(address, store_url, queue, port, doom):
    test_ended = multiprocessing.parent_process().sentinel
    asyncio.get_running_loop().add_reader(test_ended, os._exit, 1)
    await Worker(
        await Client.connect(address, plugins=[CounterfoilPlugin(store_url, observer=doom)]),
        task_queue=queue,
        workflows=[Checkout],
        activities=Shop(port).commands,
        workflow_runner=UnsandboxedWorkflowRunner(),
        # Each poll that a frozen worker has open swallows a task until that times out.
        max_cached_workflows=0,
        max_concurrent_activities=1,
        max_concurrent_workflow_task_polls=1,
    ).run()
