"""The signal and the query through which answers reach one workflow's awaits."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from counterfoil.awaits.envelope import beyond_limits, read_envelope
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal import wire
from counterfoil.temporal.workflow.details import summary

_MAX_AWAITS = 10_000
_MAX_EACH = 5


class Inbox:
    """What all the awaits of one workflow run share."""

    def __init__(self) -> None:
        # By await id: payloads and their senders, until `wait_for` reads them.
        self.signals: dict[str, list[tuple[Any, str]]] = {}
        # By `wait_for`: its await's id, and the signals that it is writing to the store.
        self.writing: dict[object, tuple[str, list[Any]]] = {}
        # By await id, one for each `wait_for` in progress: says what is wrong with a payload.
        self.checks: dict[str, list[Callable[[Any], str | None]]] = {}
        # The bytes of large answers that are being read from the store.
        self.fetching = 0
        # How often an await has been read only because time had passed.
        self.periodic_looks = 0
        workflow.set_signal_handler(wire.COMPLETE_SIGNAL, self._complete)
        workflow.set_query_handler(wire.CHECK_QUERY, self._check)

    @staticmethod
    def current() -> "Inbox":
        inbox = getattr(workflow.get_query_handler(wire.CHECK_QUERY), "__self__", None)
        assert isinstance(inbox, Inbox)
        return inbox

    async def carry_over_answers(self) -> None:
        """Write the signals that are still held to the store, for the next run to find."""
        # It must end within this workflow task: the next run would miss a signal handled later.
        limit = max(workflow.info().task_timeout / 2, timedelta(seconds=1))
        while self.writing or self.signals:
            if self.writing:
                id, signals = self.writing.pop(next(iter(self.writing)))
            else:
                signals = self.signals.pop(id := next(iter(self.signals)))
            try:
                await workflow.execute_local_activity(
                    wire.AWAIT_ACTIVITY,
                    {"id": id, "keep": signals},
                    start_to_close_timeout=limit,
                    retry_policy=RetryPolicy(maximum_attempts=1),
                    summary=summary(id, None),
                )
            except FailureError as error:
                if (refusal := InvalidCommand.of(error)) is None:
                    # This fails the workflow task, which Temporal tries again.
                    raise RuntimeError(
                        f"Continue-as-new waits until the store has the answer to {id}."
                    ) from error
                workflow.logger.warning("The answer to %s was dropped: %s", id, refusal.message)

    def _complete(self, *args: Any) -> None:
        try:
            self._keep(args[0] if len(args) == 1 else None)
        except ValueError as error:
            workflow.logger.warning("A %s signal was ignored: %s", wire.COMPLETE_SIGNAL, error)

    def _keep(self, given: object) -> None:
        envelope = read_envelope(given)
        if envelope.id is None:
            raise ValueError("it must have a step and a key, or an id")
        if why := beyond_limits(envelope.payload):
            raise ValueError(why)
        if len(self.signals) >= _MAX_AWAITS and envelope.id not in self.checks:
            raise ValueError(f"{_MAX_AWAITS} awaits that have not opened have answers already")
        kept = self.signals.setdefault(envelope.id, [])
        # Past the limit the latest replaces the one before it, since it may be the correction.
        kept[_MAX_EACH - 1 :] = [(envelope.payload, envelope.by or "a signal")]

    def _check(self, *args: Any) -> str | None:
        """What is wrong with a payload for an await, given the await's id and the payload."""
        checks = self.checks.get(args[0]) if len(args) == 2 and isinstance(args[0], str) else None
        return checks[-1](args[1]) if checks else None
