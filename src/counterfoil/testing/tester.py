"""Runs commands through the real engine and a real store, with no Temporal server."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import timedelta
from typing import Any, Self

import sqlalchemy as sa
from temporalio.converter import DataConverter

from counterfoil.control.deciding import UNSET
from counterfoil.control.observing import Observation
from counterfoil.control.views import RecordDetails
from counterfoil.core.definition import as_function, definition_of
from counterfoil.core.values import State, seconds
from counterfoil.engine.observer import Point
from counterfoil.testing import undoing
from counterfoil.testing.lists import ListRun
from counterfoil.testing.local_worker import LocalWorker, RecordedCall
from counterfoil.testing.staging import PlannedCrash, PlannedFailure, in_a_loop, run_blocking


class CommandTester:
    """Runs commands as a worker would, with no Temporal server.

    Use it in a `with` block, or as the pytest fixture `command_tester`.

    Args:
        data_converter: The converter that your workers use. Inputs and outputs pass through it.

    Attributes:
        calls: Each call of a command's function so far, with its `command_id`, `attempt`,
            `provider_key` and `args`.
    """

    def __init__(self, data_converter: DataConverter = DataConverter.default) -> None:
        self._worker = LocalWorker(data_converter)
        self.calls: list[RecordedCall] = self._worker.calls
        # All of a sync test's runs share one loop, since a client may be tied to its first.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._stack.enter_context(self._worker.opened())
        self._stack.callback(self._runner.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def database(self) -> sa.Engine:
        """The tester's SQLite file, in which to create the tables of transactional commands."""
        return self._worker.store.database.engine

    def run(
        self, cmd: Callable[..., Any], *args: Any, timeout: timedelta = timedelta(seconds=60)
    ) -> Any:
        """Run a command, and return its output or raise the error that a workflow would see.

        Automatic retries, resends and lookups all run, with their waits skipped. In an async test,
        await the result.

        Args:
            cmd: The command.
            args: Its arguments, which pass through the data converter.
            timeout: How long one attempt may take.

        Raises:
            CommandFailed: The command failed, or its outcome is unknown.
            DuplicateCommand: The write was already made, and the command rejects duplicates.
            CommandConflict: The command id is on record with a different input.
        """
        given = self._worker.encode(definition_of(cmd), args)
        work = self._worker.run(cmd, given, seconds("timeout", timeout))
        return work if in_a_loop() else self._runner.run(work)

    def undo(self, cmd: Callable[..., Any], *args: Any) -> Any:
        """Undo a write as `counterfoil.undo` would, and return the `State` of its record.

        That is `UNDONE`, unless nobody knows whether the write was made. Then `resolve` it, and
        call this again. `fail_next` and `crash_next` take the undo like any command. In an async
        test, await the result.

        Args:
            cmd: The command that makes the write.
            args: Its arguments.

        Raises:
            CommandFailed: The undo failed, or its outcome is unknown.
            InvalidCommand: The command has no undo.
        """
        work = undoing.undo(self._worker, cmd, self._worker.encode(definition_of(cmd), args))
        return work if in_a_loop() else self._runner.run(work)

    def run_many(
        self,
        cmd: Callable[..., Any],
        items: Iterable[Any],
        *,
        timeout: timedelta = timedelta(seconds=60),
        return_exceptions: bool = False,
    ) -> Any:
        """Run a command for each item as `execute_many` does, and so through its batch function.

        `fail_next` and `crash_next` then apply to a whole batch. An async test awaits the result.

        Args:
            cmd: The command.
            items: Each is its argument, or a tuple of them if it has several.
            timeout: How long one call may take.
            return_exceptions: Return each error in its item's place, and raise none.

        Raises:
            CounterfoilError: The first item's error, as from `run`, once every item has ended.
        """
        run = ListRun(self._worker, as_function(cmd), seconds("timeout", timeout))
        work = run.run(list(items), return_exceptions)
        return work if in_a_loop() else self._runner.run(work)

    def fail_next(
        self, cmd: Callable[..., Any], error: Exception, *, after_call: bool = False
    ) -> None:
        """Make the next call of a command raise `error`.

        Args:
            cmd: The command whose next call fails.
            error: The exception to raise.
            after_call: Whether the command's function runs first, as when only the reply is lost.

        Raises:
            TypeError: `error` is not an exception.
        """
        if not isinstance(error, Exception):
            raise TypeError("fail_next takes an exception, such as TimeoutError()")
        self._worker.failures[definition_of(cmd).name].append(PlannedFailure(error, after_call))

    def crash_next(
        self, cmd: Callable[..., Any], point: Point | str, *, down_for: timedelta = timedelta(0)
    ) -> None:
        """Crash the worker during the next run of a command. Another worker then takes over.

        Args:
            cmd: The command whose next run is stopped.
            point: `before_claim`, `after_claim`, `after_call` or `after_save`.
            down_for: How long no worker runs. The pause is never shorter than the run's timeout.

        Raises:
            ValueError: There is no such point.
        """
        crash = PlannedCrash(Point(point), seconds("down_for", down_for, zero=True))
        self._worker.crashes[definition_of(cmd).name].append(crash)

    def record(self, command_id: str) -> RecordDetails:
        """Return a record with its attempts and decisions.

        Args:
            command_id: The record's id, such as `charge-card:A-1001`.

        Raises:
            AssertionError: There is no such record.
        """
        found = run_blocking(self._worker.control.get(command_id))
        if found is None:
            known = ", ".join(
                record.id for record in run_blocking(self._worker.control.list(limit=10))
            )
            raise AssertionError(
                f"There is no record {command_id}. The store has: {known or 'none'}"
            )
        return found

    def state(self, command_id: str) -> State:
        """Return the state of a record.

        Args:
            command_id: The record's id, such as `charge-card:A-1001`.

        Raises:
            AssertionError: There is no such record.
        """
        return self.record(command_id).state

    def retry(self, command_id: str) -> None:
        """Allow a `FAILED_RETRYABLE` record one more attempt, which the next `run` makes.

        Args:
            command_id: The record's id, such as `charge-card:A-1001`.

        Raises:
            CounterfoilError: The record is missing, or its state does not allow a retry.
        """
        run_blocking(self._worker.control.retry(command_id))

    def observe(self, outcome: str, **evidence: Any) -> Observation:
        """Pass on the provider's word, as its webhook would. The next `run` gets the outcome.

        Args:
            outcome: `happened` or `failed`.
            evidence: The other arguments of `Control.observe`, such as `reference` and `output`.

        Raises:
            ValueError: An argument has a bad value, or no write is named.
        """
        return run_blocking(self._worker.control.observe(outcome, **evidence))

    def resolve(self, command_id: str, outcome: str, *, output: Any = UNSET) -> None:
        """Settle a record as an operator would.

        Args:
            command_id: The record's id, such as `charge-card:A-1001`.
            outcome: `happened`, `not_happened` or `abandon`.
            output: With `happened`, the output of the write.

        Raises:
            CounterfoilError: The record is missing, or its state does not allow this outcome.
            ValueError: `outcome` is none of the three.
        """
        if outcome == "not_happened":
            # This decision is refused until the call's deadline has passed.
            self._worker.store.ahead += self._worker.longest_timeout
        run_blocking(self._worker.control.resolve(command_id, outcome, output=output))
