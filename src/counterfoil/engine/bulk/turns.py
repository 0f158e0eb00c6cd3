"""Does the same for many items, without a task for each unless the work really waits."""

import asyncio
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from contextvars import Context
from typing import Any, TypeVar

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


@types.coroutine
def in_context(
    context: Context, work: Coroutine[Any, Any, None], on_wait: Callable[[], None]
) -> Generator[Any, Any, None]:
    """Await `work` in the current task, but in `context`. `on_wait` is called before each wait."""
    step: Callable[[Any], Any] = work.send
    given = None
    while True:
        try:
            awaited = context.run(step, given)
        except StopIteration:
            return
        on_wait()
        try:
            step, given = work.send, (yield awaited)
        except BaseException as error:
            step, given = work.throw, error
