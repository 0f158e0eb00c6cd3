"""A provider that counts its calls, and engines that stand for the workers of one store."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

import pytest

from counterfoil import CommandFailed, command
from counterfoil.core.admission import Caller
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import Job
from counterfoil.store.sql.store import SqlStore

HOUR = timedelta(hours=1)
MOMENT = timedelta(milliseconds=50)


@dataclass
class Payout:
    ref: str
    account: str = "main"


class Bank:
    """Raises `error` if set, hangs while `answering` is clear, and loses one reply for `lost`."""

    def __init__(self):
        self.calls = []
        self.error = None
        self.lost = set()
        self.in_flight = self.most_in_flight = 0
        self.answering = asyncio.Event()
        self.answering.set()

    def command(self, name="payout", **options):
        async def payout(p: Payout) -> str:
            self.calls.append(p.ref)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            try:
                await asyncio.sleep(0.002)
                await self.answering.wait()
            finally:
                self.in_flight -= 1
            if self.error is not None:
                raise self.error
            if p.ref in self.lost:
                self.lost.remove(p.ref)
                raise TimeoutError
            return f"paid {p.ref}"

        return command(name, key="ref", activity_name=name, **options)(payout)


@asynccontextmanager
async def engines(url, count=1, observer=None):
    """Each has its own connections, so they share nothing but the database."""
    async with AsyncExitStack() as stack:
        made = []
        for _ in range(count):
            made.append(Engine(await stack.enter_async_context(SqlStore(url)), observer=observer))
            stack.push_async_callback(made[-1].close)
        yield made


def job_of(engine, cmd, ref, account="main", timeout=30, **options):
    context = ("default", None)
    payloads = engine.codec.converter(context).to_payloads([Payout(ref, account)])
    given = engine.input_for(cmd, payloads, context)
    return Job(cmd, given, Caller("default", step=ref), timeout, **options)


def send(engine, cmd, ref, account="main", **options):
    return engine.run(job_of(engine, cmd, ref, account, **options))


async def held(sending):
    """The error of a write that must be held back."""
    with pytest.raises(CommandFailed) as failed:
        await sending
    assert failed.value.held_back, failed.value.message
    return failed.value


async def failed(sending):
    """The error of a write that must be tried, and fail."""
    with pytest.raises(CommandFailed) as failure:
        await sending
    assert not failure.value.held_back, failure.value.message
    return failure.value


async def persist(engine, cmd, ref, account="main", **options):
    """Send as a workflow would: come back when told to, and return the output or the last error."""
    while True:
        try:
            return (await send(engine, cmd, ref, account, **options)).output
        except CommandFailed as failure:
            if failure.retry_in is None:
                return failure
            await asyncio.sleep(failure.retry_in)
