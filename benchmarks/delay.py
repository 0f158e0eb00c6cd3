"""Delayed commands beside one Temporal workflow for each message, with `start_delay`."""

import asyncio
import json
import random
import resource
import statistics
import sys
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.measure import Bench, Comparison, Findings
from counterfoil import CounterfoilPlugin, command
from counterfoil.delay import DelayClient, DelayOptions, Route
from counterfoil.delay.sql.tables import DelaySql
from counterfoil.store import SqlStore
from tests.support import eventually

Calls = list[tuple[float, float]]

MONTH = timedelta(days=30)
BATCH = 500
CONCURRENCY = 512


@dataclass(frozen=True)
class Size:
    workflows: int
    messages: int
    steady_seconds: float
    few: int
    many: int
    cancels: int


FULL = Size(600, 20_000, 8, 10_000, 1_000_000, 60)
QUICK = Size(100, 3_000, 2, 1_000, 20_000, 10)


@workflow.defn(name="Later")
class Later:
    @workflow.run
    async def run(self, key: str) -> None:
        await workflow.execute_activity("plain", key, start_to_close_timeout=timedelta(seconds=60))


async def serve(address: str, queue: str, store_url: str | None) -> None:
    """The worker's process. For each line on its input, it reports and perhaps starts afresh."""
    calls: Calls = []

    async def record(key: str) -> None:
        calls.append((time.time(), float(key.partition("@")[0])))

    if store_url:
        plugin = CounterfoilPlugin(store_url, delay=DelayOptions(concurrency=CONCURRENCY))
        client = await Client.connect(address, plugins=[plugin])
        worker = Worker(client, task_queue=queue, activities=[command("send", key="key")(record)])
    else:
        worker = Worker(
            await Client.connect(address),
            task_queue=queue,
            workflows=[Later],
            activities=[activity.defn(name="plain")(record)],
            workflow_runner=UnsandboxedWorkflowRunner(),
        )
    async with worker:
        while line := await asyncio.to_thread(sys.stdin.readline):
            answer: dict[str, Any] = {"count": len(calls), "peak_mb": peak_memory()}
            if line.strip() == "take":
                answer["calls"] = calls.copy()
                calls.clear()
            print(json.dumps(answer), flush=True)


def peak_memory() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss would include the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


class Remote:
    def __init__(self, process: Any) -> None:
        self._process = process

    async def ask(self, line: str = "") -> Any:
        self._process.stdin.write(f"{line}\n".encode())
        return json.loads(await self._process.stdout.readline())

    async def calls(self, count: int) -> Calls:
        """The time and the due time of each of the next `count` calls."""

        async def arrived() -> Any:
            return (await self.ask())["count"] >= count

        await eventually(arrived, timeout=600, interval=0.25)
        calls: Calls = (await self.ask("take"))["calls"]
        assert len(calls) == count, f"{len(calls)} calls for {count} messages"
        return calls


@asynccontextmanager
async def worker_process(*arguments: str | None) -> AsyncIterator[Remote]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", __spec__.name, json.dumps(arguments)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=2**26,
    )
    try:
        remote = Remote(process)
        await remote.ask()
        yield remote
    finally:
        assert process.stdin is not None
        process.stdin.close()
        await process.wait()


def rate(calls: Calls) -> float:
    return (len(calls) - 1) / (calls[-1][0] - calls[0][0])


async def baseline(address: str, size: Size) -> tuple[float, float]:
    """Nothing competes with the timed starts, and every delay is over before the worker begins."""
    client, queue = await Client.connect(address), f"baseline-{uuid.uuid4()}"

    async def start(count: int, delay: timedelta) -> float:
        keys = (f"0@{uuid.uuid4()}" for _ in range(count))

        async def starter() -> None:
            for key in keys:
                await client.start_workflow(
                    "Later", key, id=key, task_queue=queue, start_delay=delay
                )

        began = time.perf_counter()
        await asyncio.gather(*(starter() for _ in range(32)))
        return count / (time.perf_counter() - began)

    await start(32, MONTH)
    scheduled = await start(size.workflows, MONTH)
    await start(size.workflows, timedelta(seconds=1))
    await asyncio.sleep(1)
    async with worker_process(address, queue, None) as worker:
        return scheduled, rate(await worker.calls(size.workflows))


async def submit(client: DelayClient, route: Route, times: list[datetime]) -> None:
    """Prepare and queue one message for each time, and wait until the last is applied."""
    pending: Any = None
    for start in range(0, len(times), BATCH):
        batch = [
            await client.prepare_schedule(route, f"{at.timestamp()}@{n}", at=at)
            for n, at in enumerate(times[start : start + BATCH], start)
        ]
        if pending:
            await pending
        pending = asyncio.create_task(client.submit_many(batch))
        await asyncio.sleep(0)
    assert (await client.applied((await pending)[-1], timeout=600)).outcome == "SCHEDULED"


async def throughput(address: str, url: str, size: Size) -> tuple[float, float, list[float]]:
    store, route = SqlStore(url), Route("send", f"bench-{uuid.uuid4().hex[:8]}")
    sql = DelaySql(store)
    async with (
        DelayClient(store=store) as client,
        worker_process(address, route.task_queue, url) as worker,
    ):
        await submit(client, route, [datetime.now(UTC)])
        await worker.calls(1)

        began = time.perf_counter()
        await submit(client, route, [datetime.now(UTC) + MONTH] * size.messages)
        scheduled = size.messages / (time.perf_counter() - began)

        with sql.write() as conn:
            waiting = sql.messages.update().where(sql.messages.c.state == "SCHEDULED")
            conn.execute(waiting.values(deliver_at=sql.now, wake_at=sql.now))
        published = rate(await worker.calls(size.messages))

        count = int(published / 4 * size.steady_seconds)
        first = datetime.now(UTC) + timedelta(seconds=1 + 2 * count / scheduled)
        step = timedelta(seconds=size.steady_seconds / count)
        await submit(client, route, [first + n * step for n in range(count)])
        lateness = sorted(at - due for at, due in await worker.calls(count))
        assert lateness[0] >= 0, "a message was published early"
    return scheduled, published, lateness


def seed(sql: DelaySql, queue: str, start: int, end: int) -> None:
    """Add waiting messages as the shard leaves them: in the log, the table and the audit trail."""
    name = sql.database.engine.dialect.identifier_preparer.format_table
    count_up = f"SELECT {start + 1} UNION ALL SELECT i + 1 FROM n WHERE i < {end}"
    numbers = (
        f"WITH n(i) AS (SELECT generate_series({start + 1}, {end}))"
        if sql.database.is_postgres
        else f"WITH RECURSIVE n(i) AS ({count_up})"
    )
    shard, now = f"{queue}/0", time.time()
    key, due = "CAST(10000000 + i AS TEXT)", f"{now + MONTH.total_seconds()} + i"
    message, request = f"'{shard}/send:' || {key}", f"'{shard}/seed' || {key}"
    with sql.database.write() as conn:
        head: Any = conn.scalar(
            sa.select(sql.partitions.c.head).where(sql.partitions.c.shard == shard)
        )
        for table, values in {
            sql.log: f"'{shard}', i + {head - start}, {request}, {message}, '{'0' * 64}', {now}, "
            f"{now}, 300, NULL, 'SCHEDULED', 1, 1",
            sql.messages: f"{message}, '{shard}', 'send', 'default', 'SCHEDULED', 1, 1, {due}, "
            f"NULL, {due}, {now}, NULL, NULL, NULL, FALSE, NULL, '\"' || {key} || '\"'",
            sql.events: f"{message}, 1, 1, 'SCHEDULED', {now}, {due}, {request}, NULL, NULL",
        }.items():
            conn.exec_driver_sql(f"{numbers} INSERT INTO {name(table)} SELECT {values} FROM n")
        for column in (sql.partitions.c.head, sql.shards.c.checkpoint, sql.usage.c.messages):
            mine = column.table.update().where(column.table.c.shard == shard)
            conn.execute(mine.values({column: column + end - start}))
    if sql.database.is_postgres:
        with sql.database.read() as conn:
            conn.exec_driver_sql("ANALYZE")
            conn.exec_driver_sql("CHECKPOINT")


async def scale(address: str, url: str, size: Size) -> list[tuple[float, float]]:
    """A new worker's peak memory, and a cancel's mean milliseconds, at each number waiting."""
    store, route = SqlStore(url), Route("send", f"scale-{uuid.uuid4().hex[:8]}")
    sql, rng, results, seeded = DelaySql(store), random.Random(1), [], 0
    async with DelayClient(store=store) as client:
        for waiting in (size.few, size.many):
            async with worker_process(address, route.task_queue, url) as worker:
                await submit(client, route, [datetime.now(UTC)] * BATCH)
                await worker.calls(BATCH)
                await asyncio.to_thread(seed, sql, route.task_queue, seeded, waiting)
                times = []
                for number in rng.sample(range(seeded + 1, waiting + 1), size.cancels):
                    await asyncio.sleep(rng.random() / 10)  # out of step with the shard's polling
                    began = time.perf_counter()
                    applied = await client.cancel(route.message_id(str(10_000_000 + number)))
                    times.append(time.perf_counter() - began)
                    assert applied.outcome == "CANCELED"
                await submit(client, route, [datetime.now(UTC)] * BATCH)
                await worker.calls(BATCH)
                results.append(((await worker.ask())["peak_mb"], statistics.mean(times) * 1000))
                seeded = waiting
    return results


async def measure(bench: Bench) -> Findings:
    size, address, found = QUICK if bench.quick else FULL, bench.temporal, Findings()
    bases = []
    runs: dict[str, list[tuple[float, float, list[float]]]] = {name: [] for name in bench.stores}
    for _ in range(max(bench.rounds // 3, 1)):
        bases.append(await baseline(address, size))
        for database, new_store in bench.stores.items():
            runs[database].append(await throughput(address, new_store(), size))
    for database, new_store in bench.stores.items():
        beside = "a workflow each, with `start_delay`"
        for i, work in enumerate(("scheduled and applied", "published")):
            sides = [run[:2][i] for run in runs[database]], [base[i] for base in bases]
            found.comparisons.append(Comparison(f"Messages {work}", beside, database, "/s", *sides))
        few, many = await scale(address, new_store(), size)
        for i, (work, unit) in enumerate((("Worker memory", "MB"), ("A cancel", "ms"))):
            names = f"{work}, {size.many:,} messages waiting", f"{size.few:,} waiting"
            found.comparisons.append(Comparison(*names, database, unit, [many[i]], [few[i]]))
        late = sorted(seconds * 1000 for run in runs[database] for seconds in run[2])
        found.facts[f"Lateness of messages at a quarter of peak load, on {database}"] = (
            f"{statistics.median(late):.0f} ms at the median and {late[len(late) * 99 // 100]:.0f} "
            "ms at p99"
        )
    return found


if __name__ == "__main__":
    asyncio.run(serve(*json.loads(sys.argv[1])))
