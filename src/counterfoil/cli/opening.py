"""Keeps a store open for a verb that mixes async calls with prompts."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from counterfoil.store.sql.store import SqlStore

Run = Callable[[Coroutine[Any, Any, Any]], Any]


@contextmanager
def opened(store: SqlStore) -> Iterator[tuple[SqlStore, Run]]:
    """Yield the open store and a function that runs a coroutine on its event loop.

    The loop runs only inside that function, so Ctrl-C at a prompt takes effect at once.
    """
    with asyncio.Runner() as runner:
        runner.run(store.open())
        try:
            yield store, runner.run
        finally:
            runner.run(store.close())
