"""The console's inbox, from request to HTML, with a million records and with ten thousand."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import sqlalchemy as sa
from starlette.types import Message

from benchmarks.large_store import PARKED_ONE_IN, filled_stores
from benchmarks.measure import Bench, Comparison, Findings, in_turns, median_ms
from counterfoil import Control, State
from counterfoil.control import console
from counterfoil.store import SqlStore

# The small store then has next to nothing to show, which is the harder comparison.
FEW_ONE_IN = 1000


async def measure(bench: Bench) -> Findings:
    found, times = Findings(), bench.size(7, 1)
    sizes = (bench.size(1_000_000, 2000), bench.size(10_000, 1000))
    for database, new_store in bench.stores.items():
        async with filled_stores(new_store, sizes) as stores:
            for one_in in (PARKED_ONE_IN, FEW_ONE_IN):
                sides = {}
                for size, store in stores.items():
                    await asyncio.to_thread(_leave_parked, store, size // one_in)
                    sides[str(size)] = partial(median_ms, _inbox(store, size // one_in), times)
                large, small = (await in_turns(sides, bench.size(3 * bench.rounds, 1))).values()
                work = f"The inbox, {sizes[0]:,} records, one in {one_in:,} parked"
                found.comparisons.append(
                    Comparison(
                        work, f"{sizes[1]:,} records", database, "ms", large, small, at_most=2
                    )
                )
    return found


def _leave_parked(store: SqlStore, size: int) -> None:
    """Settles all but `size` of the parked records."""
    table = store.tables.records
    parked = table.c.state == State.FAILED_RETRYABLE.value
    rest = sa.select(table.c.id).where(parked).order_by(table.c.id).offset(size)
    with store.database.read() as conn:
        conn.execute(table.update().where(table.c.id.in_(rest)).values(state="SUCCEEDED"))


def _inbox(store: SqlStore, parked: int) -> Callable[[], Awaitable[object]]:
    app = console(Control(None, store=store), user=lambda _: "bench", roles=["payloads"])
    request = {"type": "http", "method": "GET", "path": "/", "query_string": b""}
    count = f"<strong>{min(parked, 10_000):,}".encode()

    async def receive() -> Message:
        return {"type": "http.request"}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.body" and count not in message["body"]:
            raise RuntimeError("The inbox did not count the parked records")

    return lambda: app({**request, "headers": [(b"host", b"localhost")]}, receive, send)
