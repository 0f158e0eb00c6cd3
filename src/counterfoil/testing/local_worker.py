"""Plays the worker and Temporal's retries for `CommandTester` and `assert_replay_safe`."""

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
from counterfoil.core.definition import Definition
from counterfoil.core.errors import CommandFailed, StoreError
from counterfoil.core.nested import holds_iterator
from counterfoil.engine.attempt import current_attempt, enter
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job
from counterfoil.testing.staging import Crash, Crasher, Failure, SkippingStore, now

_NAMESPACE = "default"


class Call(NamedTuple):
    """One time that a command's own code ran."""

    command_id: str
    attempt: int
    provider_key: str
    args: tuple[Any, ...]


class LocalWorker:
    """Runs commands on an engine of its own, with the failures and crashes that a test planned."""

    def __init__(self, data_converter: DataConverter) -> None:
        self.calls: list[Call] = []
        self.failures: dict[str, list[Failure]] = defaultdict(list)
        self.crashes: dict[str, list[Crash]] = defaultdict(list)
        self.longest_timeout = 0.0
        self._data_converter = data_converter
        self._converter = StorageCodec(data_converter).converter((_NAMESPACE, None))
        self._commands: dict[str, Callable[..., Any]] = {}
        self._parked: dict[str, str] = {}  # This is the workflow that last failed on each id.
        self._numbers = itertools.count(1)
        self._store: SkippingStore | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Give the worker an empty store for the length of the block."""
        with tempfile.TemporaryDirectory(prefix="counterfoil-") as folder:
            store = SkippingStore(f"sqlite:///{folder}/effects.db")
            now(store.open())
            self._store = store
            try:
                yield
            finally:
                self._store = None
                now(store.close())

    @property
    def store(self) -> SkippingStore:
        if self._store is None:
            raise RuntimeError("This tester is not open. Use it as: with CommandTester() as tester")
        return self._store

    @property
    def control(self) -> Control:
        converter, commands = self._data_converter, self._commands.values()
        return Control(None, store=self.store, commands=commands, data_converter=converter)

    def encode(self, definition: Definition, args: Sequence[Any]) -> CommandInput:
        """The input as a worker receives it. The caller's arguments are serialized only here."""
        return CommandInput(definition, self._converter, self._converter.to_payloads(args))

    async def run(
        self, cmd: Callable[..., Any], given: CommandInput, timeout: float, *, relay: bool = False
    ) -> Any:
        """With `relay`, each try is another workflow's, as when several share a key."""
        definition, given = given.definition, _unread(given)
        command_id = given.identify().command_id
        self._commands[definition.name] = cmd
        self.longest_timeout = max(self.longest_timeout, timeout)
        # The step that parked is no duplicate of itself, and any other is a new workflow's.
        caller = self._caller(self._parked.pop(command_id, None))
        async with AsyncExitStack() as stack:
            for lifespan in definition.lifespans:
                await stack.enter_async_context(lifespan())
            try:
                output = await self._until_settled(cmd, given, caller, timeout, relay)
            except CommandFailed:
                self._parked[command_id] = caller.step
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

    async def _until_settled(
        self,
        cmd: Callable[..., Any],
        given: CommandInput,
        caller: Caller,
        timeout: float,
        relay: bool,
    ) -> Payload:
        definition = given.definition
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
                    context=(_NAMESPACE, None),
                    invoke=partial(self._call, cmd, given),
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
            self.store.ahead += wait
            given = _unread(given)
            again = caller._replace(activity_try=caller.activity_try + 1)
            caller = self._caller(None) if relay else again

    async def _call(self, cmd: Callable[..., Any], given: CommandInput, args: Sequence[Any]) -> Any:
        definition = given.definition
        planned = self.failures[definition.name]
        failure = planned.pop(0) if planned else None
        if failure and not failure.after_call:
            enter(definition.name)
            raise failure.error
        at = current_attempt()
        # A lazy argument can be read once, so the test gets a copy of its own.
        shown = _unread(given).args if holds_iterator(args) else args
        self.calls.append(Call(at.command_id, at.number, at.provider_key, tuple(shown)))
        output = await (cmd(*args) if definition.is_async else asyncio.to_thread(cmd, *args))
        if failure:
            raise failure.error
        return output


def _unread(given: CommandInput) -> CommandInput:
    """The same payloads, to be decoded afresh, as they are for each try of an activity."""
    return CommandInput(given.definition, given.converter, given.payloads)
