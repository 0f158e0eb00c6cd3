"""`hand_off`: start the next workflow, once for each key."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from temporalio import workflow as temporal

from counterfoil.core import ids
from counterfoil.core.errors import InvalidCommand
from counterfoil.temporal import sdk_internals, wire
from counterfoil.temporal.workflow.execute import run_step

_TIMEOUT = timedelta(seconds=10)


async def hand_off(
    workflow: type | Callable[..., Any] | str,
    input: Any,
    *,
    key: object,
    name: str | None = None,
    task_queue: str | None = None,
    park_for: timedelta | None = None,
) -> str:
    """Start `workflow` with `input` unless this key has started it before, and return its id.

    The new workflow is no child: it outlives this one, which does not wait for it.

    Args:
        workflow: A workflow's class, its run method, or the name of its type.
        input: The new workflow's one argument.
        key: What identifies the handoff: a value, or a tuple of values.
        name: Tells targets apart. It defaults to the workflow's type. Never change it.
        task_queue: Where the new workflow runs. It defaults to this workflow's.
        park_for: As for `execute`.

    Raises:
        InvalidCommand: `workflow` is no workflow, or `key` cannot be a key. Nothing was started.
        CommandConflict: This key has started a workflow with another input.
        CommandFailed: Temporal refused the start, or `park_for` ran out.
    """
    kind = _type_of(workflow)
    parts = key if isinstance(key, tuple | list) else (key,)
    try:
        ids.command_id(wire.HANDOFF, parts)
        label = ids.command_id(wire.HANDOFF, (name or kind, *parts))
    except ValueError as error:
        raise InvalidCommand(f"{kind} was not started: the handoff's key {error}.") from None
    info = temporal.info()
    target = {
        "key": list(ids.key_of(label)),
        "workflow": kind,
        "namespace": info.namespace,
        "task_queue": task_queue or info.task_queue,
    }
    # A local activity also runs on a worker that has no activities of its own.
    started: str = await run_step(
        wire.HANDOFF,
        [target, input],
        name=wire.HANDOFF,
        label=label,
        result_type=str,
        timeout=_TIMEOUT,
        park_for=park_for,
        local=True,
    )
    return started


def _type_of(workflow: object) -> str:
    kind = workflow if isinstance(workflow, str) else sdk_internals.workflow_type_of(workflow)
    if not kind:
        raise InvalidCommand(
            "hand_off takes a workflow's class, its run method or its type's name."
        )
    return kind
