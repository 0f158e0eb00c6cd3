"""Kills and freezes the owners of shards while messages are scheduled, moved and cancelled.

    python -m benchmarks.chaos.shards [--faults 10] [--takeover 25] [--seed N]

The destination has no idempotency keys. It appends each call to a file, which its lookup reads.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import sys
import tempfile
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from temporalio.client import Client
from temporalio.worker import Worker

from counterfoil import Backoff, CounterfoilPlugin, NotFound, RetryableFailure, command
from counterfoil.delay import (
    CommandAppliedReceipt,
    CommandQueuedReceipt,
    DelayClient,
    DelayOptions,
    MessageState,
    Route,
)
from counterfoil.delay.model.message import LIVE
from counterfoil.delay.model.prepared import Prepared
from counterfoil.store import Filter, SqlStore
from counterfoil.store.sql.delay_schema import DelayTables
from tests.support import Child, eventually

ROOT = Path(__file__).parents[2]
PATIENCE = 120.0


@dataclass
class Report:
    """Each list holds the keys of the messages that broke one promise."""

    seed: int
    messages: int = 0
    published: int = 0
    cancelled: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    slowest_takeover_after_kill: float = 0.0
    lost: list[str] = field(default_factory=list)
    early: list[str] = field(default_factory=list)
    doubled: list[str] = field(default_factory=list)
    published_after_cancel: list[str] = field(default_factory=list)
    # A worker frozen between its last check and its send: the limit that the docs state.
    doubled_and_flagged: list[str] = field(default_factory=list)

    @property
    def problems(self) -> dict[str, list[str]]:
        kinds = ("lost", "early", "doubled", "published_after_cancel")
        return {kind: getattr(self, kind) for kind in kinds if getattr(self, kind)}


def read_calls(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


async def serve(address: str, store_url: str, queue: str, ledger: str, takeover: float) -> None:
    file = os.open(ledger, os.O_WRONLY | os.O_APPEND)
    backoff = Backoff(attempts=50, initial=timedelta(seconds=0.2), maximum=timedelta(seconds=0.5))

    @command("deliver", key="key", retry=backoff, settle=timedelta(seconds=1))
    async def deliver(key: str) -> None:
        if random.random() < 0.2:
            raise RetryableFailure("busy")
        os.write(file, json.dumps([key, time.time(), os.getpid()]).encode() + b"\n")
        await asyncio.sleep(random.random() * 0.3)
        if random.random() < 0.1:
            raise ConnectionResetError

    @deliver.lookup
    async def find(key: str) -> None:
        if f'["{key}",' not in Path(ledger).read_text():
            raise NotFound

    options = DelayOptions(timeout=timedelta(seconds=2), takeover=timedelta(seconds=takeover))
    client = await Client.connect(address, plugins=[CounterfoilPlugin(store_url, delay=options)])
    async with Worker(client, task_queue=queue, activities=[deliver]):
        print("ready", flush=True)
        await asyncio.Event().wait()


class Chaos:
    def __init__(
        self,
        address: str,
        store_url: str,
        folder: Path,
        seed: int,
        takeover: float,
        partitions: int,
    ) -> None:
        self.report = Report(seed)
        self.rng = random.Random(seed)
        self.folder = folder
        self.ledger = folder / "calls.jsonl"
        self.ledger.touch()
        self.store = SqlStore(store_url)
        self.client = DelayClient(store=self.store)
        self.route = Route("deliver", f"chaos-{uuid.uuid4().hex}", partitions=partitions)
        self.arguments = json.dumps(
            [address, store_url, self.route.task_queue, str(self.ledger), takeover]
        )
        self.workers: dict[int, Child] = {}
        self.not_before: dict[str, datetime] = {}
        self.cancelled: set[str] = set()

    async def start_worker(self) -> None:
        argv = [sys.executable, "-m", __spec__.name, "--serve", self.arguments]
        child = Child(argv, self.folder / f"worker-{uuid.uuid4().hex}.log", cwd=ROOT)
        self.workers[child.pid] = child
        await eventually(lambda: "ready" in child.last_output() or not child.running, PATIENCE)
        if not child.running:
            raise RuntimeError(f"A worker did not start: {child.last_output()}")

    async def applied(self, prepared: Prepared) -> CommandAppliedReceipt:
        """Submit the same bytes until there is a receipt, and sometimes once more."""
        while True:
            outcome = await self.client.submit(prepared)
            if isinstance(outcome, CommandQueuedReceipt) and self.rng.random() < 0.8:
                return await self.client.applied(outcome, timeout=PATIENCE)

    async def one_message(self, key: str) -> None:
        def soon() -> datetime:
            return datetime.now(UTC) + timedelta(seconds=self.rng.random() * 2.5)

        at, message_id = soon(), self.route.message_id(key)
        self.not_before[key] = at
        await self.applied(await self.client.prepare_schedule(self.route, key, key=key, at=at))
        await asyncio.sleep(self.rng.random() * 0.3)
        if self.rng.random() < 0.3:
            at = soon()
            moved = await self.applied(await self.client.prepare_reschedule(message_id, at=at))
            if moved.outcome == "RESCHEDULED":
                self.not_before[key] = at
        if self.rng.random() < 0.5:
            cancel = await self.applied(await self.client.prepare_cancel(message_id))
            if cancel.outcome == "CANCELED":
                self.cancelled.add(key)

    async def traffic(self, stop: asyncio.Event) -> None:
        room = asyncio.Semaphore(40)
        async with asyncio.TaskGroup() as group:
            while not stop.is_set():
                await room.acquire()
                self.report.messages += 1
                task = group.create_task(self.one_message(f"m{self.report.messages}"))
                task.add_done_callback(lambda _: room.release())
                await asyncio.sleep(0.03)

    async def epoch(self, shard: str) -> Any:
        c = DelayTables(self.store.names).shards.c
        return await self.store.database.ask(
            lambda conn: conn.scalar(sa.select(c.epoch).where(c.shard == shard)),
        )

    async def fault(self, kind: str, replace: bool) -> None:
        seen = len(read_calls(self.ledger)) + self.rng.randint(5, 15)
        calls = await eventually(lambda: read_calls(self.ledger)[seen:], PATIENCE, interval=0.01)
        key, _, pid = calls[-1]
        victim, shard = self.workers[pid], self.route.message_id(key).rpartition("/")[0]
        before, began = await self.epoch(shard), time.monotonic()
        self.report.faults[kind] += 1

        async def taken_over() -> Any:
            return await self.epoch(shard) > before

        if kind == "freeze":
            victim.process.send_signal(signal.SIGSTOP)
            # A process that freezes with SQLite's one write lock stops all others until it thaws.
            limit = float("inf") if self.store.database.is_postgres else 8

            async def long_enough() -> Any:
                return time.monotonic() - began > limit or await taken_over()

            await eventually(long_enough, PATIENCE)
            await asyncio.sleep(self.rng.random())
            victim.process.send_signal(signal.SIGCONT)
            return
        self.workers.pop(pid).stop(signal.SIGKILL)
        await eventually(taken_over, PATIENCE)
        took = round(time.monotonic() - began, 1)
        self.report.slowest_takeover_after_kill = max(self.report.slowest_takeover_after_kill, took)
        if replace:
            await self.start_worker()

    async def judge(self) -> None:
        report, queue = self.report, self.route.task_queue
        give_up = time.monotonic() + PATIENCE
        while await self.client.list(state=LIVE, task_queue=queue) and time.monotonic() < give_up:
            await asyncio.sleep(0.2)
        listed = await self.client.list(task_queue=queue, limit=report.messages + 1)
        states = {message.message_id: message.state for message in listed}
        flagged = {r.id for r in await self.store.find(Filter(flagged=True), None, 10_000)}
        calls = read_calls(self.ledger)
        counts = Counter(key for key, _, _ in calls)
        report.published, report.cancelled = len(counts), len(self.cancelled)
        report.early = [key for key, at, _ in calls if at < self.not_before[key].timestamp()]
        for key in self.not_before:
            state = states.get(self.route.message_id(key))
            if key in self.cancelled:
                if counts[key] or state is not MessageState.CANCELED:
                    report.published_after_cancel.append(key)
            elif not counts[key] or state is not MessageState.PUBLISHED:
                report.lost.append(key)
            elif counts[key] > 1:
                known = f"deliver:{key}" in flagged
                (report.doubled_and_flagged if known else report.doubled).append(key)


async def run(
    address: str,
    store_url: str,
    folder: str | Path,
    *,
    seed: int = 1,
    faults: int = 10,
    takeover: float = 3.0,
    partitions: int = 2,
) -> Report:
    """Freeze and kill owners in turn, and return a `Report`."""
    chaos, stop = (
        Chaos(address, store_url, Path(folder), seed, takeover, partitions),
        asyncio.Event(),
    )
    try:
        async with chaos.client, asyncio.TaskGroup() as group:
            await asyncio.gather(chaos.start_worker(), chaos.start_worker())
            traffic = group.create_task(chaos.traffic(stop))
            for number in range(faults):
                await chaos.fault("kill" if number % 2 else "freeze", number + 1 < faults)
            stop.set()
            await traffic
            await chaos.judge()
    finally:
        for worker in chaos.workers.values():
            worker.stop(signal.SIGKILL)
    return chaos.report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=10)
    parser.add_argument("--takeover", type=float, default=3.0)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    if arguments := options.pop("serve"):
        asyncio.run(serve(*json.loads(arguments)))
        return 0
    from tests.support.postgres import PostgresServer
    from tests.support.temporal import TemporalServer

    failed = False
    with TemporalServer() as temporal, PostgresServer() as postgres:
        for name in ("sqlite", "postgresql"):
            with tempfile.TemporaryDirectory() as folder, postgres.database() as url:
                url = f"sqlite:///{folder}/effects.db" if name == "sqlite" else url
                report = asyncio.run(run(temporal.address, url, folder, **options))
            print(json.dumps({"store": name, **vars(report)}), flush=True)
            failed |= bool(report.problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
