"""Makes the calls of the ids that a set has claimed, under one timer for the whole set."""

import asyncio
import contextvars
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.core.plain_json import json_payload_of
from counterfoil.core.reports import CallSuccess
from counterfoil.engine.attempt import ACTIVE_CALL, clock
from counterfoil.engine.bulk.batches import Batched, Failure, deliver
from counterfoil.engine.bulk.items import NO_ANSWER, Item
from counterfoil.engine.bulk.observing import Observation
from counterfoil.engine.bulk.turns import for_each, in_context
from counterfoil.engine.codec import as_line
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import Begun, CommandResult
from counterfoil.engine.observer import LARGE_SET, LargeSet, Point
from counterfoil.engine.outcome_codec import (
    MAX_STORED_BYTES,
    encode_output,
    encode_payload,
    unserialisable,
)

_FEWEST_TO_SHARE_A_SPAN = 32


class Calls:
    """Passes each item on once: to `succeeded` if a set can save it, and else to `hand_over`.

    Attributes:
        batches: The batch calls that are running, and are not past their deadline.
    """

    def __init__(
        self,
        engine: Engine,
        batched: Batched | None,
        succeeded: Callable[[Item], None],
        hand_over: Callable[[Item], None],
    ) -> None:
        self.batches: set[asyncio.Task[Any]] = set()
        self.context = contextvars.copy_context()
        self._engine, self._batched = engine, batched
        self._succeeded, self._hand_over = succeeded, hand_over
        self._loop = asyncio.get_running_loop()
        self._sets: list[tuple[list[Item], asyncio.TimerHandle]] = []

    def start(self, items: list[Item], since: float) -> None:
        """Call `items`, each of whose timeouts counts from the time `since`."""
        engine, context, create_task = self._engine, self.context, self._loop.create_task
        for item in items:
            item.expires = since + item.model.timeout
            item.is_calling = True
        if engine.is_observed:
            self._observe(items)
        if self._batched is None:
            todo = deque(items)
            task = create_task(self._call_in_turn(todo), context=context.copy())
            for item in todo:
                item.task = task
        else:
            for start in range(0, len(items), self._batched.size):
                batch = items[start : start + self._batched.size]
                task = create_task(self._call_batch(self._batched, batch), context=context.copy())
                if batch[0].answer is NO_ANSWER:  # An eager task may have made its call.
                    self.batches.add(task)
                for item in batch:
                    item.task = task
        engine.note_claim(max([item.expires for item in items]))
        self._forget_ended_sets()
        self._watch(items)

    def _observe(self, items: list[Item]) -> None:
        context, alike = self.context.copy(), items[0].alike
        if alike is not None and alike.is_long and len(items) >= _FEWEST_TO_SHARE_A_SPAN:
            context.run(LARGE_SET.set, LargeSet(dict.fromkeys(item.claim.id for item in items)))
        for item in items:
            item.observation = Observation(self._engine, item.claim, item.record, context.copy())

    def hand_over_all(self) -> list[asyncio.Task[None]]:
        """Hand over every item that is still calling, and return the tasks that make the calls."""
        sets, self._sets = self._sets, []
        calling = [item for items, _ in sets for item in items if item.is_calling]
        for _, timer in sets:
            timer.cancel()
        for item in calling:
            self._give_up(item)
        return [item.task for item in calling]

    def _watch(self, items: list[Item]) -> None:
        left = min([item.expires for item in items]) - clock()
        timer = self._loop.call_later(left, self._deadline_passed, items, context=self.context)
        self._sets.append((items, timer))

    def _forget_ended_sets(self) -> None:
        for items, timer in self._sets:
            while items and not items[-1].is_calling:
                items.pop()
            if not items:
                timer.cancel()
        self._sets = [one for one in self._sets if one[0]]

    def _deadline_passed(self, items: list[Item]) -> None:
        now = clock()
        for item in items:
            if item.is_calling and item.expires <= now:
                self._give_up(item)
        rest = [item for item in items if item.is_calling]
        items.clear()
        if rest:
            self._watch(rest)

    def _give_up(self, item: Item) -> None:
        item.is_calling = False
        self.batches.discard(item.task)
        self._hand_over(item)

    async def _call_in_turn(self, todo: deque[Item]) -> None:
        """Share one task among calls that never wait. Once one does, the rest have their own."""

        def start_the_rest() -> None:
            while todo:
                item = todo.popleft()
                item.task = self._loop.create_task(self._call(item), context=self._context_of(item))

        task = _take_up(todo)
        try:
            while todo and not task.cancelling():
                item = todo.popleft()
                await in_context(self._context_of(item), self._call(item), start_the_rest)
        finally:
            start_the_rest()

    def _context_of(self, item: Item) -> contextvars.Context:
        return item.observation.context if item.observation else self.context.copy()

    async def _call(self, item: Item) -> None:
        ACTIVE_CALL.set(item)
        began = clock()
        try:
            if self._engine.gates.permits:
                await self._engine.gates.before_call(item.token, item.model.timeout)
            item.answer = await item.model.call(item.args or ())
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            item.answer = Failure(error, error.__traceback__)
        if item.observation and item.entered:
            self._engine.observer.called(item.record, clock() - began)
        if self._engine.on_call is not None and item.entered:
            self._engine.on_call(item.claim.id)
        if not self._pass_on_json(item):
            await self._pass_on(item)

    async def _call_batch(self, batched: Batched, items: list[Item]) -> None:
        _take_up(items)
        began = clock()
        answers = await batched.call(items[0].model, items, [item.args or () for item in items])
        self.batches.discard(items[0].task)
        seconds = clock() - began
        for item, answer in zip(items, answers, strict=True):
            item.answer = answer
            if item.observation and item.entered:
                item.observation.context.run(self._engine.observer.called, item.record, seconds)
            if self._engine.on_call is not None and item.entered:
                self._engine.on_call(item.claim.id)
        await for_each([item for item in items if not self._pass_on_json(item)], self._pass_on)

    def _pass_on_json(self, item: Item) -> bool:
        """`_pass_on`, for an output of alike jobs that is stored as its own JSON, if it is one."""
        codec, answer = self._engine.codec, item.answer
        if item.alike is None or not item.is_calling or type(answer) is Failure:
            return False
        try:
            # An output is converted only once, or a lazy part of it could be half used up.
            is_typed = not item.is_json and item.job.input.is_typed
            item.json = data = None if is_typed else codec.json_of(answer)
        except Exception as error:
            item.encoded = unserialisable(answer, error), None
            self._give_up(item)
            return True
        is_plain = data is not None and codec.stores_json and len(data) <= MAX_STORED_BYTES
        if data and is_plain and (line := as_line(data)) and _fits(item, line):
            self._succeed(item, line, data)
            return True
        item.is_encoding = bool(data)
        return False

    async def _pass_on(self, item: Item) -> None:
        if item.json or (item.is_calling and type(item.answer) is not Failure):
            codec, context = self._engine.codec, item.model.caller_context
            item.is_encoding = True
            if item.json:
                encoded = await encode_payload(codec, json_payload_of(item.json), context)
            else:
                given = (item.model if item.is_json else item.job).input
                encoded = await encode_output(codec, given, item.answer, context)
            item.is_encoding = False
            stored, payload = encoded[0].output, encoded[1]
            if item.is_calling and stored and payload is not None and _fits(item, stored):
                return self._succeed(item, stored, item.json or payload)
            item.encoded = encoded
        if item.is_calling:
            self._give_up(item)

    def _succeed(self, item: Item, stored: str, output: Payload | bytes) -> None:
        item.is_calling, item.output, claim = False, output, item.claim
        claim.output, claim.trace = stored, None
        # The task's context refers to the item, and a cycle would wait for the garbage collector.
        del item.task
        if item.observation:
            claim.trace = item.observation.trace
            self._engine.reached(Point.AFTER_CALL, claim.id)
        self._succeeded(item)

    async def finish(self, item: Item) -> CommandResult:
        """Have the engine's steps for one record take over the call that has begun."""
        job = item.job.copy()
        if (output := item.output) is not None:
            payload = json_payload_of(output) if isinstance(output, bytes) else output
            item.encoded = CallSuccess(item.claim.output), payload
        job.begun = Begun(item, item.observation or nullcontext(), lambda: item.encoded)
        job.invoke = partial(self._answer_of, item)
        return await self._engine.finish(
            job, item.request, item.record, item.expires, item.kept_defaults, item.expires
        )

    async def _answer_of(self, item: Item, _args: Sequence[Any]) -> Any:
        # Converting an output a second time could find a lazy part of it used up.
        while item.answer is NO_ANSWER or item.is_encoding:
            if item.task.done():
                raise asyncio.CancelledError
            try:
                await asyncio.wait([item.task])
            except asyncio.CancelledError:
                item.task.cancel()
        return deliver(self._batched, item.job, item.answer)


def _take_up(items: Iterable[Item]) -> asyncio.Task[Any]:
    """Give `items` the current task. An eager one runs before `create_task` has returned it."""
    task = asyncio.current_task()
    assert task is not None
    for item in items:
        item.task = task
    return task


def _fits(item: Item, stored: str) -> bool:
    """Whether an output can surely be delivered. A character has at most four bytes."""
    return len(stored) * 4 <= (item.model.max_output_bytes or math.inf)
