"""Stands in for `execute_many`, for `CommandTester.run_many`."""

import asyncio
import dataclasses
import inspect
import secrets
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from temporalio.testing import ActivityEnvironment

from counterfoil.core.admission import Caller
from counterfoil.core.decoding import decode
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import CommandFailed, StoreError
from counterfoil.core.values import State
from counterfoil.engine.attempt import current_attempts
from counterfoil.engine.bulk import run_many
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import CommandResult, Job
from counterfoil.engine.observer import Point
from counterfoil.testing.local_worker import LONGEST_HELD, LocalWorker, RecordedCall
from counterfoil.testing.staging import Crasher


class ListRun:
    """Runs items in order, one call at a time, until each has an output or needs something else."""

    def __init__(self, worker: LocalWorker, cmd: Callable[..., Any], timeout: float) -> None:
        self._worker, self._cmd, self._timeout = worker, cmd, timeout
        self._converter = worker.engine_for(cmd).codec.data_converter
        self._definition = definition = definition_of(cmd)
        if definition.batch is not None:
            watched = partial(self._call_batch, definition.batch.fn)
            batch = dataclasses.replace(definition.batch, fn=watched)
            self._definition = dataclasses.replace(definition, batch=batch)
        workflow = f"workflow-{secrets.token_hex(4)}"
        self._caller = Caller("default", "test", workflow, workflow, workflow, 0, waits=True)
        worker.longest_timeout = max(worker.longest_timeout, timeout)

    async def run(self, items: Sequence[Any], return_exceptions: bool) -> list[Any]:
        definition = self._definition
        inputs = [self._worker.encode(definition, _arguments(definition, item)) for item in items]
        left, answers = dict(enumerate(inputs)), list[Any]([None] * len(inputs))
        async with AsyncExitStack() as stack:
            for lifespan in definition.lifespans:
                await stack.enter_async_context(lifespan())
            held_for = 0.0
            while left:
                results, waits = await self._try_once(left)
                is_stuck = held_for > LONGEST_HELD
                for (index, given), result in zip(list(left.items()), results, strict=True):
                    if (wait := _time_to_next_try(result, is_stuck)) is not None:
                        waits.append(wait)
                        continue
                    del left[index]
                    answers[index] = result
                    if isinstance(result, CommandResult):
                        kinds = [definition.output_type]
                        [answers[index]] = decode(given.converter, [result.payload], kinds)
                self._worker.store.ahead += (wait := max(waits, default=0.0))
                held_for = held_for + wait if all(map(_is_stopped, results)) else 0.0
        errors = [answer for answer in answers if isinstance(answer, Exception)]
        if errors and not return_exceptions:
            raise errors[0]
        return answers

    async def _try_once(
        self, inputs: dict[int, CommandInput]
    ) -> tuple[Sequence[CommandResult | Exception | None], list[float]]:
        """One try of a chunk's activity: its results, and how long a crash lasted."""
        crasher = Crasher(self._worker.crashes[self._definition.name])

        def reached(point: Point) -> None:
            # The other items of the batch die at the same point.
            if crasher.crashed is None:
                crasher.reached(point)
            elif crasher.crashed.point is point:
                raise asyncio.CancelledError

        self._caller = self._caller._replace(activity_try=self._caller.activity_try + 1)
        engine = Engine(self._worker.store, self._converter, crash_hook=reached)
        jobs = [self._job(index, given) for index, given in inputs.items()]
        results: Sequence[CommandResult | Exception | None] = [None] * len(jobs)
        try:
            results = await ActivityEnvironment().run(run_many, engine, jobs, 1)
        except asyncio.CancelledError:
            if crasher.crashed is None:
                raise
        finally:
            await engine.wait_for_tasks(1.0)
            await engine.close()
        if crasher.crashed is not None:
            return [None] * len(jobs), [max(self._timeout, crasher.crashed.down_for)]
        for result in results:
            if isinstance(result, StoreError):
                raise result
        return results, []

    def _job(self, index: int, sent: CommandInput) -> Job:
        given = CommandInput(self._definition, sent.converter, sent.payloads)
        return Job(
            self._cmd,
            given,
            self._caller.of_item(index),
            self._timeout,
            context=(self._caller.namespace, None),
            invoke=partial(self._worker.call, self._cmd, given),
            patience=0.0,
        )

    async def _call_batch(self, fn: Callable[..., Any], *args: Any) -> Any:
        planned = self._worker.failures[self._definition.name]
        failure = planned.pop(0) if planned else None
        if failure and not failure.after_call:
            raise failure.error
        for at, item in zip(current_attempts(), args[-1], strict=True):
            given = tuple(_arguments(self._definition, item))
            self._worker.calls.append(
                RecordedCall(at.command_id, at.number, at.provider_key, given)
            )
        is_async = inspect.iscoroutinefunction(fn)
        outputs = await (fn(*args) if is_async else asyncio.to_thread(fn, *args))
        if failure:
            raise failure.error
        return outputs


def _arguments(definition: Definition, item: Any) -> Sequence[Any]:
    return item if definition.takes_several and isinstance(item, tuple | list) else [item]


def _is_stopped(result: CommandResult | Exception | None) -> bool:
    """Whether it is held back by what may never end: a pause, or a probe that never works."""
    return isinstance(result, CommandFailed) and result.held_back in ("pause", "breaker")


def _time_to_next_try(result: CommandResult | Exception | None, is_stuck: bool) -> float | None:
    """None for a result that is final, or that waits for something which only the test can do."""
    if result is None:
        return 0.0
    if not isinstance(result, CommandFailed) or (is_stuck and _is_stopped(result)):
        return None
    return None if result.state is State.ACCEPTED else result.retry_in
