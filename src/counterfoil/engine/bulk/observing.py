"""Tells an observer of a first try that a set makes, just as `Engine.run` would."""

from contextvars import Context
from types import TracebackType

from counterfoil.core.record import Applied, Moment, Record
from counterfoil.engine.engine import Engine
from counterfoil.engine.observer import Point
from counterfoil.store.row_forms import FirstClaim


class Observation:
    """Holds the observer's `attempting` open in `context`, from an item's claim until its save.

    It is also a context manager, with which `Engine.finish` can take that over.
    """

    def __init__(
        self, engine: Engine, claim: FirstClaim, claimed: Record, context: Context
    ) -> None:
        self.context = context
        self._engine, self._claim, self._claimed = engine, claim, claimed
        context.run(self._begin)

    def _begin(self) -> None:
        engine, claimed = self._engine, self._claimed
        engine.announce(Applied(None, claimed, claimed.created_at))
        engine.reached(Point.AFTER_CLAIM, claimed.id)
        self._attempting = engine.observer.attempting(claimed)
        self.trace = self._attempting.__enter__()

    def saved(self, at: Moment) -> None:
        self.context.run(self._saved, at)

    def _saved(self, at: Moment) -> None:
        engine, claimed = self._engine, self._claimed
        record = self._claim.saved_record(at.now)
        engine.announce(Applied(claimed, record, at.now))
        engine.observer.saved(record)
        engine.reached(Point.AFTER_SAVE, claimed.id)
        self._attempting.__exit__(None, None, None)

    def __enter__(self) -> str | None:
        return self.trace

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.context.run(self._attempting.__exit__, kind, error, None)
