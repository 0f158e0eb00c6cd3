"""The loop behind `execute` and `execute_many`: run items, park those that fail, look again.

Recorded histories replay through this file. Changing which timers or activities it starts, or
their order, needs `workflow.patched`.
"""

import asyncio
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

from temporalio import workflow

from counterfoil.core.decisions import Resolution
from counterfoil.core.errors import CommandFailed
from counterfoil.core.values import FINAL, State
from counterfoil.temporal import wire
from counterfoil.temporal.workflow.details import summary
from counterfoil.temporal.workflow.steps import DecisionSignal, OpenSteps

# Wake-ups do the work. These looks are for the one that could not be delivered.
_FIRST_LOOK, _LAST_LOOK = 600.0, 7 * 86400.0
# A call that hangs puts its resend off again and again, and each look adds to the history.
_EAGER_LOOKS = 20
_ORDERS_AT_ONCE = 200


class Again:
    """The item has no answer yet, and should be run again at once."""


class Runner(Protocol):
    name: str
    label: str | None  # the command id, if there is one item and it is known

    async def run(self, ready: deque[int]) -> Sequence[tuple[int, Any]]:
        """Take items off `ready` before any await. Each gets an output, an error or `Again`."""

    async def decide(self, orders: list[dict[str, Any]]) -> list[str | None]: ...


@dataclass
class _Held:
    failure: CommandFailed
    look_at: float | None  # None while it is queued or running
    give_up_at: float | None
    looks: int = 0
    refused: str | None = None


class Parking:
    def __init__(
        self, steps: OpenSteps, runner: Runner, count: int, park_for: float | None
    ) -> None:
        self._steps = steps
        self._runner = runner
        self._count = count
        self._park_for = park_for
        self._ready = deque(range(count))
        self._held: dict[int, _Held] = {}
        self._by_id: dict[str, list[int]] = {}
        self._results: dict[int, Any] = {}
        self._orders: list[DecisionSignal] = []
        self._running = 0
        # A wake-up during a run may be newer than the run's answer, so each is noted with a tick.
        self._tick = 0
        self._heard: dict[str, int] = {}
        self._changes = 0

    async def finish(self, lanes: int = 1) -> list[Any]:
        """Each item's output or error, in order."""
        with self._steps.opened(self):
            if lanes == 1:
                await self._lane()
            else:
                tasks = [asyncio.create_task(self._lane()) for _ in range(lanes)]
                try:
                    await asyncio.gather(*tasks)
                finally:
                    for task in tasks:
                        task.cancel()
        return [self._results[index] for index in range(self._count)]

    async def _lane(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        cancels = task.cancelling()
        while len(self._results) < self._count:
            if task.cancelling() > cancels:
                # The activity outlasted a cancellation. Nothing more may be sent, or parked.
                raise asyncio.CancelledError
            if orders := self._take_orders():
                await self._decide(orders)
            elif self._ready:
                await self._run()
            else:
                await self._rest()

    async def _run(self) -> None:
        began = self._tick
        self._running += 1
        try:
            answers = await self._runner.run(self._ready)
        finally:
            self._running -= 1
        for index, answer in answers:
            if isinstance(answer, Again):
                self._ready.append(index)
            elif isinstance(answer, CommandFailed) and answer.state not in FINAL:
                self._hold(index, answer, self._heard.get(answer.command_id, -1) > began)
            else:
                self._settle(index, answer)
        self._changes += 1
        self._steps.reindex()

    def _hold(self, index: int, failure: CommandFailed, woken: bool) -> None:
        now, earlier = workflow.time(), self._held.get(index)
        held = _Held(failure, None, earlier.give_up_at if earlier else None)
        if earlier and (earlier.failure.attempt, earlier.failure.state) == (
            failure.attempt,
            failure.state,
        ):
            held.looks, held.refused = earlier.looks + 1, earlier.refused
        if failure.retry_in is not None:
            least = min(2.0 ** min(held.looks - _EAGER_LOOKS, 20), _FIRST_LOOK)
            look_at = now + max(failure.retry_in, least if held.looks > _EAGER_LOOKS else 0.0)
            # Items that fall due in the same second go back in one chunk.
            held.look_at = look_at if self._count == 1 else math.ceil(look_at)
        else:
            if held.give_up_at is None and self._park_for is not None:
                held.give_up_at = now + self._park_for
            if held.give_up_at is not None and held.give_up_at <= now and not woken:
                self._settle(index, failure)
                return
            held.look_at = now + min(_FIRST_LOOK * 2 ** min(held.looks, 20), _LAST_LOOK)
            held.look_at = min(held.look_at, held.give_up_at or math.inf)
        if earlier is None:
            self._by_id.setdefault(failure.command_id, []).append(index)
        self._held[index] = held
        if woken:
            self._queue(index)

    def _settle(self, index: int, answer: Any) -> None:
        self._results[index] = answer
        self._held.pop(index, None)

    def _queue(self, index: int) -> None:
        held = self._held[index]
        if held.look_at is not None:
            held.look_at = None
            self._ready.append(index)
            self._changes += 1

    async def _rest(self) -> None:
        seen, now = self._changes, workflow.time()
        until = min((h.look_at for h in self._held.values() if h.look_at is not None), default=None)
        if until is None or until > now:
            try:
                timeout = None if until is None else max(until - now, 0.001)
                await workflow.wait_condition(
                    lambda: self._changes != seen, timeout=timeout, timeout_summary=self._title()
                )
                return
            except TimeoutError:
                now = max(workflow.time(), until or 0.0)
        for index, held in list(self._held.items()):
            if held.look_at is None or held.look_at > now:
                continue
            if held.failure.retry_in is None and (held.give_up_at or math.inf) <= now:
                self._settle(index, held.failure)
                self._changes += 1
            else:
                self._queue(index)

    def _title(self) -> str | None:
        """What the UI's timeline shows on the timer."""
        failures = [held.failure for held in self._held.values()]
        stuck = [failure for failure in failures if failure.retry_in is None]
        shown = stuck or failures
        label = f"{len(shown)} items of {self._runner.name}"
        if len(shown) == 1:
            label = f"{shown[0].command_id} is {shown[0].state}"
        return summary(label, "Parked:" if stuck else "Recovering:")

    def _holding(self, command_id: str | None) -> list[int]:
        return [index for index in self._by_id.get(command_id or "", ()) if index in self._held]

    def _take_orders(self) -> list[DecisionSignal]:
        taken: list[DecisionSignal] = []
        kept: list[DecisionSignal] = []
        for order in self._orders:
            if self._holding(order.command_id):
                (taken if len(taken) < _ORDERS_AT_ONCE else kept).append(order)
            elif self._running or self._ready:
                kept.append(order)  # its item may be about to park
        self._orders = kept
        return taken

    async def _decide(self, orders: list[DecisionSignal]) -> None:
        refusals = await self._runner.decide([order._asdict() for order in orders])
        for order, refusal in zip(orders, refusals, strict=True):
            for index in self._holding(order.command_id):
                self._held[index].refused = refusal
                self._queue(index)

    def wake(self, ids: list[str]) -> None:
        self._tick += 1
        for command_id in ids:
            if self._running:
                self._heard[command_id] = self._tick
            for index in self._holding(command_id):
                self._queue(index)

    def order(self, order: DecisionSignal) -> None:
        if order.attempt is not None:
            if order.outcome == Resolution.NOT_HAPPENED and not self._is_parked(order):
                return  # said during the call, it is no evidence of how the call ended
            if (order.command_id or "").startswith(f"{self._runner.name}:"):
                self._orders.append(order)
                self._changes += 1
            return
        # It names no attempt, so it is about the ones that are parked at this moment.
        named = order.command_id is not None
        for index in self._holding(order.command_id) if named else self._held:
            held = self._held[index]
            failure = held.failure
            if named or failure.state is State.FAILED_RETRYABLE:
                self.order(order._replace(command_id=failure.command_id, attempt=failure.attempt))
            else:
                held.refused = f"{wire.RETRY_SIGNAL} does not apply to {failure.state}."

    def _is_parked(self, order: DecisionSignal) -> bool:
        held = (self._held[index] for index in self._holding(order.command_id))
        return any(one.failure.attempt >= (order.attempt or 0) for one in held)

    def describe(self) -> Iterator[dict[str, Any]]:
        name = self._runner.name
        for held in self._held.values():
            failure = held.failure
            yield {
                "id": failure.command_id,
                "command": name,
                "state": str(failure.state),
                "attempt": failure.attempt,
                "reason": failure.reason,
                "next": failure.facts["next"],
                "automatic": failure.retry_in is not None,
                "refused": held.refused,
            }
        if rest := self._count - len(self._results) - len(self._held):
            yield {
                "id": self._runner.label,
                "command": name,
                "state": "RUNNING",
                "attempt": None,
                "reason": "" if self._count == 1 else f"{rest} items are still to finish",
                "next": "Wait for its outcome.",
            }

    def indexed(self) -> set[tuple[str, str]]:
        # The activity says whether to, so that the choice is in the history and replays.
        return {
            (str(held.failure.state), self._runner.name)
            for held in self._held.values()
            if held.failure.facts.get("indexed") and held.failure.retry_in is None
        }


async def decide(orders: list[dict[str, Any]], task_queue: str | None, local: bool) -> Any:
    """Have a worker that has the command apply `orders`."""
    options: dict[str, Any] = {"start_to_close_timeout": timedelta(seconds=60)}
    if local:
        return await workflow.execute_local_activity(wire.DECIDE_ACTIVITY, orders, **options)
    options["task_queue"] = task_queue
    return await workflow.execute_activity(wire.DECIDE_ACTIVITY, orders, **options)
