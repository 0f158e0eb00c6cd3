"""Claiming, listing and sweeping with a million records, beside the same with ten thousand."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import sqlalchemy as sa

from benchmarks.alone import new_command
from benchmarks.app import charge
from benchmarks.measure import Bench, Comparison, Findings, in_turns, median_ms
from counterfoil import Control, State
from counterfoil.engine.engine import Engine
from counterfoil.engine.sweep import Sweep
from counterfoil.store import SqlStore
from counterfoil.testing.store_suite import claimed

PARKED_ONE_IN = 50


async def measure(bench: Bench) -> Findings:
    found, times = Findings(), bench.size(100, 3)
    sizes = (bench.size(1_000_000, 500), bench.size(10_000, 100))
    for database, new_store in bench.stores.items():
        async with filled_stores(new_store, sizes) as stores:
            for work, make in (("Claim", _claim), ("`list --state`", _list), ("Sweep", _sweep)):
                sides = {
                    str(size): partial(median_ms, make(store), times)
                    for size, store in stores.items()
                }
                # A turn is so short that it can differ from the next by half.
                large, small = (await in_turns(sides, bench.size(3 * bench.rounds, 1))).values()
                names = f"{work}, {sizes[0]:,} records", f"{sizes[1]:,} records"
                found.comparisons.append(Comparison(*names, database, "ms", large, small))
    return found


@asynccontextmanager
async def filled_stores(
    new_store: Callable[[], str], sizes: Iterable[int]
) -> AsyncIterator[dict[int, SqlStore]]:
    """An open store of each size, by its size."""
    async with AsyncExitStack() as stack:
        stores = {size: await stack.enter_async_context(SqlStore(new_store())) for size in sizes}
        for size, store in stores.items():
            await new_command(Engine(store))
            await asyncio.to_thread(_fill, store, size)
        yield stores


def _fill(store: SqlStore, size: int) -> None:
    """Copies the one real record under ids that are spread out, as those of new claims are."""
    table = store.tables.records
    digits = "md5(CAST(n AS text))" if store.database.is_postgres else "lower(hex(randomblob(16)))"
    changed = {
        "id": f"'charge:' || {digits}",
        "state": f"CASE WHEN n % {PARKED_ONE_IN} = 0 THEN 'FAILED_RETRYABLE' ELSE state END",
    }
    values = ", ".join(changed.get(column.name, column.name) for column in table.columns)
    with store.database.read() as conn:
        conn.execute(
            sa.text(
                "WITH RECURSIVE numbers(n) AS "
                f"(SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {size}) "
                f"INSERT INTO {table.name} SELECT {values} FROM {table.name}, numbers ORDER BY 1"
            )
        )
        settle = ("VACUUM ANALYZE", "CHECKPOINT")
        for statement in settle if store.database.is_postgres else ("PRAGMA wal_checkpoint",):
            conn.exec_driver_sql(statement)


def _claim(store: SqlStore) -> Callable[[], Awaitable[object]]:
    return lambda: claimed(store, f"charge:{uuid.uuid4().hex}", timeout=86400.0)


def _list(store: SqlStore) -> Callable[[], Awaitable[object]]:
    return partial(Control(None, store=store).list, state=State.FAILED_RETRYABLE)


def _sweep(store: SqlStore) -> Callable[[], Awaitable[object]]:
    sweep = Sweep(Engine(store), {"charge": charge})

    async def expire_one() -> None:
        await claimed(store, f"charge:{uuid.uuid4().hex}", timeout=-1.0)
        if await sweep.once() != 1:
            raise RuntimeError("The sweep missed a record that was due")

    return expire_one
