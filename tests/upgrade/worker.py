"""The shop's workers. As a program, it runs them under whichever release Python finds first."""

import asyncio
import signal
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

import counterfoil
from tests.upgrade import shop

# Histories name the worker of each task, which shows whose code really ran it.
IDENTITY = str(Path(counterfoil.__file__).parent)


async def connect(address, store_url):
    plugins = [counterfoil.CounterfoilPlugin(store_url)]
    return await Client.connect(
        address, plugins=plugins, data_converter=pydantic_data_converter, identity=IDENTITY
    )


@asynccontextmanager
async def workers(client, *queues):
    async with AsyncExitStack() as stack:
        for queue in queues:
            worker = Worker(
                client,
                task_queue=queue,
                workflows=shop.WORKFLOWS,
                activities=list(shop.COMMANDS.values()),
                workflow_runner=UnsandboxedWorkflowRunner(),
                # A workflow that outlives this worker must not wait on its sticky queue.
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            )
            await stack.enter_async_context(worker)
        yield


async def main(address, store_url, *queues):
    async with workers(await connect(address, store_url), *queues):
        stopped = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
        await stopped.wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
