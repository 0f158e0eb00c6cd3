"""What the tester puts around the real engine: a clock that it can move, and planned faults."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from counterfoil.core.record import Applied, Record, Step
from counterfoil.engine.observer import Point
from counterfoil.store.sql import SqlStore

T = TypeVar("T")


class Failure(NamedTuple):
    error: Exception
    after_call: bool


class Crash(NamedTuple):
    point: Point
    down_for: float


class SkippingStore(SqlStore):
    """A SQL store whose clock is `ahead` seconds fast."""

    ahead = 0.0

    async def update(self, command_id: str, step: Step, known: Record | None = None) -> Applied:
        ahead = self.ahead
        applied = await super().update(
            command_id, lambda record, at: step(record, at._replace(now=at.now + ahead)), known
        )
        return applied._replace(now=applied.now + ahead)


class Crasher:
    """Stops one try of a command at the first of `planned`, so that no later step of it runs."""

    def __init__(self, planned: list[Crash]) -> None:
        self.crashed: Crash | None = None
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


def now(work: Coroutine[Any, Any, T]) -> T:
    """The result of `work`, which needs nothing of the caller's event loop, if it has one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, work).result()
