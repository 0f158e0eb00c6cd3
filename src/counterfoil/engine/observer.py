"""The one hook for all instrumentation. Each method does nothing unless it is overridden."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import StrEnum

from counterfoil.core.record import Record


class Point(StrEnum):
    """The places at which a crash leaves something different behind."""

    BEFORE_CLAIM = "before_claim"
    AFTER_CLAIM = "after_claim"
    AFTER_CALL = "after_call"
    AFTER_SAVE = "after_save"


class Repeat(StrEnum):
    RETURNED = "returned"
    REJECTED = "rejected"
    IN_PROGRESS = "in_progress"


class Observer:
    def reached(self, point: Point, command_id: str) -> None:
        """A run of a command got to `point`."""

    def attempting(self, claimed: Record) -> AbstractContextManager[str | None]:
        """Surrounds a call and its save. What it yields is kept as the success's `trace`."""
        return nullcontext()

    def called(self, claimed: Record, seconds: float) -> None:
        """The command's function returned or raised."""

    def saved(self, record: Record) -> None:
        """Inside `attempting`: the outcome is durable, and this is the record."""

    def moved(self, before: Record | None, after: Record) -> None:
        """A record's state or attempt changed."""

    def repeated(self, how: Repeat, record: Record) -> None:
        """A caller met a write that was already made, or being made."""

    def flagged(self, record: Record) -> None:
        """A worker that was given up on brought news that a person should see."""

    def published(self, command: str, lateness: float) -> None:
        """A delayed message was published, `lateness` seconds after its delivery time."""


class CompositeObserver(Observer):
    """Tells two observers. Where both give a trace, the second's is kept."""

    def __init__(self, first: Observer, second: Observer) -> None:
        self._first = first
        self._second = second

    @contextmanager
    def attempting(self, claimed: Record) -> Iterator[str | None]:
        with self._first.attempting(claimed) as outer, self._second.attempting(claimed) as inner:
            yield inner or outer

    def reached(self, point: Point, command_id: str) -> None:
        self._first.reached(point, command_id)
        self._second.reached(point, command_id)

    def called(self, claimed: Record, seconds: float) -> None:
        self._first.called(claimed, seconds)
        self._second.called(claimed, seconds)

    def saved(self, record: Record) -> None:
        self._first.saved(record)
        self._second.saved(record)

    def moved(self, before: Record | None, after: Record) -> None:
        self._first.moved(before, after)
        self._second.moved(before, after)

    def repeated(self, how: Repeat, record: Record) -> None:
        self._first.repeated(how, record)
        self._second.repeated(how, record)

    def flagged(self, record: Record) -> None:
        self._first.flagged(record)
        self._second.flagged(record)

    def published(self, command: str, lateness: float) -> None:
        self._first.published(command, lateness)
        self._second.published(command, lateness)
