"""The loop behind `execute` and `execute_many`: run the items, park those that fail, look again.

Recorded histories replay through this file. Changing which timers or activities it starts, or
their order, needs `workflow.patched`.
"""

import asyncio
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Protocol

from temporalio import workflow

from counterfoil.core.decisions import Resolution
from counterfoil.core.errors import CommandFailed
from counterfoil.core.values import FINAL, State
from counterfoil.temporal import wire
from counterfoil.temporal.messages import DecisionSignal
from counterfoil.temporal.workflow.details import summary
from counterfoil.temporal.workflow.held import HeldItems
from counterfoil.temporal.workflow.steps import OpenSteps

# A parked item is normally woken by a signal. In case that is lost, it also looks at its record
# after the first of these times, and then ever more rarely.
_FIRST_LOOK, _LAST_LOOK = 600.0, 7 * 86400.0
# A call that hangs puts its resend off again and again. After this many looks, they are spaced out.
_EAGER_LOOKS = 20
_SIGNALS_AT_ONCE = 200


class Again:
    """The item has no answer yet, and should be run again at once."""


class GiveUp(NamedTuple):
    """The item ends with `error`, even if its record is in a state that would park it."""

    error: Exception


class Runner(Protocol):
    """Starts the activities of one step. `label` is its command id, if it has just one."""

    name: str
    label: str | None
    local: bool

    @property
    def task_queue(self) -> str | None: ...

    async def run(self, ready: deque[int]) -> Sequence[tuple[int, Any]]:
        """Take items off `ready` before any await, and return each one's index and answer.

        An answer is an output, an error, `Again` or `GiveUp`.
        """


@dataclass
class _Parked:
    """An item that waits. `look_at` is None while it is queued or running again."""

    failure: CommandFailed
    look_at: float | None
    give_up_at: float | None
    looks: int = 0
    refused: str | None = None


class Parking:
    """One step of `count` items. An item that needs a person waits `park_for` seconds at most."""

    def __init__(
        self, steps: OpenSteps, runner: Runner, count: int, park_for: float | None
    ) -> None:
        self._steps = steps
        self._runner = runner
        self._count = count
        self._park_for = park_for
        self._ready = deque(range(count))
        self._parked: dict[int, _Parked] = {}
        self._by_id: dict[str, list[int]] = {}
        self._results: dict[int, Any] = {}
        self._signals: list[DecisionSignal] = []
        self._held = HeldItems()
        self._is_limited = False
        self._running = 0
        # A wake-up that comes during a run may be newer than the run's answer, so each is numbered.
        self._wakes = 0
        self._last_wake: dict[str, int] = {}
        self._changes = 0

    async def finish(self, runs_at_once: int = 1) -> list[Any]:
        """Each item's output or error, in order."""
        with self._steps.opened(self):
            if runs_at_once == 1:
                try:
                    await self._work()
                finally:
                    self._steps.held.leave(self)
            else:
                tasks = [asyncio.create_task(self._work()) for _ in range(runs_at_once)]
                try:
                    await asyncio.gather(*tasks)
                finally:
                    for task in tasks:
                        task.cancel()
        return [self._results[index] for index in range(self._count)]

    async def _work(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        cancels = task.cancelling()
        while len(self._results) < self._count:
            if task.cancelling() > cancels:
                # The activity outlasted a cancellation. Nothing more may be sent, or parked.
                raise asyncio.CancelledError
            if signals := self._take_signals():
                await self._apply(signals)
            elif self._ready:
                self._put_resends_first()
                await self._run()
            else:
                await self._wait()

    def _put_resends_first(self) -> None:
        """Under a limit the rest of the list may take hours, and a resend's window is closing."""
        if not self._is_limited:
            return
        now, queued = workflow.time(), len(self._ready)
        for index in self._held.take_due(now, State.AMBIGUOUS):
            self._queue(index)
        for index, parked in self._parked.items():
            is_resend = parked.failure.state is State.AMBIGUOUS and parked.failure.retry_in
            if is_resend and parked.look_at is not None and parked.look_at <= now:
                self._queue(index)
        self._ready.rotate(len(self._ready) - queued)

    async def _run(self) -> None:
        wakes_before = self._wakes
        self._running += 1
        try:
            answers = await self._runner.run(self._ready)
        finally:
            self._running -= 1
        for index, answer in answers:
            # In the sandbox, `isinstance` is slow enough to matter for a long list.
            if type(answer) is Again:
                self._ready.append(index)
            elif CommandFailed in type(answer).__mro__ and answer.state not in FINAL:
                self._park(index, answer, self._last_wake.get(answer.command_id, -1) > wakes_before)
            else:
                self._settle(index, answer.error if type(answer) is GiveUp else answer)
        self._changes += 1
        self._steps.reindex()

    def _park(self, index: int, failure: CommandFailed, woken: bool) -> None:
        now, earlier = workflow.time(), self._parked.get(index)
        parked = _Parked(failure, None, earlier.give_up_at if earlier else None)
        if earlier and _stamp(earlier.failure) == _stamp(failure):
            parked.looks, parked.refused = earlier.looks + 1, earlier.refused
        # The activity's answer says so, which keeps the choice in the history.
        self._is_limited |= bool(failure.facts.get("limited"))
        if failure.held_back and failure.retry_in is not None:
            self._hold(index, parked, now, failure.retry_in)
        elif failure.retry_in is not None:
            self._not_held(index, failure)
            parked.look_at = self._retry_time(now, failure.retry_in, parked.looks)
        else:
            self._not_held(index, failure)
            if parked.give_up_at is None and self._park_for is not None:
                parked.give_up_at = now + self._park_for
            if parked.give_up_at is not None and parked.give_up_at <= now and not woken:
                self._settle(index, failure)
                return
            look_at = now + min(_FIRST_LOOK * 2 ** min(parked.looks, 20), _LAST_LOOK)
            parked.look_at = min(look_at, parked.give_up_at or math.inf)
        if earlier is None:
            self._by_id.setdefault(failure.command_id, []).append(index)
        self._parked[index] = parked
        if woken:
            self._queue(index)

    def _hold(self, index: int, parked: _Parked, now: float, retry_in: float) -> None:
        # A write that is held back needs no person, so its `park_for` starts afresh.
        parked.looks, parked.give_up_at = 0, None
        if self._count == 1:
            held, runner = self._steps.held, self._runner
            held.hold(self, parked.failure, (runner.name, runner.task_queue, runner.local))
            is_first = held.first_of(self) is self
            parked.look_at = self._retry_time(now, retry_in, 0) if is_first else math.inf
        else:
            parked.look_at = math.inf
            self._held.hold(index, parked.failure, self._retry_time(now, retry_in, 0))

    def _not_held(self, index: int, answer: Any) -> None:
        self._held.forget(index)
        self._steps.held.leave(self, answer)

    def look_now(self) -> None:
        self._queue(0)

    def next_look(self) -> float | None:
        return self._parked[0].look_at

    def _retry_time(self, now: float, retry_in: float, looks: int) -> float:
        if looks > _EAGER_LOOKS:
            retry_in = max(retry_in, min(2.0 ** min(looks - _EAGER_LOOKS, 20), _FIRST_LOOK))
        # Items that fall due in the same interval go back in one chunk.
        interval = self._steps.budget.retry_interval() or (1.0 if self._count > 1 else 0.0)
        return math.ceil((now + retry_in) / interval) * interval if interval else now + retry_in

    def _settle(self, index: int, answer: Any) -> None:
        self._results[index] = answer
        if self._parked.pop(index, None):
            self._not_held(index, answer)

    def _queue(self, index: int) -> None:
        parked = self._parked[index]
        if parked.look_at is not None:
            parked.look_at = None
            self._ready.append(index)
            self._changes += 1

    async def _wait(self) -> None:
        """Wait for a wake-up, a signal, or the time of a parked item's next look."""
        seen, now = self._changes, workflow.time()
        times = [parked.look_at for parked in self._parked.values() if parked.look_at is not None]
        until = min([*times, self._held.next_look()]) if times else None
        if until is None or until > now:
            try:
                timeout = None if until is None or until == math.inf else max(until - now, 0.001)
                await workflow.wait_condition(
                    lambda: self._changes != seen, timeout=timeout, timeout_summary=self._title()
                )
                return
            except TimeoutError:
                now = max(workflow.time(), until or 0.0)
        for index in self._held.take_due(now):
            self._queue(index)
        for index, parked in list(self._parked.items()):
            if parked.look_at is None or parked.look_at > now:
                continue
            if parked.failure.retry_in is None and (parked.give_up_at or math.inf) <= now:
                self._settle(index, parked.failure)
                self._changes += 1
            elif parked.failure.retry_in is not None or self._steps.budget.allows_looks():
                self._queue(index)
            else:
                parked.look_at = parked.give_up_at or math.inf

    def _title(self) -> str | None:
        """What the UI's timeline shows on the timer."""
        failures = [parked.failure for parked in self._parked.values()]
        stuck = [failure for failure in failures if failure.retry_in is None]
        shown = stuck or failures
        label = f"{len(shown)} items of {self._runner.name}"
        if len(shown) == 1:
            label = f"{shown[0].command_id} is {shown[0].state}"
        if not stuck and shown and all(failure.held_back for failure in shown):
            label = shown[0].command_id if len(shown) == 1 else label
            return summary(label, f"Held back ({shown[0].held_back}):")
        return summary(label, "Parked:" if stuck else "Recovering:")

    def _parked_under(self, command_id: str | None) -> list[int]:
        return [index for index in self._by_id.get(command_id or "", ()) if index in self._parked]

    def _take_signals(self) -> list[DecisionSignal]:
        """The next signals that are about parked items. Those that can never apply are dropped."""
        taken: list[DecisionSignal] = []
        kept: list[DecisionSignal] = []
        for signal in self._signals:
            if self._parked_under(signal.command_id):
                (taken if len(taken) < _SIGNALS_AT_ONCE else kept).append(signal)
            elif self._running or self._ready:
                # Its item may be about to park.
                kept.append(signal)
        self._signals = kept
        return taken

    async def _apply(self, signals: list[DecisionSignal]) -> None:
        """Have a worker that has the command apply the decisions, and look at their items again."""
        options: dict[str, Any] = {"start_to_close_timeout": timedelta(seconds=60)}
        run: Any = workflow.execute_local_activity
        if not self._runner.local:
            run, options["task_queue"] = workflow.execute_activity, self._runner.task_queue
        async with self._steps.budget.own_activity():
            refusals = await run(wire.DECIDE_ACTIVITY, [s._asdict() for s in signals], **options)
        for signal, refusal in zip(signals, refusals, strict=True):
            for index in self._parked_under(signal.command_id):
                self._parked[index].refused = refusal
                self._queue(index)

    def wake(self, ids: list[str]) -> None:
        self._wakes += 1
        for command_id in ids:
            if self._running:
                self._last_wake[command_id] = self._wakes
            for index in self._parked_under(command_id):
                self._queue(index)

    def decide(self, signal: DecisionSignal) -> None:
        if signal.attempt is not None:
            # "Not happened" that was said during a call is no evidence of how that call ended.
            if signal.outcome == Resolution.NOT_HAPPENED and not self._is_parked(signal):
                return
            if (signal.command_id or "").startswith(f"{self._runner.name}:"):
                self._signals.append(signal)
                self._changes += 1
            return
        # A signal that names no attempt is about those that are parked at this moment.
        named = signal.command_id is not None
        for index in self._parked_under(signal.command_id) if named else self._parked:
            parked = self._parked[index]
            failure = parked.failure
            if named or failure.state is State.FAILED_RETRYABLE:
                self.decide(signal._replace(command_id=failure.command_id, attempt=failure.attempt))
            else:
                parked.refused = f"{wire.RETRY_SIGNAL} does not apply to {failure.state}."

    def _is_parked(self, signal: DecisionSignal) -> bool:
        parked = (self._parked[index] for index in self._parked_under(signal.command_id))
        return any(one.failure.attempt >= (signal.attempt or 0) for one in parked)

    def describe(self, ids: set[str] | None = None) -> Iterator[dict[str, Any]]:
        name = self._runner.name
        named = sorted(index for one in ids or () for index in self._parked_under(one))
        for index in self._parked if ids is None else named:
            parked = self._parked[index]
            failure = parked.failure
            yield {
                "id": failure.command_id,
                "command": name,
                "state": str(failure.state),
                "attempt": failure.attempt,
                "reason": failure.reason,
                "next": failure.facts["next"],
                "automatic": failure.retry_in is not None,
                "refused": parked.refused,
            } | self._held_back(index, parked)
        if rest := self._count - len(self._results) - len(self._parked):
            yield {
                "id": self._runner.label,
                "command": name,
                "state": "RUNNING",
                "attempt": None,
                "reason": "" if self._count == 1 else f"{rest} items are still to finish",
                "next": "Wait for its outcome.",
            }

    def _held_back(self, index: int, parked: _Parked) -> dict[str, Any]:
        if not parked.failure.held_back:
            return {}
        look_at = self._held.look_at(index)
        if self._count == 1:
            look_at = self._steps.held.first_of(self).next_look()
        until = datetime.fromtimestamp(look_at or workflow.time(), UTC).isoformat("T", "seconds")
        return {"held_back": parked.failure.held_back, "until": until}

    def indexed(self) -> set[tuple[str, str]]:
        # The activity's answer says whether to index, so that the choice is in the history.
        return {
            (str(parked.failure.state), self._runner.name)
            for parked in self._parked.values()
            if parked.failure.facts.get("indexed") and parked.failure.retry_in is None
        }


def _stamp(failure: CommandFailed) -> tuple[int, State]:
    return failure.attempt, failure.state
