"""One order as a saga, in both ways. Run as a program, it is a worker for one of them."""

import asyncio
import json
import os
import sys
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.chaos.sagas.provider import STEPS, UNDONE_BY
from counterfoil import (
    Backoff,
    CounterfoilPlugin,
    NotFound,
    TerminalFailure,
    command,
    current_attempt,
    execute,
    run_worker,
    saga,
)

QUEUE = "sagas"
PORT = "SAGAS_PROVIDER_PORT"
TIMEOUT = timedelta(seconds=2)
_SETTLE = timedelta(seconds=1)
_WINDOW = timedelta(hours=1)
_RETRY = Backoff(10, timedelta(seconds=0.2))


async def _ask(kind: str, order: str, key: str, find: bool = False) -> dict[str, str]:
    reader, writer = await asyncio.open_connection("127.0.0.1", int(os.environ[PORT]))
    try:
        request = {"kind": kind, "order": order, "key": key, "find": find}
        writer.write(json.dumps(request).encode() + b"\n")
        if not (line := await reader.readline()):
            raise ConnectionResetError("the reply was lost")
    finally:
        writer.close()
    reply: dict[str, str] = json.loads(line)
    return reply


async def _write(kind: str, order: str) -> str:
    reply = await _ask(kind, order, current_attempt().provider_key)
    if "refused" in reply:
        # A service that has keys would have answered with the receipt of an earlier attempt.
        raise TerminalFailure(reply["refused"], conclusive=kind != "ship")
    return reply["receipt"]


async def _find(kind: str, order: str) -> str:
    reply = await _ask(kind, order, current_attempt().provider_key, find=True)
    if reply["receipt"] is None:
        raise NotFound
    return reply["receipt"]


@command("reserve", key="order", resend_within=_WINDOW, settle=_SETTLE, retry=_RETRY)
async def reserve(order: str) -> str:
    return await _write("reserve", order)


@reserve.undo(name="release", resend_within=_WINDOW, settle=_SETTLE, retry=_RETRY)
async def release(order: str) -> str:
    return await _write("release", order)


@command("charge", key="order", resend_within=_WINDOW, settle=_SETTLE, retry=_RETRY)
async def charge(order: str) -> str:
    return await _write("charge", order)


@charge.lookup
async def find_charge(order: str) -> str:
    return await _find("charge", order)


@charge.undo(name="refund", resend_within=_WINDOW, settle=_SETTLE, retry=_RETRY)
async def refund(order: str) -> str:
    return await _write("refund", order)


@refund.lookup
async def find_refund(order: str) -> str:
    return await _find("refund", order)


@command("ship", key="order", settle=_SETTLE, retry=_RETRY)
async def ship(order: str) -> str:
    return await _write("ship", order)


COMMANDS = (reserve, charge, ship)


@workflow.defn(name="Order")
class WithSaga:
    @workflow.run
    async def run(self, order: str) -> None:
        async with saga():
            for step in COMMANDS:
                await execute(step, order, timeout=TIMEOUT)


@activity.defn
async def call(kind: str, order: str) -> None:
    """The order's id is the idempotency key. An undo that finds nothing has nothing to do."""
    if (await _ask(kind, order, order)).get("refused") == "refused":
        raise ApplicationError("refused", non_retryable=True)


@workflow.defn(name="Order")
class ByHand:
    """The usual pattern: note each compensation before its step, and run them all on any error."""

    @workflow.run
    async def run(self, order: str) -> None:
        compensations: list[str] = []
        try:
            for step in STEPS:
                compensations += [UNDONE_BY[step]] if step in UNDONE_BY else []
                await self._call(step, order)
        except (Exception, asyncio.CancelledError):
            for compensation in reversed(compensations):
                await asyncio.shield(self._call(compensation, order))
            raise

    async def _call(self, kind: str, order: str) -> None:
        await workflow.execute_activity(call, args=[kind, order], start_to_close_timeout=TIMEOUT)


async def _work(address: str, store: str) -> None:
    client = await Client.connect(address, plugins=[CounterfoilPlugin(store)] if store else [])
    worker = Worker(
        client,
        task_queue=QUEUE,
        workflows=[WithSaga if store else ByHand],
        activities=COMMANDS if store else [call],
        workflow_runner=UnsandboxedWorkflowRunner(),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )
    await run_worker(worker)


if __name__ == "__main__":
    asyncio.run(_work(*sys.argv[1:]))
