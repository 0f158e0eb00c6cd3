"""What one workflow knows of its tools' calls, and how it asks the store for the rest."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NoReturn

from temporalio import workflow
from temporalio.converter import PayloadConverter
from temporalio.worker import ContinueAsNewInput, WorkflowOutboundInterceptor

from counterfoil.agents.replies import ToolOutcome
from counterfoil.temporal.workflow.details import summary

OUTCOMES_ACTIVITY = "counterfoil.tool_outcomes"
_QUERY = "counterfoil.tools"
_HEADER = "counterfoil-untold"
_READ_TIMEOUT = timedelta(seconds=60)


@dataclass
class Calls:
    """One conversation's calls of one command, through however many tools.

    Attributes:
        turn: Is held by the call that is being sent, so that parallel calls see its outcome.
        sending: The latest call's command id and its task, which may outlast the model's wait.
        untold: The command ids whose final outcome the model has not been told.
        found_made: How often the model has been told that one of those was made after all.
        approved: The digests of the arguments that a person has approved.
    """

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    sending: tuple[str, asyncio.Task[Any]] | None = None
    untold: set[str] = field(default_factory=set)
    found_made: int = 0
    approved: set[str] = field(default_factory=set)


class Conversation:
    """A workflow's `Calls`. It lives in the workflow as the owner of a query handler."""

    def __init__(self) -> None:
        self.calls: dict[str, Calls] = defaultdict(Calls)
        if (carried := workflow.info().headers.get(_HEADER)) is not None:
            for command, ids in PayloadConverter.default.from_payload(carried).items():
                self.calls[command].untold.update(ids)
        workflow.set_query_handler(_QUERY, self._describe)

    @staticmethod
    def current() -> "Conversation":
        found = getattr(workflow.get_query_handler(_QUERY), "__self__", None)
        return found if isinstance(found, Conversation) else Conversation()

    def _describe(self, *args: Any) -> list[str]:
        """The writes of tools whose final outcome the model has not been told."""
        return sorted(id for calls in self.calls.values() for id in calls.untold)


class CarryOver(WorkflowOutboundInterceptor):
    """Tells the next run which writes the model has yet to hear the outcome of."""

    def continue_as_new(self, input: ContinueAsNewInput) -> NoReturn:
        by_command = Conversation.current().calls.items()
        if untold := {
            command: sorted(calls.untold) for command, calls in by_command if calls.untold
        }:
            input.headers = {**input.headers, _HEADER: PayloadConverter.default.to_payload(untold)}
        self.next.continue_as_new(input)


async def finish_tool_calls() -> None:
    """Wait for this workflow's writes that the model was told are in progress.

    Call it before the workflow returns or continues as new. A write that is held back, or that
    waits for a retry, is sent only while its workflow runs. No outcome is raised.
    """
    every = Conversation.current().calls.values()
    await workflow.wait_condition(
        lambda: all(calls.sending is None or calls.sending[1].done() for calls in every)
    )


async def read_outcomes(command: str, ids: set[str]) -> dict[str, ToolOutcome]:
    """How the records `ids` stand, and every unsettled one that this workflow id has asked for.

    The store is asked, because a workflow forgets its calls when it is reset or retried.
    """
    found: dict[str, str] = await workflow.execute_local_activity(
        OUTCOMES_ACTIVITY,
        args=[command, sorted(ids)],
        start_to_close_timeout=_READ_TIMEOUT,
        summary=summary(command, None),
    )
    return {id: ToolOutcome(outcome) for id, outcome in found.items()}
