"""Keeps what the library adds to a workflow inside the limits at which Temporal terminates it.

Those are 4 MB for one workflow task, and 50 MB or 51,200 events for the whole history.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio import workflow

# The rest is left for the workflow's own commands, and for what a payload codec adds.
MAX_TASK_BYTES = 2_000_000
MAX_HISTORY_BYTES = 40 * 1024 * 1024
MAX_HISTORY_EVENTS = 45_000
# A history is long once it has half of either. The library then adds to it more sparingly.
_LONG_HISTORY_BYTES = 20 * 1024 * 1024
_LONG_HISTORY_EVENTS = 20_000
# In a long history, and after this many automatic retries, further ones happen only at intervals.
_FREQUENT_RETRIES = 500
_EVENTS_PER_DOUBLING = 1500
# Temporal fails a workflow task that would leave over 2,000 activities pending.
_MAX_OWN_ACTIVITIES = 500
_EVENTS_IN_EMPTY_TASK = 3
_PATCH = "counterfoil-budget"


def history_is_full() -> bool:
    info = workflow.info()
    return (
        info.get_current_history_size() > MAX_HISTORY_BYTES
        or info.get_current_history_length() > MAX_HISTORY_EVENTS
    )


class Budget:
    """Counts the bytes of one workflow's current task, its retries and its own activities."""

    def __init__(self) -> None:
        self._retries = 0
        self._own_activities = 0
        self._task = -1
        self._used = 0
        self._timer: asyncio.Task[None] | None = None

    def retry_interval(self) -> float | None:
        """Count an automatic retry. Returns the seconds to round its time up to, if any."""
        self._retries += 1
        excess = workflow.info().get_current_history_length() - _LONG_HISTORY_EVENTS
        if self._retries <= _FREQUENT_RETRIES or excess <= 0 or not workflow.patched(_PATCH):
            return None
        return 2.0 ** min(excess // _EVENTS_PER_DOUBLING, 20)

    def allows_looks(self) -> bool:
        """Whether a parked item may still check its record unasked, in case a wake-up was lost."""
        info = workflow.info()
        is_long = (
            info.get_current_history_length() > _LONG_HISTORY_EVENTS
            or info.get_current_history_size() > _LONG_HISTORY_BYTES
        )
        return not (is_long and workflow.patched(_PATCH))

    @asynccontextmanager
    async def own_activity(self) -> AsyncIterator[None]:
        """Surrounds an activity that the library adds, since thousands may be due at once."""
        while self._own_activities >= _MAX_OWN_ACTIVITIES and workflow.patched(_PATCH):
            await workflow.wait_condition(lambda: self._own_activities < _MAX_OWN_ACTIVITIES)
        self._own_activities += 1
        try:
            yield
        finally:
            self._own_activities -= 1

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
