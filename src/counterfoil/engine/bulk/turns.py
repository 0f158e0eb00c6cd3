"""Does the same for many items, without a task for each unless the work really waits."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def for_each(items: Sequence[T], work: Callable[[T], Awaitable[None]]) -> None:
    """Await `work` for each item in turn.

    Once one has had to wait, as for a codec that calls a key service, the rest run together.
    """
    loop_has_run: list[bool] = []
    asyncio.get_running_loop().call_soon(loop_has_run.append, True)
    for done, item in enumerate(items, 1):
        await work(item)
        if loop_has_run:
            await asyncio.gather(*map(work, items[done:]))
            return
