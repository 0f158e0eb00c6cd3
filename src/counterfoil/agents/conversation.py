"""What one workflow knows of its tools' calls, and how it asks the store for the rest."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import workflow

from counterfoil.agents.replies import ToolOutcome
from counterfoil.temporal.workflow.details import summary

OUTCOMES_ACTIVITY = "counterfoil.tool_outcomes"
_QUERY = "counterfoil.tools"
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
        self._calls: dict[str, Calls] = defaultdict(Calls)
        workflow.set_query_handler(_QUERY, self._describe)

    @staticmethod
    def calls_of(command: str) -> Calls:
        found = getattr(workflow.get_query_handler(_QUERY), "__self__", None)
        return (found if isinstance(found, Conversation) else Conversation())._calls[command]

    def _describe(self, *args: Any) -> list[str]:
        """The writes of tools whose final outcome the model has not been told."""
        return sorted(id for calls in self._calls.values() for id in calls.untold)


async def read_outcomes(command: str, ids: set[str]) -> dict[str, ToolOutcome]:
    """How the records `ids` stand, and every unsettled one that this workflow id has asked for.

    The store is asked, because a workflow forgets its calls when it is reset or continues as new.
    """
    found: dict[str, str] = await workflow.execute_local_activity(
        OUTCOMES_ACTIVITY,
        args=[command, sorted(ids)],
        start_to_close_timeout=_READ_TIMEOUT,
        summary=summary(command, None),
    )
    return {id: ToolOutcome(outcome) for id, outcome in found.items()}
