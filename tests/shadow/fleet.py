"""Plain, shadow and enforcing workers of one application, and the bank that counts their calls."""

import uuid
from collections import defaultdict
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil import CounterfoilPlugin, NotFound, command
from tests.support import eventually
from tests.support.rig import Rig

RETRIES = RetryPolicy(timedelta(milliseconds=10), 1.0, non_retryable_error_types=["Declined"])
ONCE = RetryPolicy(maximum_attempts=1)


class Declined(Exception):
    pass


class Bank:
    """Keeps no idempotency keys. `plan` has the error of each next call, or an event and that."""

    def __init__(self):
        self.plan = defaultdict(list)
        self.calls = defaultdict(list)
        self.payments = defaultdict(int)
        self.lookups = []

    async def pay(self, worker, order):
        self.calls[order].append(worker)
        step = self.plan[order].pop(0) if self.plan[order] else None
        if isinstance(step, tuple):
            gate, step = step
            await gate.wait()
        if step in (ConnectionRefusedError, Declined):
            raise step
        self.payments[order] += 1
        if step is ConnectionResetError:
            raise step
        return f"{order} #{self.payments[order]}"


class Fleet:
    """Workers share a task queue, unless a test gives one its own so as to choose it."""

    def __init__(self, rig, address, store):
        self.rig, self.control, self.bank = rig, rig.control, Bank()
        self._address, self._store = address, store

    @classmethod
    async def connect(cls, address, store):
        return cls(await Rig.connect(address, store), address, store)

    def activity(self, kind, lookup=False, **options):
        async def pay(order: str, cents: int) -> str:
            return await self.bank.pay(kind, order)

        if kind == "plain":
            return activity.defn(pay)
        options = {"retryable": ConnectionRefusedError, "terminal": Declined} | options
        cmd = command("pay", key="order", **options)(pay)

        async def find(order: str, cents: int) -> str:
            self.bank.lookups.append(kind)
            if not self.bank.payments[order]:
                raise NotFound
            return f"{order} found"

        if lookup:
            cmd.lookup(find)
        return cmd

    @asynccontextmanager
    async def worker(self, kind, *others, store=None, adopted_at=None, polls=None, **options):
        plugins = []
        if kind != "plain":
            settings = {"shadow": kind == "shadow", "adopted_at": adopted_at}
            plugins = [CounterfoilPlugin(store or self._store, **settings)]
        async with Worker(
            await Client.connect(self._address, plugins=plugins),
            task_queue=polls or self.rig.queue,
            workflows=[self.rig.workflow],
            activities=[self.activity(kind, **options), *others],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,
            graceful_shutdown_timeout=timedelta(seconds=10),
        ) as worker:
            yield worker

    def start(self, order, cents=100, *, on=None, retries=RETRIES):
        """Start a workflow that pays as it did before Counterfoil."""
        return self.rig.start(
            lambda: workflow.execute_activity(
                "pay",
                args=[order, cents],
                task_queue=on,
                start_to_close_timeout=timedelta(seconds=60),
                retry_policy=retries,
            ),
            id=f"{order}-{uuid.uuid4()}",
        )

    async def pay(self, *args, **options):
        return await (await self.start(*args, **options)).result()

    async def counts(self, **expected):
        """Wait until the totals that are not zero are `expected`. Tries are saved afterwards."""
        found = {}

        async def reached():
            found.clear()
            for totals in await self.control.shadow_stats():
                found.update({k: n for k, n in totals._asdict().items() if n and k != "command"})
            return found == expected

        try:
            await eventually(reached, timeout=20)
        finally:
            assert found == expected, found
