"""Runs commands through the real engine and a real store, with no Temporal server."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from typing import Any, Self

from temporalio.converter import DataConverter

from counterfoil.control.deciding import UNSET
from counterfoil.control.views import RecordDetails
from counterfoil.core.definition import definition_of
from counterfoil.core.values import State, seconds
from counterfoil.engine.observer import Point
from counterfoil.testing.local_worker import Call, LocalWorker
from counterfoil.testing.staging import Crash, Failure, in_a_loop, now


class CommandTester:
    """Runs commands as a worker would, with no Temporal server.

    Use it in a `with` block, or as the pytest fixture `command_tester`.

    Args:
        data_converter: That of your workers. Inputs and outputs pass through it.
    """

    def __init__(self, data_converter: DataConverter = DataConverter.default) -> None:
        self._worker = LocalWorker(data_converter)
        self.calls: list[Call] = self._worker.calls
        # All of a sync test's runs share one loop, since a client may be tied to its first.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._stack.enter_context(self._worker.opened())
        self._stack.callback(self._runner.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(
        self, cmd: Callable[..., Any], *args: Any, timeout: timedelta = timedelta(seconds=60)
    ) -> Any:
        """Return the output, or raise what a workflow would see. In an async test, await it.

        Retries, resends and lookups that come by themselves all run, with their waits skipped.

        Args:
            cmd: The command.
            args: Its arguments, which pass through the data converter.
            timeout: How long one attempt may take.

        Raises:
            CommandFailed: The command failed, or its outcome is unknown.
        """
        given = self._worker.encode(definition_of(cmd), args)
        work = self._worker.run(cmd, given, seconds("timeout", timeout))
        return work if in_a_loop() else self._runner.run(work)

    def fail_next(
        self, cmd: Callable[..., Any], error: Exception, *, after_call: bool = False
    ) -> None:
        """Raise `error` in place of the next call, or after it, as when a reply is lost.

        Args:
            cmd: The command whose next call fails.
            error: The exception to raise.
            after_call: Whether the command's own code runs first.

        Raises:
            TypeError: `error` is not an exception.
        """
        if not isinstance(error, Exception):
            raise TypeError("fail_next takes an exception, such as TimeoutError()")
        self._worker.failures[definition_of(cmd).name].append(Failure(error, after_call))

    def crash_next(
        self, cmd: Callable[..., Any], point: Point | str, *, down_for: timedelta = timedelta(0)
    ) -> None:
        """Stop the worker at `point`. Another takes over after the timeout, or after `down_for`.

        Args:
            cmd: The command whose next run is stopped.
            point: Where in the run the worker stops.
            down_for: How long no worker runs.

        Raises:
            ValueError: There is no such point.
        """
        crash = Crash(Point(point), seconds("down_for", down_for, zero=True))
        self._worker.crashes[definition_of(cmd).name].append(crash)

    def record(self, command_id: str) -> RecordDetails:
        """The record with its attempts and decisions. Raises `AssertionError` if it is absent."""
        found = now(self._worker.control.get(command_id))
        if found is None:
            known = ", ".join(record.id for record in now(self._worker.control.list(limit=10)))
            raise AssertionError(
                f"There is no record {command_id}. The store has: {known or 'none'}"
            )
        return found

    def state(self, command_id: str) -> State:
        """The state of the record. Raises `AssertionError` if it is absent."""
        return self.record(command_id).state

    def retry(self, command_id: str) -> None:
        """Retry as an operator would. The next `run` makes the attempt."""
        now(self._worker.control.retry(command_id))

    def resolve(self, command_id: str, outcome: str, *, output: Any = UNSET) -> None:
        """Settle as an operator would: `happened` (with `output`), `not_happened` or `abandon`."""
        if outcome == "not_happened":
            # This decision is refused until the call's deadline has passed.
            self._worker.store.ahead += self._worker.longest_timeout
        now(self._worker.control.resolve(command_id, outcome, output=output))
