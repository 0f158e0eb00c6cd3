"""Keeps what the library adds to a workflow inside the limits at which Temporal terminates it.

Those are 4 MB for one workflow task, and 50 MB or 51,200 events for the whole history.
"""

import asyncio

from temporalio import workflow

# The rest is left for the workflow's own commands, and for what a payload codec adds.
MAX_TASK_BYTES = 2_000_000
MAX_HISTORY_BYTES = 40 * 1024 * 1024
MAX_HISTORY_EVENTS = 45_000
# A retry on a timer adds about a dozen events. After this many, they happen only at intervals.
_FREQUENT_RETRIES = 500
_RETRIES_PER_DOUBLING = 150
_EVENTS_IN_EMPTY_TASK = 3
_PATCH = "counterfoil-budget"


def history_is_full() -> bool:
    info = workflow.info()
    return (
        info.get_current_history_size() > MAX_HISTORY_BYTES
        or info.get_current_history_length() > MAX_HISTORY_EVENTS
    )


class Budget:
    """Counts the bytes of one workflow's current task, and the retries in its history."""

    def __init__(self) -> None:
        self.timed_retries = 0
        self._task = -1
        self._used = 0
        self._timer: asyncio.Task[None] | None = None

    def retry_interval(self) -> float | None:
        """The seconds to which automatic retries are rounded up, once there have been very many."""
        excess = self.timed_retries - _FREQUENT_RETRIES
        if excess <= 0 or not workflow.patched(_PATCH):
            return None
        return 2.0 ** min(excess // _RETRIES_PER_DOUBLING, 20)

    def try_reserve(self, size: int) -> bool:
        """Count `size` bytes if this workflow task has room. An empty task always has."""
        # The history grows only between workflow tasks. While a local activity is slow, the worker
        # adds empty tasks of three events each, which a replay merges. Only the remainder is the
        # same in both. It misses some new tasks, which at worst costs a needless timer.
        task = workflow.info().get_current_history_length() % _EVENTS_IN_EMPTY_TASK
        if task != self._task:
            self._task, self._used = task, 0
        if self._used and self._used + size > MAX_TASK_BYTES and workflow.patched(_PATCH):
            return False
        self._used += size
        return True

    async def reserve(self, size: int) -> None:
        """Count `size` bytes, after waiting for a workflow task that has room for them."""
        while not self.try_reserve(size):
            # One short timer serves all who wait. Its firing starts a new workflow task.
            if self._timer is None or self._timer.done():
                self._timer = asyncio.create_task(self._start_new_task())
            await asyncio.shield(self._timer)

    async def _start_new_task(self) -> None:
        await workflow.sleep(0.001, summary="Counterfoil")
        self._used = 0
