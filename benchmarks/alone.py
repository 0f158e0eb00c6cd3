"""The time that one command adds when nothing else is running, beside two bare commits."""

import asyncio
import uuid
from functools import partial
from typing import Any

from benchmarks.app import Payment, charge
from benchmarks.measure import Bench, Comparison, Findings, in_turns, median_ms
from counterfoil.core.admission import Caller
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import Job
from counterfoil.store import SqlStore

CALLER = Caller("default", "queue", "workflow", "step", "activity", waits=True)


async def new_command(engine: Engine) -> None:
    payloads = engine.codec.data_converter.payload_converter.to_payloads(
        [Payment(uuid.uuid4().hex, 1000)]
    )
    await engine.run(Job(charge, engine.input_for(charge, payloads, ("default", None)), CALLER, 60))


async def _two_commits(cursor: Any) -> None:
    for _ in range(2):
        cursor.execute("INSERT INTO bare VALUES ('x')")


async def _two_commits_in_a_thread(cursor: Any) -> None:
    """The least that any store can do without blocking the worker's event loop."""
    for _ in range(2):
        await asyncio.to_thread(cursor.execute, "INSERT INTO bare VALUES ('x')")


async def measure(bench: Bench) -> Findings:
    found, times = Findings(), bench.size(500, 5)
    for database, new_store in bench.stores.items():
        async with SqlStore(new_store()) as store:
            with store.database.read() as conn:
                # The driver's own cursor, with the store's durability, committing each statement.
                cursor = conn.connection.cursor()
                cursor.execute("CREATE TABLE bare (value text)")
                works = {
                    "command": partial(new_command, Engine(store)),
                    "commits": partial(_two_commits, cursor),
                    "thread": partial(_two_commits_in_a_thread, cursor),
                }
                sides = {name: partial(median_ms, work, times) for name, work in works.items()}
                ms = await in_turns(sides, bench.rounds)
        found.comparisons += [
            Comparison(work, "two bare commits", database, "ms", ms[name], ms["commits"])
            for work, name in (
                ("One command alone, time added", "command"),
                ("Two bare commits, each handed to a thread", "thread"),
            )
        ]
    return found
