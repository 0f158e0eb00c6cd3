"""One workflow's open steps, and the signals and query that reach them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from counterfoil.awaits.inbox import Inbox
from counterfoil.common.text import trimmed
from counterfoil.core.decisions import Resolution
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal import wire

MAX_LISTED = 1000
_STATES = SearchAttributeKey.for_keyword_list(wire.STATE_ATTRIBUTE)
_COMMANDS = SearchAttributeKey.for_keyword_list(wire.COMMAND_ATTRIBUTE)


class DecisionSignal(NamedTuple):
    """A signal's request. With no `outcome` it is a retry; with no id, of all that is parked."""

    command_id: str | None
    attempt: int | None
    outcome: str | None
    output: Any
    by: str
    reason: str


class OpenStep(Protocol):
    def describe(self) -> Iterator[dict[str, Any]]:
        """Entries with at least `id`, `command`, `state`, `attempt`, `reason` and `next`."""

    def wake(self, ids: list[str]) -> None: ...

    def order(self, order: DecisionSignal) -> None: ...

    def indexed(self) -> set[tuple[str, str]]:
        """The states and command names to show in search attributes."""


class OpenSteps:
    def __init__(self) -> None:
        self.open: list[OpenStep] = []
        # Set just before an activity starts, for the outbound interceptor to attach.
        self.header: dict[str, Any] | None = None
        self.inbox = Inbox()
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
    def opened(self, step: OpenStep) -> Iterator[None]:
        self.open.append(step)
        collected = False
        try:
            yield
        except GeneratorExit:
            # Its worker has stopped. This may run anywhere, even inside another workflow's task.
            collected = True
            raise
        finally:
            self.open.remove(step)
            if not collected:
                self.reindex()

    def reindex(self) -> None:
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

    def entries(self) -> Iterator[dict[str, Any]]:
        return (entry for step in self.open for entry in step.describe())

    # Handlers take `*args`: otherwise a missing or extra payload fails the workflow task.

    def describe(self, *args: Any) -> list[dict[str, Any]]:
        """The open steps, or those that may be about the given ids."""
        wanted = {None, *_ids(args)}
        found = (entry for entry in self.entries() if not args or entry["id"] in wanted)
        return [entry for _, entry in zip(range(MAX_LISTED), found, strict=False)]

    def _wake(self, *args: Any) -> None:
        ids = _ids(args)
        for step in self.open:
            step.wake(ids)

    def _retry(self, *args: Any) -> None:
        self._order(wire.RETRY_SIGNAL, args)

    def _resolve(self, *args: Any) -> None:
        self._order(wire.RESOLVE_SIGNAL, args)

    def _order(self, signal: str, args: tuple[Any, ...]) -> None:
        try:
            order = _read_order(signal, args)
        except ValueError as error:
            workflow.logger.warning("A %s signal was ignored: %s", signal, error)
            return
        for step in self.open:
            step.order(order)


def _ids(args: tuple[Any, ...]) -> list[str]:
    flat = (one for arg in args for one in (arg if isinstance(arg, list) else [arg]))
    return [one for one in flat if isinstance(one, str)]


def _read_order(signal: str, args: tuple[Any, ...]) -> DecisionSignal:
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
