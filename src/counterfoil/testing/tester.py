"""Runs commands through the real engine and a real store, with no Temporal server."""

import asyncio
import dataclasses
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, ExitStack
from datetime import timedelta
from typing import Any, NamedTuple, Self

from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter
from temporalio.testing import ActivityEnvironment

from counterfoil.control import Control
from counterfoil.control.deciding import UNSET
from counterfoil.control.views import RecordDetails
from counterfoil.core.admission import Caller
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import CommandFailed, StoreError
from counterfoil.core.values import State, seconds
from counterfoil.engine.attempt import current_attempt, enter
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job
from counterfoil.engine.observer import Point
from counterfoil.testing.staging import Crash, Crasher, Failure, SkippingStore, in_a_loop, now

_NAMESPACE = "default"


class Call(NamedTuple):
    """One time that a command's own code ran."""

    command_id: str
    attempt: int
    provider_key: str
    args: tuple[Any, ...]


class CommandTester:
    """Use it in a `with` block, or as the pytest fixture `command_tester`.

    Args:
        data_converter: That of your workers. Inputs and outputs pass through it.
    """

    def __init__(self, data_converter: DataConverter = DataConverter.default) -> None:
        self.calls: list[Call] = []
        self._codec = StorageCodec(data_converter)
        self._commands: dict[str, Callable[..., Any]] = {}
        self._failures: dict[str, list[Failure]] = defaultdict(list)
        self._crashes: dict[str, list[Crash]] = defaultdict(list)
        self._parked: dict[str, str] = {}  # the workflow that last failed on each id
        self._numbers = itertools.count(1)
        self._timeout = 0.0  # the longest of any run
        self._opened: SkippingStore | None = None
        # One loop for all of a sync test's runs, since a client may be tied to its first.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="counterfoil-"))
            store = SkippingStore(f"sqlite:///{folder}/effects.db")
            now(store.open())
            stack.callback(lambda: now(store.close()))
            stack.callback(self._runner.close)
            self._opened, self._stack = store, stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened = None
        self._stack.close()

    def run(
        self, cmd: Callable[..., Any], *args: Any, timeout: timedelta = timedelta(seconds=60)
    ) -> Any:
        """Return the output, or raise what a workflow would see. In an async test, await it.

        Retries, resends and lookups that come by themselves all run, with their waits skipped.
        """
        work = self._run(cmd, definition_of(cmd), args, seconds("timeout", timeout))
        return work if in_a_loop() else self._runner.run(work)

    def fail_next(
        self, cmd: Callable[..., Any], error: Exception, *, after_call: bool = False
    ) -> None:
        """Raise `error` in place of the next call, or after it, as when a reply is lost."""
        if not isinstance(error, Exception):
            raise TypeError("fail_next takes an exception, such as TimeoutError()")
        self._failures[definition_of(cmd).name].append(Failure(error, after_call))

    def crash_next(
        self, cmd: Callable[..., Any], point: Point | str, *, down_for: timedelta = timedelta(0)
    ) -> None:
        """Stop the worker at `point`. Another takes over after the timeout, or after `down_for`."""
        crash = Crash(Point(point), seconds("down_for", down_for, zero=True))
        self._crashes[definition_of(cmd).name].append(crash)

    def record(self, command_id: str) -> RecordDetails:
        found = now(self._control.get(command_id))
        if found is None:
            known = ", ".join(record.id for record in now(self._control.list(limit=10)))
            raise AssertionError(
                f"There is no record {command_id}. The store has: {known or 'none'}"
            )
        return found

    def state(self, command_id: str) -> State:
        return self.record(command_id).state

    def retry(self, command_id: str) -> None:
        """As an operator would. The next `run` makes the attempt."""
        now(self._control.retry(command_id))

    def resolve(self, command_id: str, outcome: str, *, output: Any = UNSET) -> None:
        """As an operator would: `happened` (with its output), `not_happened` or `abandon`."""
        if outcome == "not_happened":  # which is refused until the call's deadline
            self._store.ahead += self._timeout
        now(self._control.resolve(command_id, outcome, output=output))

    @property
    def _control(self) -> Control:
        converter, commands = self._codec.data_converter, self._commands.values()
        return Control(None, store=self._store, commands=commands, data_converter=converter)

    @property
    def _store(self) -> SkippingStore:
        if self._opened is None:
            raise RuntimeError("This tester is not open. Use it as: with CommandTester() as tester")
        return self._opened

    async def _run(
        self,
        cmd: Callable[..., Any],
        definition: Definition,
        args: Sequence[Any],
        timeout: float,
        *,
        relay: bool = False,
    ) -> Any:
        """With `relay`, each try is another workflow's, as when several share a key."""
        converter = self._codec.converter((_NAMESPACE, None))
        payloads = converter.to_payloads(args)
        command_id = CommandInput(definition, converter, payloads).identify().command_id
        self._commands[definition.name], self._timeout = cmd, max(self._timeout, timeout)
        # The step that parked is no duplicate of itself, and any other is a new workflow's.
        caller = self._caller(self._parked.pop(command_id, None))
        async with AsyncExitStack() as stack:
            for lifespan in definition.lifespans:
                await stack.enter_async_context(lifespan())
            try:
                output = await self._until_settled(
                    cmd, definition, payloads, caller, timeout, relay
                )
            except CommandFailed:
                self._parked[command_id] = caller.step
                raise
        try:
            return decode(converter, [output], [definition.output_type])[0]
        except DecodeError as misfit:
            raise AssertionError(
                f"No workflow can read the output of {command_id}: {misfit}."
            ) from None

    def _caller(self, workflow: str | None) -> Caller:
        activity = str(next(self._numbers))
        workflow = workflow or f"workflow-{activity}"
        return Caller(_NAMESPACE, "test", workflow, workflow, activity, waits=True)

    async def _until_settled(
        self,
        cmd: Callable[..., Any],
        definition: Definition,
        payloads: Sequence[Payload],
        caller: Caller,
        timeout: float,
        relay: bool,
    ) -> Payload:
        while True:
            crasher = Crasher(self._crashes[definition.name])
            engine = Engine(self._store, self._codec.data_converter, crash_hook=crasher.reached)
            environment = ActivityEnvironment()
            environment.info = dataclasses.replace(
                environment.info,
                activity_type=definition.activity_name,
                activity_id=caller.activity,
                attempt=caller.activity_try,
                workflow_id=caller.workflow_id,
                workflow_run_id=f"{caller.workflow_id}-run",
                start_to_close_timeout=timedelta(seconds=timeout),
            )
            try:
                given = CommandInput(
                    definition, engine.codec.converter((_NAMESPACE, None)), payloads
                )
                job = Job(
                    cmd,
                    given,
                    caller,
                    timeout,
                    context=(_NAMESPACE, None),
                    invoke=lambda args: self._call(cmd, definition, args),
                )
                result = await environment.run(engine.run, job)
            except CommandFailed as failure:
                if failure.retry_in is None:
                    raise
                wait = failure.retry_in
            except (asyncio.CancelledError, StoreError):
                if crasher.crashed is None:
                    raise
                wait = max(timeout, crasher.crashed.down_for)
            else:
                return result.payload
            finally:
                await engine.wait_for_tasks(1.0)
                await engine.close()
            self._store.ahead += wait
            again = caller._replace(activity_try=caller.activity_try + 1)
            caller = self._caller(None) if relay else again

    async def _call(
        self, cmd: Callable[..., Any], definition: Definition, args: Sequence[Any]
    ) -> Any:
        planned = self._failures[definition.name]
        failure = planned.pop(0) if planned else None
        if failure and not failure.after_call:
            enter(definition.name)
            raise failure.error
        at = current_attempt()
        self.calls.append(Call(at.command_id, at.number, at.provider_key, tuple(args)))
        output = await (cmd(*args) if definition.is_async else asyncio.to_thread(cmd, *args))
        if failure:
            raise failure.error
        return output
