"""One workflow's open steps, and the signals and query that reach them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from temporalio import workflow
from temporalio.common import RawValue, SearchAttributeKey

from counterfoil.common.text import trimmed
from counterfoil.core.decisions import Resolution
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal import wire
from counterfoil.temporal.messages import DecisionSignal, StepHeader
from counterfoil.temporal.workflow.budget import Budget
from counterfoil.temporal.workflow.held import HeldSteps

MAX_LISTED = 1000
_STATES = SearchAttributeKey.for_keyword_list(wire.STATE_ATTRIBUTE)
_COMMANDS = SearchAttributeKey.for_keyword_list(wire.COMMAND_ATTRIBUTE)


class OpenStep(Protocol):
    """An `execute`, `execute_many` or `wait_for` that has not ended."""

    def describe(self, ids: set[str] | None = None) -> Iterator[dict[str, Any]]:
        """Entries with at least `id`, `command`, `state`, `attempt`, `reason` and `next`.

        Given `ids`, it may leave out the entries of other ids.
        """

    def wake(self, ids: list[str]) -> None:
        """The records `ids` may have changed."""

    def decide(self, signal: DecisionSignal) -> None:
        """An operator has sent a decision, which may be about another step."""

    def indexed(self) -> set[tuple[str, str]]:
        """The states and command names to show in search attributes."""


@dataclass
class ActivityStart:
    """What the outbound interceptor adds to a step's activity, and the arguments that it sent."""

    header: StepHeader
    sent: Sequence[RawValue] | None = None


class OpenSteps:
    """One workflow's open steps. `starting` is set just while one of them starts an activity."""

    def __init__(self) -> None:
        self.open: list[OpenStep] = []
        self.starting: ActivityStart | None = None
        self.budget = Budget()
        self.held = HeldSteps()
        self._asked: Counter[str] = Counter()
        self._shown: set[tuple[str, str]] | None = None
        workflow.set_signal_handler(wire.RETRY_SIGNAL, self._retry)
        workflow.set_signal_handler(wire.RESOLVE_SIGNAL, self._resolve)
        workflow.set_signal_handler(wire.WAKE_SIGNAL, self._wake)
        workflow.set_query_handler(wire.STEPS_QUERY, self.describe)

    @staticmethod
    def current() -> "OpenSteps":
        steps = getattr(workflow.get_query_handler(wire.STEPS_QUERY), "__self__", None)
        if not isinstance(steps, OpenSteps):
            raise InvalidCommand(
                "This workflow's worker does not have the plugin, so nothing was sent. Pass "
                "plugins=[CounterfoilPlugin(store)] to Client.connect, or to the Replayer."
            )
        return steps

    def name_step(self, subject: str) -> str:
        """An identity for the next step about `subject` that a reset does not change."""
        self._asked[subject] += 1
        return f"{workflow.info().original_execution_run_id}/{self._asked[subject]}"

    @contextmanager
    def start_with(self, start: ActivityStart) -> Iterator[None]:
        """Applies `start` to the one activity that is started inside this block."""
        self.starting = start
        try:
            yield
        finally:
            self.starting = None

    @contextmanager
    def opened(self, step: OpenStep) -> Iterator[None]:
        self.open.append(step)
        collected = False
        try:
            yield
        except GeneratorExit:
            # The coroutine is being collected, perhaps inside another workflow's task.
            collected = True
            raise
        finally:
            self.open.remove(step)
            if not collected:
                self.reindex()

    def reindex(self) -> None:
        """Bring the search attributes up to date with what is parked."""
        now = {pair for step in self.open for pair in step.indexed()}
        if self._shown is None:
            # Continue-as-new carries the last run's attributes over.
            inherited = workflow.info().typed_search_attributes.get(_STATES) or ()
            self._shown = {(state, "") for state in inherited}
        if now != self._shown:
            self._shown = now
            workflow.upsert_search_attributes(
                [
                    key.value_set(sorted({pair[i] for pair in now})) if now else key.value_unset()
                    for i, key in enumerate((_STATES, _COMMANDS))
                ]
            )

    def entries(self, ids: set[str] | None = None) -> Iterator[dict[str, Any]]:
        return (entry for step in self.open for entry in step.describe(ids))

    # The handlers take `*args`, or a missing or extra payload would fail the workflow task.

    def describe(self, *args: Any) -> list[dict[str, Any]]:
        """The open steps, or those that may be about the given ids."""
        ids = set(_ids(args)) if args else None
        found = (e for e in self.entries(ids) if ids is None or e["id"] is None or e["id"] in ids)
        return list(islice(found, MAX_LISTED))

    def _wake(self, *args: Any) -> None:
        ids = _ids(args)
        for step in self.open:
            step.wake(ids)

    def _retry(self, *args: Any) -> None:
        self._decide(wire.RETRY_SIGNAL, args)

    def _resolve(self, *args: Any) -> None:
        self._decide(wire.RESOLVE_SIGNAL, args)

    def _decide(self, signal: str, args: tuple[Any, ...]) -> None:
        try:
            decision = _read_decision(signal, args)
        except ValueError as error:
            workflow.logger.warning("A %s signal was ignored: %s", signal, error)
            return
        for step in self.open:
            step.decide(decision)


def _ids(args: tuple[Any, ...]) -> list[str]:
    flat = (one for arg in args for one in (arg if isinstance(arg, list) else [arg]))
    return [one for one in flat if isinstance(one, str)]


def _read_decision(signal: str, args: tuple[Any, ...]) -> DecisionSignal:
    given = args[0] if args and args[0] not in (None, "") else {}
    if isinstance(given, str):
        given = {"command_id": given}
    if len(args) > 1 or not isinstance(given, dict):
        raise ValueError("it takes one JSON object")
    resolves = signal == wire.RESOLVE_SIGNAL
    known = DecisionSignal._fields if resolves else ("command_id", "attempt", "by", "reason")
    # A misspelt command_id must not turn into a retry of everything.
    if not given.keys() <= set(known):
        raise ValueError(f"its fields are {', '.join(known)}")
    command_id, attempt, outcome = given.get("command_id"), given.get("attempt"), None
    if not isinstance(command_id, str) and (resolves or "command_id" in given or attempt):
        raise ValueError("command_id must be text")
    if attempt is not None and type(attempt) is not int:
        raise ValueError("attempt must be a whole number")
    if resolves:
        outcome = str(given.get("outcome")).lower().replace("-", "_")
        if outcome not in tuple(Resolution):
            raise ValueError(f"outcome must be one of {', '.join(Resolution)}")
    by, reason = str(given.get("by") or "a signal"), str(given.get("reason") or "")
    return DecisionSignal(
        command_id, attempt, outcome, given.get("output"), trimmed(by, 200), trimmed(reason)
    )
