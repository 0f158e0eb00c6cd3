"""The same three writes as commands and as plain activities, and the workflows that make them."""

import asyncio
import json
import os
import signal
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from benchmarks.chaos import plan
from benchmarks.chaos.plan import BARE, KEYED, LOOKUP, Job
from counterfoil import (
    Backoff,
    NotFound,
    command,
    current_attempt,
    current_attempts,
    execute,
    execute_many,
)

TIMEOUT = timedelta(seconds=plan.TIMEOUT)
RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=2))
BACKOFF = Backoff(attempts=20, initial=timedelta(seconds=0.2), maximum=timedelta(seconds=1))


class Busy(Exception):
    """The provider refused, and wrote nothing."""


class Sender:
    """`frozen` is a file that the first worker to get the provoked write makes, with its pid."""

    def __init__(self, ports: dict[str, int], frozen: Path) -> None:
        self._ports = ports
        self._frozen = frozen

    async def write(self, provider: str, key: str, provider_key: str, deadline: float) -> str:
        began = time.time()
        if f"{provider}:{key}" == plan.PROVOKED and not self._frozen.exists():
            self._frozen.write_text(f"{os.getpid()} {began}")
            os.kill(os.getpid(), signal.SIGSTOP)
        facts = {"verb": "write", "key": provider_key, "began": began, "deadline": deadline}
        return str(await self._ask(provider, key, facts))

    async def write_many(self, provider: str, keys: list[str]) -> list[str | Exception]:
        items = [
            {
                "write": f"{provider}:{key}",
                "key": one.provider_key,
                "deadline": one.deadline.timestamp(),
            }
            for key, one in zip(keys, current_attempts(), strict=True)
        ]
        request = {"verb": "write_many", "write": items[0]["write"], "items": items}
        reply = await self._exchange(provider, request | {"began": time.time()})
        return [receipt or Busy() for receipt in reply["receipts"]]

    async def find(self, key: str) -> str | None:
        return await self._ask(LOOKUP, key, {"verb": "find"})

    async def _exchange(self, provider: str, request: dict[str, Any]) -> Any:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._ports[provider])
        try:
            writer.write(json.dumps(request | {"pid": os.getpid()}).encode() + b"\n")
            return json.loads(await reader.readuntil())
        finally:
            writer.close()

    async def _ask(self, provider: str, key: str, facts: dict[str, Any]) -> str | None:
        reply = await self._exchange(provider, facts | {"write": f"{provider}:{key}"})
        if reply.get("busy"):
            raise Busy
        receipt: str | None = reply["receipt"]
        return receipt


class Commands:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    @command(KEYED, key="key", retryable=Busy, retry=BACKOFF, resend_within=timedelta(hours=1))
    async def keyed(self, key: str) -> str:
        return await self._write(KEYED, key)

    @command(
        LOOKUP, key="key", retryable=Busy, retry=BACKOFF, settle=timedelta(seconds=plan.SETTLE)
    )
    async def lookup(self, key: str) -> str:
        return await self._write(LOOKUP, key)

    @lookup.lookup
    async def find(self, key: str) -> str:
        if receipt := await self._sender.find(key):
            return receipt
        raise NotFound

    @command(BARE, key="key", settle=timedelta(seconds=plan.SETTLE))
    async def bare(self, key: str) -> str:
        return await self._write(BARE, key)

    def _write(self, provider: str, key: str) -> Awaitable[str]:
        attempt = current_attempt()
        return self._sender.write(provider, key, attempt.provider_key, attempt.deadline.timestamp())


def declare_batches() -> None:
    """Have this process send the items of `execute_many` through the providers' batch calls."""

    @Commands.keyed.batch(size=plan.BATCH, resend_within=timedelta(hours=1))
    async def keyed(self: Commands, keys: list[str]) -> list[str | Exception]:
        return await self._sender.write_many(KEYED, keys)

    @Commands.lookup.batch(size=plan.BATCH)
    async def lookup(self: Commands, keys: list[str]) -> list[str | Exception]:
        return await self._sender.write_many(LOOKUP, keys)

    @Commands.bare.batch(size=plan.BATCH)
    async def bare(self: Commands, keys: list[str]) -> list[str | Exception]:
        return await self._sender.write_many(BARE, keys)


class Activities:
    """What a careful team writes by hand: send a stable key, and look before a retry."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    @activity.defn
    async def keyed(self, key: str) -> str:
        return await self._write(KEYED, key)

    @activity.defn
    async def lookup(self, key: str) -> str:
        # A local activity that lost its worker starts again from attempt 1, so always look.
        return await self._sender.find(key) or await self._write(LOOKUP, key)

    @activity.defn
    async def bare(self, key: str) -> str:
        return await self._write(BARE, key)

    def _write(self, provider: str, key: str) -> Awaitable[str]:
        return self._sender.write(provider, key, key, time.time() + plan.TIMEOUT)


Receipts = dict[str, str | None]  # None: the workflow was told of a failure


@workflow.defn(name="Writes")
class WithCommands:
    @workflow.run
    async def run(self, job: Job) -> Receipts:
        return await _each_provider(job, self._writes)

    async def _writes(self, job: Job, provider: str) -> list[Any]:
        cmd = getattr(Commands, provider)
        # The other two park for ever, so a write of theirs that needs a person fails the run.
        park_for = timedelta(seconds=1) if provider == BARE else None
        options: dict[str, Any] = {"timeout": TIMEOUT, "park_for": park_for}
        options["retry_policy"] = RETRIES
        if job.way == "execute_many":
            return await execute_many(
                cmd, job.keys, concurrency=4, return_exceptions=True, **options
            )
        if job.way == "execute_activity":
            return [await _or_error(_activity(cmd, key)) for key in job.keys]
        local = job.way == "local"
        return [await _or_error(execute(cmd, key, local=local, **options)) for key in job.keys]


@workflow.defn(name="Writes")
class WithActivities:
    @workflow.run
    async def run(self, job: Job) -> Receipts:
        return await _each_provider(job, self._writes)

    async def _writes(self, job: Job, provider: str) -> list[Any]:
        fn = getattr(Activities, provider)
        if job.way == "execute_many":
            slots = asyncio.Semaphore(4)

            async def one(key: str) -> Any:
                async with slots:
                    return await _or_error(_activity(fn, key))

            return await asyncio.gather(*map(one, job.keys))
        return [await _or_error(_activity(fn, key, job.way == "local")) for key in job.keys]


def _activity(fn: Any, key: str, local: bool = False) -> Awaitable[Any]:
    start: Any = workflow.execute_local_activity if local else workflow.execute_activity
    result: Awaitable[Any] = start(fn, key, start_to_close_timeout=TIMEOUT, retry_policy=RETRIES)
    return result


async def _or_error(step: Awaitable[Any]) -> Any:
    try:
        return await step
    except FailureError as error:
        return error


async def _each_provider(job: Job, writes: Callable[[Job, str], Awaitable[list[Any]]]) -> Receipts:
    lanes = await asyncio.gather(*(writes(job, provider) for provider in job.providers))
    answers = [answer if isinstance(answer, str) else None for lane in lanes for answer in lane]
    return dict(zip(job.writes, answers, strict=True))
