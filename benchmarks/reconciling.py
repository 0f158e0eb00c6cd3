"""`counterfoil reconcile` with a million rows and a million records, beside 100,000 of each."""

import asyncio
import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from benchmarks.alone import new_command
from benchmarks.long_file import LAUNCHER
from benchmarks.measure import Bench, Comparison, Findings, in_turns
from counterfoil.engine.engine import Engine
from counterfoil.store import SqlStore

# One row in this many has another amount, so that findings grow with the file too.
DIFFERENT_ONE_IN = 100
# Multiplying by a prime puts the file in another order than the store's.
_SHUFFLE = 7919


async def measure(bench: Bench) -> Findings:
    found = Findings()
    sizes = (bench.size(1_000_000, 2000), bench.size(100_000, 200))
    # A million rows take minutes, so only the database that suits so many records is measured.
    for database in bench.stores if bench.quick else ["PostgreSQL"]:
        urls = {size: bench.stores[database]() for size in sizes}
        for size, url in urls.items():
            async with SqlStore(url) as store:
                await new_command(Engine(store))
                await asyncio.to_thread(_fill, store, size)
        # A call is judged only once it lies a second inside the period.
        await asyncio.sleep(1.1)
        for size in sizes:
            _write_ledger(bench.scratch / f"{size}.csv", size)
        peaks: dict[int, list[float]] = {size: [] for size in sizes}
        sides = {
            str(size): partial(asyncio.to_thread, _run, bench, urls[size], size, peaks[size])
            for size in sizes
        }
        long, short = (await in_turns(sides, max(bench.rounds // 3, 1))).values()
        large, small = peaks.values()
        work, beside = f"`counterfoil reconcile`, {sizes[0]:,} rows", f"{sizes[1]:,} rows"
        found.comparisons += [
            Comparison(f"{work}, time", beside, database, "s", long, short, at_most=12),
            Comparison(f"{work}, peak memory", beside, database, "MB", large, small, at_most=1.25),
        ]
    found.facts["Work"] = (
        "as many records as rows, in another order, with `--compare` and `--complete` and without "
        f"`--apply`. One row in {DIFFERENT_ONE_IN} is a finding"
    )
    return found


def _write_ledger(path: Path, size: int) -> None:
    with path.open("w") as file:
        file.write("id,created,order,amount,currency,status\n")
        for n in (place * _SHUFFLE % size for place in range(size)):
            amount = "10.00" if n % DIFFERENT_ONE_IN else "10.01"
            file.write(f"ch_{n},2031-03-01 09:00:00,A-{n},{amount},eur,paid\n")


def _fill(store: SqlStore, size: int) -> None:
    """Replaces the one real record with copies of it, each with its own key and input."""
    table = store.tables.records
    changed = {
        "id": "'charge:A-' || n",
        "provider_key": "'key-' || n",
        "input": """'{"cents"\\:1000,"order_id"\\:"A-' || n || '"}'""",
    }
    values = ", ".join(changed.get(column.name, column.name) for column in table.columns)
    with store.database.read(admin=True) as conn:
        real = conn.scalar(sa.select(table.c.id))
        conn.execute(
            sa.text(
                "WITH RECURSIVE numbers(n) AS "
                f"(SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {size - 1}) "
                f"INSERT INTO {table.name} SELECT {values} FROM {table.name}, numbers ORDER BY 1"
            )
        )
        conn.execute(table.delete().where(table.c.id == real))
        settle = ("VACUUM ANALYZE", "CHECKPOINT")
        for statement in settle if store.database.is_postgres else ("PRAGMA wal_checkpoint",):
            conn.exec_driver_sql(statement)


def _run(bench: Bench, url: str, size: int, peaks: list[float]) -> float:
    now = datetime.now(UTC)
    argv = [sys.executable, "-m", "counterfoil", "reconcile", "benchmarks.app:charge"]
    argv += [str(bench.scratch / f"{size}.csv"), "--store", url, "--json", "--complete"]
    argv += ["--key", "order", "--receipt", "id", "--where", "status=paid"]
    argv += ["--compare", "cents=amount", "--scale", "cents=100"]
    argv += ["--since", (now - timedelta(days=1)).isoformat(), "--until", now.isoformat()]
    began = time.perf_counter()
    launcher = LAUNCHER.replace("check=True", "check=False")  # Findings make it exit with 1.
    done = subprocess.run(
        [sys.executable, "-S", "-c", launcher, *argv], capture_output=True, text=True
    )
    seconds = time.perf_counter() - began
    *lines, peak = done.stdout.splitlines()
    if [json.loads(line)["finding"] for line in lines] != ["different"] * (
        size // DIFFERENT_ONE_IN
    ):
        raise RuntimeError(f"The findings are not those that were planted: {done.stderr}")
    peaks.append(int(peak) / (2**20 if sys.platform == "darwin" else 2**10))
    return seconds
