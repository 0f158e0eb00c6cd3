"""Three workers on one PostgreSQL, and what each command costs that database."""

from functools import partial
from typing import Any

import sqlalchemy as sa

from benchmarks.app import Plan
from benchmarks.measure import Bench, Comparison, Findings, Side, in_turns
from benchmarks.workers import fleet
from counterfoil.store import SqlStore

_USAGE = """
SELECT pg_current_wal_lsn() - '0/0', txid_snapshot_xmax(txid_current_snapshot()),
       pg_total_relation_size('counterfoil_records'), (SELECT count(*) FROM counterfoil_records)
"""


async def measure(bench: Bench) -> Findings:
    found, url = Findings(), bench.stores["PostgreSQL"]()
    loads = {
        "activities": (Plan("command", "", bench.size(10, 2)), bench.size(30, 2)),
        "`execute_many`": (Plan("many", "", bench.size(1500, 50), 256), 6),
    }
    async with (
        SqlStore(url) as store,
        fleet(bench, url) as one,
        fleet(bench, url, processes=3) as three,
    ):
        for name, load in loads.items():
            before = await _usage(store)
            sides: dict[str, Side] = {
                "three": partial(three.rate, *load),
                "one": partial(one.rate, *load),
            }
            rates = await in_turns(sides, max(bench.rounds // 3, 1))
            wal, commits, size, commands = (
                float(b - a) for a, b in zip(before, await _usage(store), strict=True)
            )
            work = f"Three worker processes, {name}"
            found.comparisons.append(
                Comparison(work, "one", "PostgreSQL", "/s", rates["three"], rates["one"])
            )
            found.facts[f"For each command, as {name}"] = (
                f"2 row writes, {commits / commands:.2g} commits, {wal / commands:,.0f} bytes of "
                f"WAL, {size / commands:,.0f} bytes of table and index before a vacuum"
            )
    return found


async def _usage(store: SqlStore) -> Any:
    return await store.database.ask(lambda c: c.execute(sa.text(_USAGE)).one())
