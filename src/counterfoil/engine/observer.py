"""The one hook for all instrumentation."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from counterfoil.common.loops import FailureLog
from counterfoil.core.record import Record


class Point(StrEnum):
    """The places in a command's run at which a crash leaves something different behind."""

    BEFORE_CLAIM = "before_claim"
    AFTER_CLAIM = "after_claim"
    AFTER_CALL = "after_call"
    AFTER_SAVE = "after_save"


class Repeat(StrEnum):
    """What a caller got when it asked for a write that another had made or was making."""

    RETURNED = "returned"
    REJECTED = "rejected"
    IN_PROGRESS = "in_progress"


@dataclass
class LargeSet:
    """Many items of a long list that were claimed together. Their spans keep `shared` here."""

    ids: Collection[str]
    shared: Any = None


LARGE_SET: ContextVar[LargeSet | None] = ContextVar("counterfoil_large_set", default=None)


class Observer:
    """Is told of each call and each change of state. Override the methods that you need.

    The methods run on the worker's event loop, so they must not block. An exception from one is
    logged, and changes no outcome.
    """

    def reached(self, point: Point, command_id: str) -> None:
        """A run of a command got to `point`."""

    def attempting(self, claimed: Record) -> AbstractContextManager[str | None]:
        """A context that surrounds one call and the saving of its outcome.

        Args:
            claimed: The record as it was claimed for this call.

        Returns:
            A context manager. Text that it yields is kept as the `trace` of a success.
        """
        return nullcontext()

    def called(self, claimed: Record, seconds: float) -> None:
        """The command's function returned or raised.

        Args:
            claimed: The record as it was claimed for this call.
            seconds: How long the function ran.
        """

    def saved(self, record: Record) -> None:
        """The outcome of a call is durable. This runs inside `attempting`.

        Args:
            record: The record with that outcome.
        """

    def moved(self, before: Record | None, after: Record) -> None:
        """A record's state or attempt changed.

        Args:
            before: The record as it was, or None if it is new.
            after: The record as it is now.
        """

    def repeated(self, how: Repeat, record: Record) -> None:
        """A caller asked for a write that was already made, or was being made.

        Args:
            how: What that caller got.
            record: The write's record.
        """

    def flagged(self, record: Record) -> None:
        """A record was flagged for a person to look at.

        Args:
            record: The record. Its `flag` says why.
        """

    def held_back(self, command: str, cause: str) -> None:
        """A caller was told to come back later, and nothing was sent. One write may be told often.

        Args:
            command: The name of its command.
            cause: As `CommandFailed.held_back`.
        """

    def breaker_changed(self, name: str, is_open: bool) -> None:
        """A call of this process has opened or closed a breaker.

        Args:
            name: The limit that the breaker covers, or else its command.
            is_open: Whether it now holds writes back.
        """

    def published(self, command: str, lateness: float) -> None:
        """A delayed message was published.

        Args:
            command: The name of its destination command.
            lateness: The seconds from its delivery time until it was published.
        """


class CompositeObserver(Observer):
    """Tells several observers in order, and keeps an error in one from affecting a command."""

    def __init__(self, *observers: Observer) -> None:
        self._observers: list[Observer] = []
        for one in observers:
            self._observers += one._observers if type(one) is CompositeObserver else [one]
        self._failures = FailureLog("An observer's hook", "failed, and its error was ignored")

    def _tell(self, hook: str, *args: Any) -> None:
        for observer in self._observers:
            try:
                getattr(observer, hook)(*args)
            except Exception as error:
                self._failures.failed(error)

    def attempting(self, claimed: Record) -> AbstractContextManager[str | None]:
        return _Attempting(self._observers, claimed, self._failures)

    def reached(self, point: Point, command_id: str) -> None:
        self._tell("reached", point, command_id)

    def called(self, claimed: Record, seconds: float) -> None:
        self._tell("called", claimed, seconds)

    def saved(self, record: Record) -> None:
        self._tell("saved", record)

    def moved(self, before: Record | None, after: Record) -> None:
        self._tell("moved", before, after)

    def repeated(self, how: Repeat, record: Record) -> None:
        self._tell("repeated", how, record)

    def flagged(self, record: Record) -> None:
        self._tell("flagged", record)

    def held_back(self, command: str, cause: str) -> None:
        self._tell("held_back", command, cause)

    def breaker_changed(self, name: str, is_open: bool) -> None:
        self._tell("breaker_changed", name, is_open)

    def published(self, command: str, lateness: float) -> None:
        self._tell("published", command, lateness)


class _Attempting(AbstractContextManager[str | None]):
    """Each observer's context. `ExitStack` would let one swallow or replace the call's error."""

    def __init__(
        self, observers: Sequence[Observer], claimed: Record, failures: FailureLog
    ) -> None:
        self._observers, self._claimed, self._failures = observers, claimed, failures
        self._entered: list[AbstractContextManager[str | None]] = []

    def __enter__(self) -> str | None:
        trace = None
        for observer in self._observers:
            try:
                context = observer.attempting(self._claimed)
                trace = context.__enter__() or trace
                self._entered.append(context)
            except Exception as error:
                self._failures.failed(error)
        return trace

    def __exit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, _: object
    ) -> None:
        for context in reversed(self._entered):
            try:
                context.__exit__(kind, raised, None)
            except Exception as error:
                self._failures.failed(error)
