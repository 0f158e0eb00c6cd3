"""Stands in for a worker and Temporal's retries, for `CommandTester` and `assert_replay_safe`."""

import asyncio
import dataclasses
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter
from temporalio.testing import ActivityEnvironment

from counterfoil.control import Control
from counterfoil.core.admission import Caller
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition, as_function, definition_of
from counterfoil.core.errors import CommandFailed, StoreError
from counterfoil.core.nested import holds_iterator
from counterfoil.core.values import State
from counterfoil.engine.attempt import current_attempt, enter
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job
from counterfoil.testing.staging import (
    Crasher,
    PlannedCrash,
    PlannedFailure,
    SkippingStore,
    run_blocking,
)

_NAMESPACE = "default"
LONGEST_HELD = 3600.0


class RecordedCall(NamedTuple):
    """One call of a command's own function."""

    command_id: str
    attempt: int
    provider_key: str
    args: tuple[Any, ...]


class LocalWorker:
    """Runs commands on an engine of its own, with the failures and crashes that a test planned."""

    def __init__(self, data_converter: DataConverter) -> None:
        self.calls: list[RecordedCall] = []
        self.failures: dict[str, list[PlannedFailure]] = defaultdict(list)
        self.crashes: dict[str, list[PlannedCrash]] = defaultdict(list)
        self.longest_timeout = 0.0
        self._data_converter = data_converter
        self._converter = StorageCodec(data_converter).converter((_NAMESPACE, None))
        self._commands: dict[str, Callable[..., Any]] = {}
        # For each command id, this holds the workflow that last failed on it.
        self._failed_workflows: dict[str, str] = {}
        self._numbers = itertools.count(1)
        self._store: SkippingStore | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Give the worker an empty store for the length of the block."""
        with tempfile.TemporaryDirectory(prefix="counterfoil-") as folder:
            store = SkippingStore(f"sqlite:///{folder}/effects.db")
            run_blocking(store.open())
            self._store = store
            try:
                yield
            finally:
                self._store = None
                run_blocking(store.close())

    @property
    def store(self) -> SkippingStore:
        if self._store is None:
            raise RuntimeError("This tester is not open. Use it as: with CommandTester() as tester")
        return self._store

    @property
    def control(self) -> Control:
        converter, commands = self._data_converter, self._commands.values()
        return Control(None, store=self.store, commands=commands, data_converter=converter)

    def engine_for(self, cmd: Callable[..., Any]) -> Engine:
        """A new engine on the store. From now on, `control` knows `cmd`."""
        self._commands[definition_of(cmd).name] = as_function(cmd)
        return Engine(self.store, self._data_converter)

    def encode(self, definition: Definition, args: Sequence[Any]) -> CommandInput:
        """Serialize the arguments, once, into the input that a worker would receive."""
        return CommandInput(definition, self._converter, self._converter.to_payloads(args))

    async def run(
        self,
        cmd: Callable[..., Any],
        given: CommandInput,
        timeout: float,
        *,
        new_workflow_each_try: bool = False,
    ) -> Any:
        """Run a command until it succeeds or needs an operator, and return its decoded output.

        With `new_workflow_each_try`, each retry comes from another workflow that uses the same key.
        """
        cmd, definition, given = as_function(cmd), given.definition, _fresh_copy(given)
        command_id = given.identify().command_id
        self._commands[definition.name] = cmd
        self.longest_timeout = max(self.longest_timeout, timeout)
        # A run after a failure continues the workflow that failed, so it is not a duplicate. Any
        # other run comes from a new workflow.
        caller = self._caller(self._failed_workflows.pop(command_id, None))
        async with AsyncExitStack() as stack:
            for lifespan in definition.lifespans:
                await stack.enter_async_context(lifespan())
            try:
                output = await self.until_settled(
                    cmd, given, caller, timeout, new_workflow_each_try
                )
            except CommandFailed:
                self._failed_workflows[command_id] = caller.step
                raise
        try:
            return decode(self._converter, [output], [definition.output_type])[0]
        except DecodeError as error:
            message = f"No workflow can read the output of {command_id}: {error}."
            raise AssertionError(message) from None

    def _caller(self, workflow: str | None) -> Caller:
        activity = str(next(self._numbers))
        workflow = workflow or f"workflow-{activity}"
        return Caller(_NAMESPACE, "test", workflow, workflow, activity, waits=True)

    async def until_settled(
        self,
        cmd: Callable[..., Any],
        given: CommandInput,
        caller: Caller,
        timeout: float,
        new_workflow_each_try: bool,
        command_id: str | None = None,
    ) -> Payload:
        definition, held_for = given.definition, 0.0
        calls = len(self.calls)
        while True:
            crasher = Crasher(self.crashes[definition.name])
            engine = Engine(self.store, self._data_converter, crash_hook=crasher.reached)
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
                job = Job(
                    cmd,
                    given,
                    caller,
                    timeout,
                    command_id,
                    context=(_NAMESPACE, None),
                    invoke=partial(self.call, cmd, given),
                    patience=0.0,
                )
                result = await environment.run(engine.run, job)
            except CommandFailed as failure:
                # A pause, or a probe that never works, would hold the write back for ever.
                held_for = held_for + (failure.retry_in or 0.0) if failure.held_back else 0.0
                is_stuck = failure.held_back in ("pause", "breaker") and held_for > LONGEST_HELD
                if failure.retry_in is None or is_stuck:
                    raise
                wait = failure.retry_in
                if failure.state is State.ACCEPTED:
                    wait = await self._wait_for_provider(
                        failure, definition, len(self.calls) > calls
                    )
            except (asyncio.CancelledError, StoreError):
                if crasher.crashed is None:
                    raise
                wait = max(timeout, crasher.crashed.down_for)
            else:
                return result.payload
            finally:
                await engine.wait_for_tasks(1.0)
                await engine.close()
            self.store.ahead += wait
            given = _fresh_copy(given)
            again = caller._replace(activity_try=caller.activity_try + 1)
            caller = self._caller(None) if new_workflow_each_try else again

    async def _wait_for_provider(
        self, failure: CommandFailed, definition: Definition, just_called: bool
    ) -> float:
        """The seconds until the next poll. With no lookup, the test gets its turn to `observe`."""
        if definition.lookup is None and just_called:
            raise failure
        _, record, now = await self.store.update(failure.command_id, lambda _record, _at: None)
        assert record is not None and failure.retry_in is not None
        poll_at = record.unknown and record.unknown.lookup_at
        return min(failure.retry_in, max(poll_at - now, 0.0)) if poll_at else failure.retry_in

    async def call(self, cmd: Callable[..., Any], given: CommandInput, args: Sequence[Any]) -> Any:
        """Call the command under its claim, note the call, and make a planned failure."""
        definition = given.definition
        planned = self.failures[definition.name]
        failure = planned.pop(0) if planned else None
        if failure and not failure.after_call:
            enter(definition.name)
            raise failure.error
        at = current_attempt()
        # A lazy argument can be read once, so the test gets a copy of its own.
        shown = _fresh_copy(given).args if holds_iterator(args) else args
        self.calls.append(RecordedCall(at.command_id, at.number, at.provider_key, tuple(shown)))
        output = await (cmd(*args) if definition.is_async else asyncio.to_thread(cmd, *args))
        if failure:
            raise failure.error
        return output


def _fresh_copy(given: CommandInput) -> CommandInput:
    """The same payloads, to be decoded afresh, as they are for each try of an activity."""
    return CommandInput(given.definition, given.converter, given.payloads)
