"""`execute_many`, beside an activity for each item, DBOS steps, and a loop that records nothing."""

import asyncio
import statistics
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings, Side, in_turns, seconds
from benchmarks.provider import Provider, provider
from benchmarks.workers import Setup, fleet
from tests.support import eventually

MANY = "`execute_many`, 256 in flight"
EACH = "a plain activity for each item"
ROWS = (
    (MANY, EACH, "many", "each", 40),
    ("With pydantic models and their converter", EACH, "pydantic", "each", 25),
    ("With a codec that encrypts", EACH, "codec", "each", 25),
    ("With telemetry on", EACH, "telemetry", "each", 15),
    ("With telemetry on, in a list short enough for a span each", EACH, "spans", "each", None),
    (MANY, "DBOS steps", "many", "dbos", 12),
    (MANY, "one activity that loops and records nothing", "many", "loop", None),
    ("A repeat in `execute_many`", "a first run", "repeat", "many", None),
)


async def measure(bench: Bench) -> Findings:
    items, few = bench.size(8000, 300), bench.size(300, 12)
    found, many = Findings(), Plan("many", "", items, 256)
    async with AsyncExitStack() as stack:
        collector = await stack.enter_async_context(provider(bench))
        plain = await stack.enter_async_context(fleet(bench, None))
        dbos = await stack.enter_async_context(_dbos(bench.stores["PostgreSQL"]()))
        shapes = [(2, 2)] if bench.quick else [(1, 100), (3, 100), (4, 25)]
        found.facts["Best shape for plain activities"], each = await _best(
            bench.rounds,
            {
                f"{runs} workflows, {at_once} at once in each": partial(
                    plain.rate, Plan("plain", "", few // runs, at_once), runs
                )
                for runs, at_once in shapes
            },
        )
        found.facts["Best shape for DBOS"], steps = await _best(
            bench.rounds,
            {
                f"{runs} {style} workflows": partial(dbos, style, runs, few // runs)
                for style in ("sync", "async")
                for runs in ((2,) if bench.quick else (1, 4, 16))
            },
        )
        baselines: dict[str, Side] = {
            "each": each,
            "dbos": steps,
            "loop": partial(plain.rate, Plan("loop", "", items)),
        }
        sides: dict[str, Side] = {}
        meters = {}
        for database, new_store in bench.stores.items():
            for name, setup in _setups(collector).items():
                ours = await stack.enter_async_context(fleet(bench, new_store(), setup=setup))
                sides[f"{name} {database}"] = side = partial(ours.rate, many)
                if name == "telemetry":
                    sides[f"{name} {database}"] = partial(_exported, collector, side, items)
                    short = partial(ours.rate, Plan("many", "", items // 2, 256))
                    sides[f"spans {database}"] = partial(_exported, collector, short, items // 2)
            meters[database] = ours.meter(bench, database)
            sides[f"many {database}"] = meters[database].around(side, items)
            sides[f"repeat {database}"] = partial(ours.rate, Plan("many", "seen", items, 256))
            await sides[f"repeat {database}"]()
            # The baselines come between the two databases, so that they are close in time to both.
            sides |= baselines
        rates = await in_turns(sides, bench.rounds)
    for database, meter in meters.items():
        found.facts[f"CPU ms for each item of `execute_many`, on {database}"] = str(meter)
        for work, beside, a, b, least in ROWS:
            theirs = rates[b if b in baselines else f"{b} {database}"]
            ours_rates = rates[f"{a} {database}"]
            found.comparisons.append(
                Comparison(work, beside, database, "/s", ours_rates, theirs, least)
            )
    return found


def _setups(collector: Provider) -> dict[str, Setup]:
    # With the default queue, the SDK would save time by dropping spans.
    telemetry = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_BSP_MAX_QUEUE_SIZE": "100000",
        "OTEL_BSP_SCHEDULE_DELAY": "100",
    }
    return {
        "telemetry": Setup(environment=telemetry, warm_up="many"),
        "codec": Setup(converter="codec", warm_up="many"),
        "pydantic": Setup("app_models", "pydantic", warm_up="many"),
        "many": Setup(warm_up="many"),
    }


async def _exported(collector: Provider, side: Side, items: int) -> float:
    """The rate of `side`, timed until the collector has every item in a span."""
    before = (await collector.counts())["traced"]

    async def arrived() -> bool:
        return (await collector.counts())["traced"] >= before + items

    took = items / await side()
    return items / (took + await seconds(eventually(arrived, interval=0.02)))


async def _best(rounds: int, shapes: Mapping[str, Side]) -> tuple[str, Side]:
    await next(iter(shapes.values()))()  # so that the first is not measured cold
    rates = await in_turns(shapes, rounds)
    best = max(rates, key=lambda shape: statistics.median(rates[shape]))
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
