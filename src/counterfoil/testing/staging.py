"""The test doubles around the real engine: a clock that can be moved, and planned faults."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from counterfoil.core.record import Applied, Record, Step
from counterfoil.engine.observer import Point
from counterfoil.store.sql.store import SqlStore

T = TypeVar("T")


class PlannedFailure(NamedTuple):
    error: Exception
    after_call: bool


class PlannedCrash(NamedTuple):
    point: Point
    down_for: float


class SkippingStore(SqlStore):
    """A SQL store whose clock is `ahead` seconds fast."""

    async def update(self, command_id: str, step: Step, known: Record | None = None) -> Applied:
        ahead = self.ahead
        applied = await super().update(
            command_id, lambda record, at: step(record, at._replace(now=at.now + ahead)), known
        )
        return applied._replace(now=applied.now + ahead)


class Crasher:
    """Cancels one try of a command when it reaches the point of the next planned crash."""

    def __init__(self, planned: list[PlannedCrash]) -> None:
        self.crashed: PlannedCrash | None = None
        self._planned = planned

    def reached(self, point: Point) -> None:
        if self._planned and self._planned[0].point is point:
            self.crashed = self._planned.pop(0)
            raise asyncio.CancelledError


def in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end in another thread, so that the caller may be inside an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, work).result()
