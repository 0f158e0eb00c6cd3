"""A worker process with a command for each case, and a workflow for each way in.

python -m benchmarks.chaos.limits.worker TEMPORAL_ADDRESS QUEUE STORE_URL PROVIDER_PORT SIZE
"""

import asyncio
import json
import logging
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.exceptions import FailureError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.chaos.limits.provider import FAULTS
from counterfoil import (
    Backoff,
    Breaker,
    CounterfoilPlugin,
    Limit,
    NotFound,
    RetryableFailure,
    command,
    current_attempt,
    execute,
    execute_many,
    run_worker,
)
from counterfoil.delay import DelayOptions

RATE, SLOTS, ACCOUNT_RATE, IN_FLIGHT, FAILURES = 50, 10, 2, 20, 5
KEYS, LOOKUP, NEITHER, PROBE = EVIDENCE = ("keys", "lookup", "neither", "probe")
PLAIN = "plain"


@dataclass(frozen=True)
class Pace:
    """The seconds that a call may take, that a lookup must wait, and of the first cool-down."""

    timeout: float
    settle: float
    cool_down: float


PACES = {"full": Pace(10, 5, Breaker().cool_down.total_seconds()), "short": Pace(5, 0, 1)}


@dataclass(frozen=True)
class Write:
    key: str
    account: str = ""


@dataclass(frozen=True)
class Order:
    way: str
    command: str
    writes: list[Write]
    timeout: float


async def ask(port: int, verb: str, name: str, key: str = "", provider_key: str = "") -> str:
    deadline = time.time()
    if verb == "write" and name != PLAIN:
        deadline = current_attempt().deadline.timestamp()
    request = {"verb": verb, "name": name, "key": key, "provider_key": provider_key}
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        line = json.dumps(request | {"pid": os.getpid(), "deadline": deadline})
        writer.write(f"{line}\n".encode())
        reply = (await reader.readline()).decode().strip()
    finally:
        writer.close()
    if reply == "refused":
        raise RetryableFailure("the provider is down")
    if reply == "absent":
        raise NotFound
    if reply != "done":
        raise ConnectionError("the provider failed")
    return key


def commands(port: int, pace: Pace) -> dict[str, Callable[..., Any]]:
    def declare(name: str, evidence: str, **options: Any) -> Callable[..., Any]:
        async def write(given: Write) -> str:
            attempt = current_attempt()
            key = attempt.provider_key if evidence == KEYS else ""
            # A real client has a timeout too. Without one, no resend could begin for 30 s more.
            async with asyncio.timeout(attempt.deadline.timestamp() - time.time()):
                return await ask(port, "write", name, given.key, key)

        async def look_up(given: Write) -> str:
            return await ask(port, "lookup", name, given.key)

        async def probe() -> None:
            await ask(port, "probe", name)

        declared = command(
            name,
            key="key",
            retry=Backoff(),
            resend_within=timedelta(hours=23) if evidence == KEYS else None,
            settle=timedelta(seconds=pace.settle),
            activity_name=name,
            **options,
        )(write)
        if evidence == LOOKUP:
            declared.lookup(look_up)
        if evidence == PROBE:
            declared.probe(probe)
        return declared

    breaker = Breaker(FAILURES, timedelta(seconds=pace.cool_down))
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "rate": (NEITHER, {"limit": Limit("rate", rate=RATE)}),
        "slots": (KEYS, {"limit": Limit("slots", concurrency=SLOTS)}),
        "accounts": (KEYS, {"limit": Limit("accounts", rate=ACCOUNT_RATE, by="account")}),
        "paused": (KEYS, {}),
        "other": (KEYS, {}),
    }
    for fault in FAULTS:
        for evidence in EVIDENCE:
            limit = Limit(name := f"{fault}-{evidence}", concurrency=IN_FLIGHT)
            cases[name] = evidence, {"limit": limit, "breaker": breaker}
    return {name: declare(name, evidence, **options) for name, (evidence, options) in cases.items()}


_COMMANDS: dict[str, Callable[..., Any]] = {}


@workflow.defn
class Writes:
    @workflow.run
    async def run(self, order: Order) -> int:
        """How many writes were left for a person."""
        timeout = timedelta(seconds=order.timeout)
        options: dict[str, Any] = {"timeout": timeout, "park_for": timedelta(0)}
        cmd = _COMMANDS.get(order.command)

        async def step(write: Write) -> object:
            try:
                if cmd is None or order.way == "execute_activity":
                    return await workflow.execute_activity(
                        order.command,
                        write,
                        start_to_close_timeout=timeout,
                        task_queue=workflow.info().task_queue + ("" if cmd else f".{PLAIN}"),
                    )
                return await execute(cmd, write, local=order.way == "local", **options)
            except FailureError as error:
                return error

        if cmd is not None and order.way == "execute_many":
            answers = await execute_many(cmd, order.writes, return_exceptions=True, **options)
        else:
            answers = await asyncio.gather(*map(step, order.writes))
        return sum(isinstance(answer, Exception) for answer in answers)


async def main(temporal: str, queue: str, store: str, port: str, size: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s")
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    pace = PACES[size]
    timeout = timedelta(seconds=pace.timeout)
    _COMMANDS.update(commands(int(port), pace))

    @activity.defn(name=PLAIN)
    async def plain(given: Write) -> str:
        async with asyncio.timeout(pace.timeout):
            return await ask(int(port), "write", PLAIN, given.key)

    plugin = CounterfoilPlugin(store, delay=DelayOptions(timeout=timeout, takeover=timeout))
    ours = Worker(
        await Client.connect(temporal, plugins=[plugin]),
        task_queue=queue,
        workflows=[Writes],
        activities=list(_COMMANDS.values()),
        workflow_runner=UnsandboxedWorkflowRunner(),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    )
    # Plain activities get Temporal's own limits: the same rate, and as many calls in flight.
    theirs = Worker(
        await Client.connect(temporal),
        task_queue=f"{queue}.{PLAIN}",
        activities=[plain],
        max_task_queue_activities_per_second=RATE,
        max_concurrent_activities=-(-IN_FLIGHT // 3),
    )
    await run_worker(ours, theirs)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
