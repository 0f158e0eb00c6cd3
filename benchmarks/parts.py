"""Two parts of `execute_many`, each alone. The whole can be no faster than either."""

import asyncio
import time
import uuid
from functools import partial

from temporalio.converter import DataConverter

from benchmarks.alone import CALLER
from benchmarks.app import Payment
from counterfoil.core import reports, waiters
from counterfoil.core.admission import ClaimRequest, admit
from counterfoil.core.record import CallGuarantees
from counterfoil.store import SqlStore


async def converter_rate(items: int) -> float:
    """Temporal's default converter, on each input and each output, there and back."""
    converter, began = DataConverter.default.payload_converter, time.perf_counter()
    for number in range(items):
        for value in (Payment(f"order-{number}", 1000), f"ch_{number}"):
            converter.from_payloads(converter.to_payloads([value]), [type(value)])
    return items / (time.perf_counter() - began)


async def store_rate(store: SqlStore, items: int, at_once: int) -> float:
    """A claim and a save for each item, with no call between them."""
    prefix, todo = uuid.uuid4().hex[:12], iter(range(items))

    async def slot() -> None:
        for number in todo:
            id = f"part:{prefix}-{number}"
            request = ClaimRequest(
                id, "part", "v1:", "{}", None, CallGuarantees(), CALLER, id, 60.0
            )
            claimed = (await store.update(id, partial(admit, request))).record
            assert claimed is not None
            save = partial(reports.succeeded, claimed, reports.CallSuccess("1"))
            await store.update(id, partial(waiters.told, CALLER.waiter, save), claimed)

    began = time.perf_counter()
    await asyncio.gather(*(slot() for _ in range(at_once)))
    return items / (time.perf_counter() - began)
