"""`Effects` beside DBOS steps. Each has one process, and a database on the same PostgreSQL."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.app import Payment, charge
from benchmarks.batches import _best, _dbos
from benchmarks.measure import Bench, Comparison, Findings, Side, in_turns, seconds
from counterfoil import Effects, State

IN_FLIGHT, THREADS = 256, 64

Way = Callable[[Effects, list[Payment]], Awaitable[object]]


async def _many(effects: Effects, payments: list[Payment]) -> None:
    await effects.run_many(charge, payments, concurrency=IN_FLIGHT)


async def _from_tasks(tasks: int, effects: Effects, payments: list[Payment]) -> None:
    todo = iter(payments)

    async def caller() -> None:
        for payment in todo:
            await effects.run(charge, payment)

    await asyncio.gather(*(caller() for _ in range(tasks)))


async def _from_threads(effects: Effects, payments: list[Payment]) -> None:
    with ThreadPoolExecutor(THREADS) as threads:
        await asyncio.to_thread(
            lambda: list(threads.map(lambda payment: effects.run_sync(charge, payment), payments))
        )


# Each way has its number of writes, and the ratio that is required of it.
WAYS: dict[str, tuple[Way, int, float | None]] = {
    f"`Effects.run_many`, {IN_FLIGHT} in flight": (_many, 8000, 4),
    f"`Effects.run`, from {IN_FLIGHT} tasks": (partial(_from_tasks, IN_FLIGHT), 4000, 4),
    f"`Effects.run_sync`, from {THREADS} threads": (_from_threads, 2000, None),
    "`Effects.run`, one at a time": (partial(_from_tasks, 1), 300, None),
}


async def measure(bench: Bench) -> Findings:
    found, new_store, written = Findings(), bench.stores["PostgreSQL"], 0

    async def rate(way: Way, count: int) -> float:
        nonlocal written
        written += count
        payments = [Payment(uuid.uuid4().hex, 1000) for _ in range(count)]
        return count / await seconds(way(effects, payments))

    async with Effects(new_store()) as effects, _dbos(new_store()) as dbos:
        steps = bench.size(640, 4)
        sides: dict[str, Side] = {}
        found.facts["Best shape for DBOS"], sides["dbos"] = await _best(
            bench.rounds,
            {
                f"{runs} {style} workflows": partial(dbos, style, runs, steps // runs)
                for style in ("sync", "async")
                for runs in ((2,) if bench.quick else (1, 4, 16, 64))
            },
        )
        for name, (way, count, _) in WAYS.items():
            await rate(way, 20)
            sides[name] = partial(rate, way, bench.size(count, 20))
        rates = await in_turns(sides, bench.rounds)
        [stored] = await effects.store.counts()
        if (stored.state, stored.records) != (State.SUCCEEDED, written):
            raise RuntimeError(f"{written} writes were timed, but the store has {stored}.")
    found.comparisons += [
        Comparison(name, "DBOS steps", "PostgreSQL", "/s", rates[name], rates["dbos"], at_least)
        for name, (_, _, at_least) in WAYS.items()
    ]
    return found
