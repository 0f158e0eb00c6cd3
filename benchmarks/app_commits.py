"""The plain activity of `app`, with one bare commit before its call and one after it.

It shows what any record of a claim and of an outcome costs, before a library adds to it.
"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from temporalio import activity

from benchmarks.app import Charges, Payment, plain_loop, provider
from counterfoil.store import SqlStore

__all__ = ["PLAIN", "Charges"]

_THREAD = ThreadPoolExecutor(1)


@cache
def _cursor() -> Any:
    """The driver's own cursor, with the store's durability, committing each statement."""
    cursor = SqlStore(os.environ["BARE_STORE"]).database.engine.raw_connection().cursor()
    cursor.execute("CREATE TABLE bare (value text)")
    return cursor


async def _commit() -> None:
    loop = asyncio.get_running_loop()
    await loop.run_in_executor(_THREAD, lambda: _cursor().execute("INSERT INTO bare VALUES ('x')"))


@activity.defn
async def plain_charge(payment: Payment) -> str:
    await _commit()
    output = await provider(payment)
    await _commit()
    return output


PLAIN = [plain_charge, plain_loop]
