"""A person's approval of one call, which holds only for that call's exact arguments."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow

from counterfoil.agents.replies import as_json
from counterfoil.awaits.rules import Interaction
from counterfoil.awaits.wait import wait_for
from counterfoil.core.definition import Definition
from counterfoil.core.fingerprint import canonical, fingerprint
from counterfoil.core.values import seconds

STEP = "tool-approval"
_ANSWER = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}},
    "required": ["approved"],
}


@dataclass(frozen=True)
class Approval:
    """Has a tool wait until a person answers `{"approved": true}` or `{"approved": false}`.

    Args:
        timeout: How long to wait. No answer counts as a no.
        when: Is given the command's arguments, and says whether they need approval. By default,
            all do.
        assignee: Who should answer. It is a label to list open awaits by.
        request: Tells that person, as for `wait_for`.

    Raises:
        TypeError: `timeout` is not a `timedelta`.
        ValueError: `timeout` is not more than zero.
    """

    timeout: timedelta
    when: Callable[..., bool] | None = None
    assignee: str | None = None
    request: Callable[[Interaction], Awaitable[Any]] | None = None

    def __post_init__(self) -> None:
        seconds("The timeout of an Approval", self.timeout)


def digest(definition: Definition, args: Sequence[Any]) -> str:
    """Names these exact arguments in this conversation, whatever `fingerprint=` leaves out."""
    # The workflow id and the namespace would not do, since a `Replayer` may be given others.
    whole = [workflow.info().first_execution_run_id, definition.name, args]
    return fingerprint(canonical(whole, _revealed)).partition(":")[2]


async def ask(approval: Approval, definition: Definition, args: Sequence[Any]) -> bool:
    """Whether a person has approved. It raises what `wait_for` raises."""
    # A connector's one parameter has a private name, which would mean nothing to the person.
    names = [parameter.name for parameter in definition.parameters]
    shown = args[0] if names[:1] and names[0][0] == "_" else dict(zip(names, args, strict=True))
    answer = await wait_for(
        STEP,
        _ANSWER,
        key=(definition.name, digest(definition, args)),
        timeout=approval.timeout,
        payload={"command": definition.name, "arguments": json.loads(as_json(shown))},
        assignee=approval.assignee,
        request=approval.request,
    )
    return answer["approved"] is True


def _revealed(value: Any) -> Any:
    return value.get_secret_value() if hasattr(value, "get_secret_value") else as_json(value)
