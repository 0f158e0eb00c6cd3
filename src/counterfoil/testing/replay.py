"""Crashes a command at each point, and counts its writes at the provider."""

import asyncio
import dataclasses
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from temporalio.converter import DataConverter

from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import CommandFailed, DuplicateCommand
from counterfoil.core.undo_state import undo_id
from counterfoil.core.values import State
from counterfoil.engine.classify import classify
from counterfoil.engine.observer import Point
from counterfoil.temporal.wire import DEFAULT_TIMEOUT
from counterfoil.testing import undoing
from counterfoil.testing.counting import count_writes
from counterfoil.testing.local_worker import LocalWorker
from counterfoil.testing.staging import PlannedCrash, PlannedFailure, in_a_loop

_LONG_WINDOW = 86400.0


class _Scenario(NamedTuple):
    """One way for a run to go wrong: `fault` is a crash point, or an error that hides the reply."""

    name: str
    definition: Definition
    fault: Point | Exception | None


def assert_replay_safe(
    cmd: Callable[..., Any],
    *,
    sample: Callable[[str], Any],
    writes: Callable[[str], int | Awaitable[int]],
    undos: Callable[[str], int | Awaitable[int]] | None = None,
    data_converter: DataConverter = DataConverter.default,
) -> Any:
    """Crash a command at each point, and check its writes and its record after recovery.

    The provider must have at most one write, and the record must agree with the provider. In an
    async test, await the result.

    Args:
        cmd: The command to check.
        sample: Makes a new input whose key holds the given marker. For a command of several
            arguments, it returns a tuple of them.
        writes: How many writes the provider has for a marker, by the provider's own count.
        undos: As `writes`, for the command's undo. With it, the undo is checked in the same way.
        data_converter: The data converter that your workers use.

    Raises:
        AssertionError: The command is not replay-safe. The message lists each failed scenario.
    """
    work = _check_replay_safe(cmd, sample, writes, undos, data_converter)
    if in_a_loop():
        return work
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(work)


async def _check_replay_safe(
    cmd: Callable[..., Any],
    sample: Callable[[str], Any],
    writes: Callable[[str], int | Awaitable[int]],
    undos: Callable[[str], int | Awaitable[int]] | None,
    data_converter: DataConverter,
) -> None:
    definition, problems = definition_of(cmd), []
    if undos is not None and definition.undo is None:
        raise AssertionError(f"undos= was given, but {definition.name} has no undo.")
    worker = LocalWorker(data_converter)
    with worker.opened():
        runs = [
            _ScenarioRun(worker, cmd, scenario, sample, writes)
            for scenario in _scenarios(definition)
        ]
        if len({run.id for run in runs}) < len(runs):
            raise AssertionError(f"sample must put the marker in the key. It gave {runs[0].id}.")
        if undos is not None and definition.undo is not None:
            scenarios = _scenarios(definition_of(definition.undo.fn))
            runs += [_UndoRun(worker, cmd, scenario, sample, undos) for scenario in scenarios]
        for run in runs:
            if problem := await run.problem():
                problems.append(f"{run.scenario.name}: {problem}")
                if run.scenario.fault is None:
                    break
    if problems:
        raise AssertionError("\n  ".join([f"{definition.name} is not replay-safe.", *problems]))


def _scenarios(definition: Definition) -> list[_Scenario]:
    if window := definition.resend_within:
        # A resend window shorter than the timeout would end before the resend could be tested.
        definition = dataclasses.replace(definition, resend_within=max(window, _LONG_WINDOW))
    scenarios = [_Scenario("With no crash", definition, None)]
    scenarios += [_Scenario(f"After a crash at {point}", definition, point) for point in Point]
    if definition.lookup and window:
        # A lookup that works would hide a resend that does not, and the other way round.
        for how, variant in (
            ("with the lookup down", dataclasses.replace(definition, lookup=None)),
            ("past the resend window", dataclasses.replace(definition, resend_within=None)),
        ):
            scenarios.append(
                _Scenario(f"After a crash at {Point.AFTER_CALL}, {how}", variant, Point.AFTER_CALL)
            )
    for error in (TimeoutError(), ConnectionResetError()):
        if classify(error, definition).state is not State.AMBIGUOUS:
            scenarios.append(
                _Scenario(f"After a lost reply ({type(error).__name__})", definition, error)
            )
    return scenarios


class _ScenarioRun:
    def __init__(
        self,
        worker: LocalWorker,
        cmd: Callable[..., Any],
        scenario: _Scenario,
        sample: Callable[[str], Any],
        writes: Callable[[str], int | Awaitable[int]],
    ) -> None:
        self._worker = worker
        self._cmd = cmd
        self.scenario = scenario
        self._writes = writes
        self._marker = f"replay-{uuid.uuid4().hex[:12]}"
        given = sample(self._marker)
        several = scenario.definition.takes_several and isinstance(given, tuple)
        self._input = worker.encode(scenario.definition, given if several else (given,))
        self.id = self._input.identify().command_id

    async def problem(self) -> str | None:
        fault, name = self.scenario.fault, self.scenario.definition.name
        if count := await self._count():
            return f"writes() counts {count} before any call. It must count the marker's alone."
        if isinstance(fault, Exception):
            self._worker.failures[name].append(PlannedFailure(fault, after_call=True))
        elif fault is not None:
            self._worker.crashes[name].append(PlannedCrash(fault, down_for=0.0))
        state, reason = await self._run_command()
        if fault is None:
            if state is not State.SUCCEEDED:
                return f"it must succeed for the check to begin, and it is {state}: {reason}"
            if (count := await self._count()) != 1:
                return f"writes() counts {count}, where one command makes one write."
        if problem := await self._check_writes(state):
            return problem
        if state is State.AMBIGUOUS and self.scenario.definition.lookup and await self._count():
            return "the lookup failed, where it had a write to find. It must return the output."
        if state is State.FAILED_RETRYABLE:
            await self._worker.control.retry(self.id)
        state, reason = await self._run_command()
        if state is State.SUCCEEDED and reason:
            return f"a repeat gets no output, since {reason}."
        return await self._check_writes(state)

    async def _run_command(self) -> tuple[State, str]:
        try:
            await self._worker.run(
                self._cmd, self._input, DEFAULT_TIMEOUT, new_workflow_each_try=True
            )
        except CommandFailed as failure:
            return failure.state, failure.reason
        except DuplicateCommand:
            pass
        return State.SUCCEEDED, ""

    async def _check_writes(self, state: State) -> str | None:
        count, definition = await self._count(), self.scenario.definition
        causes = []
        if isinstance(self.scenario.fault, Exception):
            causes.append(
                "retryable= and terminal= must not cover an error that can follow the write"
            )
        if definition.lookup:
            causes.append("the lookup must find a write that was made, and only that")
        if definition.resend_within:
            causes.append(
                "with resend_within=, the command must send current_attempt().provider_key, and "
                "the provider must drop repeats of it"
            )
        advice = f" To be safe, {'; and '.join(causes)}." if causes else ""
        if count > 1:
            return f"the provider has {count} writes.{advice}"
        if count == 0 and state is State.SUCCEEDED:
            return f"the record is SUCCEEDED, and the provider has no write.{advice}"
        if count == 1 and state in (State.FAILED_RETRYABLE, State.DLQ):
            return f"the record is {state}, and the provider has the write.{advice}"
        return None

    async def _count(self) -> int:
        return await count_writes(self._writes, self._marker)


class _UndoRun(_ScenarioRun):
    """A scenario for the undo of a write that is made without any fault."""

    def __init__(
        self,
        worker: LocalWorker,
        cmd: Callable[..., Any],
        scenario: _Scenario,
        sample: Callable[[str], Any],
        undos: Callable[[str], int | Awaitable[int]],
    ) -> None:
        super().__init__(worker, cmd, _Scenario("", definition_of(cmd), None), sample, undos)
        self.scenario = scenario._replace(name=f"{scenario.name}, in the undo")
        self.id = undo_id(scenario.definition.name, self.id, 1)

    async def problem(self) -> str | None:
        await super()._run_command()
        problem = await super().problem()
        return problem and problem.replace("writes()", "undos()")

    async def _run_command(self) -> tuple[State, str]:
        try:
            state = await undoing.undo(
                self._worker, self._cmd, self._input, self.scenario.definition
            )
        except CommandFailed as failure:
            return failure.state, failure.reason
        return State.SUCCEEDED if state is State.UNDONE else state, ""
