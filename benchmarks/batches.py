"""`execute_many`, beside an activity for each item, DBOS steps, and a loop that records nothing."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from benchmarks import parts
from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings, Side, in_turns
from benchmarks.workers import fleet
from counterfoil.store import SqlStore

MANY = "`execute_many`, 256 in flight"
EACH = "a plain activity for each item"


async def measure(bench: Bench) -> Findings:
    items, few = bench.size(8000, 300), bench.size(300, 12)
    found = Findings()
    for database, new_store in bench.stores.items():
        async with AsyncExitStack() as stack:
            plain = await stack.enter_async_context(fleet(bench, None))
            ours = await stack.enter_async_context(fleet(bench, new_store()))
            shapes = [(2, 2)] if bench.quick else [(1, 100), (4, 25), (3, 100), (30, 1)]
            best, each = await _best(
                {
                    f"{runs} workflows, {at_once} at once in each": partial(
                        plain.rate, Plan("plain", "", few // runs, at_once), runs
                    )
                    for runs, at_once in shapes
                }
            )
            found.facts[f"Best shape for plain activities, beside {database}"] = best
            store = await stack.enter_async_context(SqlStore(new_store()))
            meter = ours.meter(bench, database)
            sides: dict[str, Side] = {
                "converter": partial(parts.converter_rate, items),
                "store": partial(parts.store_rate, store, items, 256),
                "each": each,
                "many": meter.around(partial(ours.rate, Plan("many", "", items, 256)), items),
                "repeat": partial(ours.rate, Plan("many", "seen", items, 256)),
                "loop": partial(plain.rate, Plan("loop", "", items)),
            }
            if database == "PostgreSQL":
                dbos = await stack.enter_async_context(_dbos(new_store()))
                found.facts["Best shape for DBOS"], sides["dbos"] = await _best(
                    {
                        f"{runs} {style} workflows": partial(dbos, style, runs, 2 * few // runs)
                        for style in ("sync", "async")
                        for runs in ((2,) if bench.quick else (1, 4, 16, 64))
                    }
                )
            await sides["repeat"]()
            rates = await in_turns(sides, bench.rounds)
        found.facts[f"CPU ms for each item of `execute_many`, on {database}"] = str(meter)
        found.comparisons += [
            Comparison(work, beside, database, "/s", rates[a], rates[b])
            for work, beside, a, b in (
                (MANY, EACH, "many", "each"),
                (MANY, "DBOS steps", "many", "dbos"),
                (MANY, "one activity that loops and records nothing", "many", "loop"),
                ("Its claims and saves alone", EACH, "store", "each"),
                ("Temporal's converter alone", EACH, "converter", "each"),
                ("A repeat in `execute_many`", "a first run", "repeat", "many"),
            )
            if b in rates
        ]
    return found


async def _best(shapes: Mapping[str, Side]) -> tuple[str, Side]:
    await next(iter(shapes.values()))()  # so that the first is not measured cold
    rates = await in_turns(shapes, 1)
    best = max(rates, key=lambda shape: rates[shape])
    return best, shapes[best]


@asynccontextmanager
async def _dbos(url: str) -> AsyncIterator[Callable[[str, int, int], Awaitable[float]]]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "benchmarks.dbos_steps", url, stdin=pipe, stdout=pipe
    )

    async def rate(style: str, workflows: int, steps: int) -> float:
        assert process.stdin and process.stdout
        process.stdin.write(f"{style} {workflows} {steps}\n".encode())
        return float(await process.stdout.readline())

    try:
        yield rate
    finally:
        process.kill()
        await process.wait()
