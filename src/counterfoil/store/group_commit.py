"""One thread that does, together, all the work that queued while it did the last."""

import asyncio
import contextlib
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from counterfoil.core.errors import StoreError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_GROUP = 1000


class GroupCommit(Generic[Item, Result]):
    """`work` returns a result or an exception for each item. If it raises, all get that."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Result | Exception]]) -> None:
        self._work = work
        self._queue: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._lock = threading.Lock()
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._announcing: asyncio.AbstractEventLoop | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, name="counterfoil-commit", daemon=True)
        self._thread.start()

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Queue `item`, from any event loop. Cancelling the future does not withdraw it."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        with self._lock:
            if self._stopping:
                raise StoreError("The store has been closed.")
            self._queue.append((item, future))
            if self._announcing is not loop:
                # Woken at once, the thread would take a few items and fight the loop for the GIL.
                self._announcing = loop
                loop.call_soon(self._announce)
        return future

    def _announce(self) -> None:
        self._announcing = None
        self._bell.put(None)

    def stop(self) -> None:
        """Finish what is queued, and end the thread. This blocks."""
        with self._lock:
            self._stopping = True
        self._bell.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while group := self._next_group():
            results: Sequence[Result | Exception]
            try:
                results = self._work([item for item, _ in group])
            except Exception as error:
                results = [error] * len(group)
            by_loop = defaultdict(list)
            for (_, future), result in zip(group, results, strict=True):
                by_loop[future.get_loop()].append((future, result))
            for loop, answers in by_loop.items():
                with contextlib.suppress(RuntimeError):  # that loop has closed
                    loop.call_soon_threadsafe(_answer, answers)

    def _next_group(self) -> list[tuple[Item, asyncio.Future[Result]]]:
        while not (self._stopping or self._queue):
            self._bell.get()
        return [self._queue.popleft() for _ in range(min(len(self._queue), MAX_GROUP))]


def _answer(answers: list[tuple[asyncio.Future[Result], Result | Exception]]) -> None:
    for future, result in answers:
        if future.done():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
