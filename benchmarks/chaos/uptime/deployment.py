"""The worker processes of one scenario, and the steady load on them."""

import asyncio
import contextlib
import itertools
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.client import Client, WorkflowFailureError

from benchmarks.chaos.run import read_records
from benchmarks.chaos.uptime.check import Observed
from benchmarks.chaos.uptime.provider import CountingProvider
from benchmarks.chaos.uptime.worker import COMMANDS, QUEUE, WAYS, Order, Writes
from counterfoil.delay import CommandQueuedReceipt, DelayClient, MessageState, Route
from counterfoil.delay.model.message import LIVE
from counterfoil.devserver.child import Child
from counterfoil.store import StoreError
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[3]
WORKERS = 2
# The load has one stream of orders for each way in and each command.
STREAMS = frozenset(itertools.product(WAYS, COMMANDS))
_WAIT_SECONDS = 90


class Stalled(Exception):
    """Something that a scenario waited for did not happen."""


async def expect(what: str, reached: Callable[[], object]) -> Any:
    """Return the first true value of `reached`, which may be sync or async."""
    try:
        return await eventually(reached, _WAIT_SECONDS)
    except AssertionError:
        raise Stalled(f"waited {_WAIT_SECONDS} s for {what}") from None


class Deployment:
    """`store` is the URL through which the load schedules messages, and the check reads."""

    def __init__(
        self, client: Client, provider: CountingProvider, port: int, store: str, logs: Path
    ) -> None:
        self.provider = provider
        self.store = self.workers_store = store
        self.workers: list[Child] = []  # Those that have not been told to stop, oldest first.
        self.answers: dict[str, list[str | None]] = {}
        self._client = client
        self._port = port
        self._logs = logs
        self._delays = DelayClient(store=store)
        self._started: list[Child] = []
        self._orders_ended: Counter[tuple[str, str]] = Counter()
        self._streams: list[asyncio.Task[None]] = []
        self._ending = False

    def start_worker(self) -> Child:
        address = self._client.service_client.config.target_host
        argv = [sys.executable, "-m", Writes.__module__, address, self.workers_store]
        log = self._logs / f"worker-{len(self._started) + 1}.log"
        log.write_text("")
        worker = Child([*argv, str(self._port)], log, cwd=ROOT)
        self._started.append(worker)
        self.workers.append(worker)
        return worker

    def terminate(self, worker: Child) -> None:
        self.workers.remove(worker)
        worker.process.send_signal(signal.SIGTERM)

    async def stop_workers(self) -> None:
        for worker in list(self.workers):
            self.terminate(worker)
        await expect("the workers to stop", lambda: not any(w.running for w in self._started))

    def kill_workers(self) -> None:
        for worker in self._started:
            worker.stop(signal.SIGKILL)

    def logged(self, worker: Child, text: str) -> bool:
        log = self._logs / f"worker-{self._started.index(worker) + 1}.log"
        return text in log.read_text(errors="replace")

    def streams_in_flight(self, worker: Child | None = None) -> set[tuple[str, str]]:
        """The streams that have a call at the provider, from one worker or from any."""
        streams = set()
        for command_id, pid in self.provider.in_flight.items():
            command, _, key = command_id.partition(":")
            if worker is None or worker.pid == pid:
                streams.add((key.partition("-")[0], command))
        return streams

    async def progress(self) -> None:
        """Wait until every stream has begun and ended an order, and every worker has written."""
        ended = self._orders_ended.copy()
        await expect(
            "a new order to end on every way in",
            lambda: all(self._orders_ended[stream] >= ended[stream] + 2 for stream in STREAMS),
        )
        for worker in self.workers:
            await self.next_write(worker)

    async def next_write(self, worker: Child) -> None:
        writes = self.provider.writes_by_pid
        before = writes[worker.pid]
        await expect(f"worker {worker.pid} to write", lambda: writes[worker.pid] > before)

    @contextlib.asynccontextmanager
    async def under_load(self) -> AsyncIterator[asyncio.TaskGroup]:
        """Start the workers and the load. On leaving, wait for the orders that have begun."""

        async def stream(way: str, command: str) -> None:
            size = {"execute_many": 9, "delayed": 3}.get(way, 2)
            while not self._ending:
                number = self._orders_ended[way, command]
                await self.place(Order(way, command, [f"{way}-{number}-{n}" for n in range(size)]))
                self._orders_ended[way, command] += 1

        for _ in range(WORKERS):
            self.start_worker()
        async with self._delays, asyncio.TaskGroup() as tasks:
            self._streams = [tasks.create_task(stream(*each)) for each in sorted(STREAMS)]
            await self.progress()
            yield tasks
            await self.end_load()

    async def end_load(self) -> None:
        self._ending = True
        await expect("every order to end", lambda: all(task.done() for task in self._streams))

    async def place(self, order: Order) -> None:
        """Run an order to its end, and note what its caller was told."""
        for command_id in order.ids:
            self.answers.setdefault(command_id, [])
        if order.way == "delayed":
            results = await asyncio.gather(*(self._send(order.command, k) for k in order.keys))
        else:
            name = f"{order.way}/{order.ids[0]}"
            try:
                results = await self._client.execute_workflow(
                    Writes.run, order, id=name, task_queue=QUEUE
                )
            except WorkflowFailureError as error:
                raise Stalled(f"the workflow {name} failed: {error.cause}") from error
        for command_id, result in zip(order.ids, results, strict=True):
            self.answers[command_id].append(result)

    async def _send(self, command: str, key: str) -> str | None:
        """A message has no output, so one that is published stands for the first receipt."""
        route = Route(command, QUEUE, partitions=2)
        prepared = await self._delays.prepare_schedule(
            route, key, key=key, after=timedelta(seconds=0.2)
        )
        while not isinstance(await self._delays.submit(prepared), CommandQueuedReceipt):
            await asyncio.sleep(0.3)
        uncertain = 0  # A late result can still settle a message, so it is read a few more times.
        while uncertain < 15:
            await asyncio.sleep(0.3)
            with contextlib.suppress(StoreError):
                if message := await self._delays.get(route.message_id(key)):
                    if message.state is MessageState.PUBLISHED:
                        return f"{command}:{key}#1"
                    if message.state not in LIVE:
                        break
                    uncertain += message.state is MessageState.UNCERTAIN
        return None

    async def observe(self) -> Observed:
        exit_codes = {worker.pid: worker.process.poll() for worker in self._started}
        records = await read_records(self.store)
        return Observed(self.answers, self.provider.receipts, records, exit_codes)
