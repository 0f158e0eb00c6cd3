"""A worker process as the README shows one, with an async and a sync command.

python -m benchmarks.chaos.uptime.worker TEMPORAL_ADDRESS STORE_URL PROVIDER_PORT
"""

import asyncio
import logging
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil import Backoff, CounterfoilPlugin, command, execute, execute_many, run_worker
from counterfoil.delay import DelayOptions

QUEUE = "uptime"
ASYNC, SYNC = COMMANDS = ("async", "sync")
WAYS = ("execute_activity", "execute", "local", "execute_many", "delayed")
REFUSAL = "busy"

TIMEOUT = timedelta(seconds=20)
_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=2))
_BACKOFF = Backoff(attempts=100, initial=timedelta(seconds=1), maximum=timedelta(seconds=1))


@dataclass(frozen=True)
class Order:
    """One workflow, or one delayed message for each key."""

    way: str
    command: str
    keys: list[str]

    @property
    def ids(self) -> list[str]:
        return [f"{self.command}:{key}" for key in self.keys]


class Refused(Exception):
    """The provider wrote nothing."""


class Commands:
    """Neither has provider keys or a lookup, so nothing can hide or repair a mistake."""

    def __init__(self, port: int) -> None:
        self._address = "127.0.0.1", port

    @command(ASYNC, key="key", retryable=Refused, retry=_BACKOFF)
    async def write_async(self, key: str) -> str:
        reader, writer = await asyncio.open_connection(*self._address)
        try:
            writer.write(f"{ASYNC}:{key} {os.getpid()}\n".encode())
            return _receipt(await reader.readline())
        finally:
            writer.close()

    @command(SYNC, key="key", retryable=Refused, retry=_BACKOFF)
    def write_sync(self, key: str) -> str:
        with socket.create_connection(self._address) as link, link.makefile("rb") as reader:
            link.sendall(f"{SYNC}:{key} {os.getpid()}\n".encode())
            return _receipt(reader.readline())


def _receipt(line: bytes) -> str:
    reply = line.decode().strip()
    if not reply:
        raise ConnectionResetError
    if reply == REFUSAL:
        raise Refused
    return reply


@workflow.defn
class Writes:
    @workflow.run
    async def run(self, order: Order) -> list[str | None]:
        """The receipt for each key, or None where the step raised an error."""
        cmd: Any = Commands.write_async if order.command == ASYNC else Commands.write_sync
        options: dict[str, Any] = {"timeout": TIMEOUT, "retry_policy": _RETRIES}
        options["park_for"] = timedelta(seconds=5)

        async def step(key: str) -> Any:
            try:
                if order.way == "execute_activity":
                    return await workflow.execute_activity(
                        cmd, key, start_to_close_timeout=TIMEOUT, retry_policy=_RETRIES
                    )
                return await execute(cmd, key, local=order.way == "local", **options)
            except FailureError as error:
                return error

        if order.way == "execute_many":
            results = await execute_many(
                cmd, order.keys, concurrency=3, return_exceptions=True, **options
            )
        else:
            results = [await step(key) for key in order.keys]
        return [result if isinstance(result, str) else None for result in results]


async def main(temporal: str, store: str, port: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s")
    plugin = CounterfoilPlugin(store, delay=DelayOptions(timeout=TIMEOUT))
    commands = Commands(int(port))
    with ThreadPoolExecutor(100) as threads:
        worker = Worker(
            await Client.connect(temporal, plugins=[plugin]),
            task_queue=QUEUE,
            workflows=[Writes],
            activities=[commands.write_async, commands.write_sync],
            activity_executor=threads,
            workflow_runner=UnsandboxedWorkflowRunner(),
        )
        await run_worker(worker)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
