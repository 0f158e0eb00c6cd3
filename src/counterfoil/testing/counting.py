"""Calls the `writes` and `sample` functions that a test supplies, which may be async."""

import inspect
from collections.abc import Callable
from typing import Any


async def result_of(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def count_writes(writes: Callable[[str], Any], marker: str) -> int:
    count = await result_of(writes(marker))
    # A bool is an int, but `True` would count two writes as one.
    if isinstance(count, bool) or not isinstance(count, int):
        raise TypeError(f"writes() must return a number of writes, not a {type(count).__name__}.")
    return count
