"""A thread that handles, as one group, all the work that queued while it handled the last group."""

import asyncio
import contextlib
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar

from counterfoil.core.errors import StoreError
from counterfoil.store.sql.forks import ForkAware

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_GROUP = 1000


class GroupCommit(ForkAware, Generic[Item, Result]):
    """Runs `work` on groups of items, on a thread that starts with the first item.

    `work` returns a result or an exception for each item. If it raises, every item gets that error.
    `share` says how many of the queued items make the next group.
    """

    def __init__(
        self,
        work: Callable[[list[Item]], Sequence[Result | Exception]],
        share: Callable[[list[Item]], int] = len,
    ) -> None:
        self._work, self._share = work, share
        self._stopping = False
        self._reset()
        super().__init__()

    def _reset(self) -> None:
        self._queue: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._lock = threading.Lock()
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._waking_loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None

    def after_fork_in_child(self) -> None:
        """Drop the queued items, which the parent will handle."""
        self._reset()

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Queue `item`, from any event loop. Cancelling the future does not withdraw it."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        with self._lock:
            if self._stopping:
                raise StoreError("The store has been closed.")
            self._queue.append((item, future))
            if self._waking_loop is not loop:
                # Woken at once, the thread would take a few items and fight the loop for the GIL.
                self._waking_loop = loop
                loop.call_soon(self._wake)
        return future

    def stop(self) -> None:
        """Finish what is queued, and end the thread. This blocks."""
        with self._lock:
            self._stopping = True
        self._wake()
        if self._thread is not None:
            self._thread.join()

    def _wake(self) -> None:
        with self._lock:
            self._waking_loop = None
            if self._thread is None and self._queue:
                thread = threading.Thread(target=self._run, name="counterfoil-commit", daemon=True)
                thread.start()
                self._thread = thread
        self._wakeups.put(None)

    def _run(self) -> None:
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
                with contextlib.suppress(RuntimeError):  # The caller's loop has closed.
                    loop.call_soon_threadsafe(_answer, answers)

    def _next_group(self) -> list[tuple[Item, asyncio.Future[Result]]]:
        while not (self._stopping or self._queue):
            self._wakeups.get()
        with self._lock:
            queued = [item for item, _ in islice(self._queue, MAX_GROUP)]
        return [self._queue.popleft() for _ in range(self._share(queued))]


def _answer(answers: list[tuple[asyncio.Future[Result], Result | Exception]]) -> None:
    for future, result in answers:
        if future.done():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
