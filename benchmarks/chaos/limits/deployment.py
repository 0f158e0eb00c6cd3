"""Three worker processes, and a load that is spread over the ways in."""

import asyncio
import contextlib
import signal
import sys
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.client import Client, WorkflowHandle
from temporalio.service import RPCError

from benchmarks.chaos.limits.provider import Provider
from benchmarks.chaos.limits.worker import PACES, Order, Write, Writes, commands
from benchmarks.chaos.uptime.deployment import ROOT, Stalled
from counterfoil import Control, Effects
from counterfoil.delay import DelayClient, Route
from counterfoil.devserver.child import Child
from tests.support.waiting import eventually

WORKERS = 3
# Each of these takes some writes of a load. The rest go through `execute_many`.
_SMALL_WAYS = ("execute", "local", "execute_activity", "delayed", "effects")
_LISTS = 3


async def expect(what: str, reached: Callable[[], object], seconds: float = 120) -> Any:
    try:
        return await eventually(reached, seconds, interval=0.1)
    except AssertionError:
        raise Stalled(f"waited {seconds:.0f} s for {what}") from None


class Load:
    """The callers of some writes. A delayed message has no caller to wait for."""

    def __init__(self) -> None:
        self.workflows: list[WorkflowHandle[Any, int]] = []
        self.tasks: list[asyncio.Task[Any]] = []

    async def ended(self, seconds: float = 180) -> None:
        try:
            async with asyncio.timeout(seconds):
                for handle in self.workflows:
                    await handle.result()
                await asyncio.gather(*self.tasks)
        except TimeoutError:
            raise Stalled(f"waited {seconds:.0f} s for the callers to end") from None

    async def abandon(self) -> None:
        for task in self.tasks:
            task.cancel()
        for handle in self.workflows:
            with contextlib.suppress(RPCError):  # It has ended.
                await handle.terminate()


class Deployment:
    def __init__(self, client: Client, store: str, size: str, logs: Path) -> None:
        self.provider = Provider()
        self.control = Control(None, store=store)
        self.workers: list[Child] = []
        self.client, self.store = client, store
        self.short, self.pace = size == "short", PACES[size]
        self._size, self._logs = size, logs
        self._queue = f"limits-{uuid.uuid4().hex[:8]}"
        self._delays = DelayClient(store=store)
        self._effects = Effects(store)
        self._loads: list[Load] = []
        self._port = 0

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self.provider.serving() as self._port:
            self._commands = commands(self._port, self.pace)
            async with self.control, self._delays, self._effects:
                try:
                    for _ in range(WORKERS):
                        self.start_worker()
                    await self.all_are_up()
                    yield
                finally:
                    for worker in self.workers:
                        worker.stop(signal.SIGKILL)
                    for task in (task for load in self._loads for task in load.tasks):
                        task.cancel()

    def start_worker(self) -> None:
        address = self.client.service_client.config.target_host
        argv = [sys.executable, "-m", Writes.__module__, address, self._queue, self.store]
        argv += [str(self._port), self._size]
        self.workers.append(
            Child(argv, self._logs / f"worker-{uuid.uuid4().hex[:6]}.log", cwd=ROOT)
        )

    def kill(self, worker: Child) -> None:
        self.workers.remove(worker)
        worker.stop(signal.SIGKILL)

    async def all_are_up(self) -> None:
        async def each_has_written() -> bool:
            await self.one_write("other")
            pids = {call.pid for call in self.provider.accounts["other"].calls}
            return all(worker.pid in pids for worker in self.workers)

        await expect("each worker to write", each_has_written)

    async def one_write(self, name: str) -> None:
        await (await self.start("execute", name, [Write(uuid.uuid4().hex)])).result()

    async def start(self, way: str, name: str, writes: Sequence[Write]) -> WorkflowHandle[Any, int]:
        order = Order(way, name, list(writes), self.pace.timeout)
        id = f"{self._queue}/{name}/{way}/{writes[0].key}"
        return await self.client.start_workflow(Writes.run, order, id=id, task_queue=self._queue)

    async def send(self, name: str, writes: Sequence[Write], each: int) -> Load:
        """Start `writes`. The last go `each` to a small way in, and the rest in three lists."""
        self._loads.append(load := Load())
        listed = writes[: len(writes) - each * len(_SMALL_WAYS)]
        for part in filter(None, (listed[first::_LISTS] for first in range(_LISTS))):
            load.workflows.append(await self.start("execute_many", name, part))
        route, timeout = Route(name, self._queue), timedelta(seconds=self.pace.timeout)
        for number, write in enumerate(writes[len(listed) :]):
            way = _SMALL_WAYS[number % len(_SMALL_WAYS)]
            if way == "delayed":
                await self._delays.schedule(route, write, key=write.key, after=timedelta(0))
            elif way == "effects":
                run = self._effects.run_many(
                    self._commands[name],
                    [write],
                    timeout=timeout,
                    wait=None,
                    return_exceptions=True,
                )
                load.tasks.append(asyncio.create_task(run))
            else:
                load.workflows.append(await self.start(way, name, [write]))
        return load

    async def states(self, name: str) -> dict[str, int]:
        return {str(c.state): c.records for c in await self.control.stats() if c.command == name}
