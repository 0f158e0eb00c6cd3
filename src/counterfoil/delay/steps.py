"""Schedule, cancel and reschedule from inside a workflow. This code is deterministic."""

import hashlib
import json
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RetryPolicy

from counterfoil.delay.model.ids import Route, shard_of, task_queue_of, to_route
from counterfoil.delay.model.operations import (
    DEFAULT_TENANT,
    Cancel,
    Operation,
    Reschedule,
    Schedule,
)
from counterfoil.delay.model.prepared import PreparedCommand
from counterfoil.delay.model.receipts import CommandAppliedReceipt, CommandQueuedReceipt, Outcome
from counterfoil.delay.model.times import delivery_time
from counterfoil.temporal.wire import pack, system_queue
from counterfoil.temporal.workflow.steps import OpenSteps

# Workflow histories contain these activity names, so they must not change.
ENCODE_BODY = "counterfoil.delay.seal"
SUBMIT = "counterfoil.delay.submit"
APPLIED = "counterfoil.delay.applied"

_RETRY_WINDOW = timedelta(days=30)


async def schedule(
    destination: Route | Callable[..., Any] | str,
    *args: Any,
    task_queue: str | None = None,
    at: datetime | None = None,
    after: timedelta | None = None,
    expire_at: datetime | None = None,
    key: str | None = None,
    tenant: str = DEFAULT_TENANT,
    reason: str | None = None,
) -> CommandQueuedReceipt:
    """From a workflow, queue a message that runs `destination(*args)` later.

    The task queue defaults to the workflow's own. The shard may still reject the message: pass the
    receipt to `applied` to find out.

    Args:
        destination: A `Route`, a command or a command's name.
        args: The command's arguments.
        task_queue: The task queue of the workers that have the command.
        at: When the message is due.
        after: How long from now the message is due, in place of `at`.
        expire_at: The message is not sent after this time.
        key: Makes the message id, so that a repeat is rejected.
        tenant: Whose quota the message counts against.
        reason: Why, for the audit trail.

    Raises:
        InvalidCommand: An argument is wrong, and nothing was queued.
    """
    if task_queue is None and not isinstance(destination, Route):
        task_queue = workflow.info().task_queue
    route = to_route(destination, task_queue)
    payloads = workflow.payload_converter().to_payloads(args)
    message_id = route.message_id(_step_key(route, payloads) if key is None else key)
    deliver_at = delivery_time(at, after, workflow.now())
    empty = _prepare(message_id, Schedule(route.command, "", deliver_at, expire_at, tenant), reason)
    # A codec may return different bytes each time, so an activity encodes the body once and the
    # history keeps the result.
    text = await _run_activity(ENCODE_BODY, message_id, empty.text, pack(None, payloads))
    return CommandQueuedReceipt.from_json(await _run_activity(SUBMIT, message_id, text))


async def cancel(
    message_id: str, *, expected_version: int | None = None, reason: str | None = None
) -> CommandAppliedReceipt:
    """From a workflow, cancel a message and wait for the result.

    Args:
        message_id: The id of a managed message.
        expected_version: Act only if the message has this version.
        reason: Why, for the audit trail.

    Raises:
        InvalidCommand: An argument is wrong, and nothing was queued.
    """
    return await _submit_and_wait(_prepare(message_id, Cancel(expected_version), reason))


async def reschedule(
    message_id: str,
    *,
    at: datetime | None = None,
    after: timedelta | None = None,
    expire_at: datetime | None = None,
    expected_version: int | None = None,
    reason: str | None = None,
) -> CommandAppliedReceipt:
    """From a workflow, give a message a new delivery time and wait for the result.

    Args:
        message_id: The id of a managed message.
        at: When the message is due.
        after: How long from now the message is due, in place of `at`.
        expire_at: The message is not sent after this time.
        expected_version: Act only if the message has this version.
        reason: Why, for the audit trail.

    Raises:
        InvalidCommand: An argument is wrong, and nothing was queued.
    """
    operation = Reschedule(delivery_time(at, after, workflow.now()), expire_at, expected_version)
    return await _submit_and_wait(_prepare(message_id, operation, reason))


async def applied(receipt: CommandQueuedReceipt) -> CommandAppliedReceipt:
    """From a workflow, wait until a queued command has been applied or rejected.

    Args:
        receipt: What `schedule` returned.

    Raises:
        ActivityError: The result has been pruned, the receipt is from another store, or the store
            has been restored since. The cause has the type `NoResult`.
    """
    fields = json.loads(await _run_activity(APPLIED, receipt.message_id, receipt.to_json()))
    return CommandAppliedReceipt(**{**fields, "outcome": Outcome(fields["outcome"])})


def _step_key(route: Route, payloads: Sequence[Payload]) -> str:
    """Return a message key that survives a reset, unless the new run schedules something else."""
    body = b"".join(payload.SerializeToString(deterministic=True) for payload in payloads)
    subject = route.message_id(hashlib.sha256(body).hexdigest())
    step = OpenSteps.current().name_step(subject)
    return hashlib.sha256(f"{subject} {step}".encode()).hexdigest()[:32]


def _prepare(message_id: str, operation: Operation, reason: str | None) -> PreparedCommand:
    return PreparedCommand(
        command_id=f"{shard_of(message_id)}/{workflow.uuid4().hex}",
        message_id=message_id,
        retry_until=workflow.now() + _RETRY_WINDOW,
        operation=operation,
        by=f"workflow {workflow.info().workflow_id!r}"[:200],
        reason=reason,
    )


async def _submit_and_wait(prepared: PreparedCommand) -> CommandAppliedReceipt:
    queued = await _run_activity(SUBMIT, prepared.message_id, prepared.text)
    return await applied(CommandQueuedReceipt.from_json(queued))


async def _run_activity(activity: str, message_id: str, *args: Any) -> str:
    result: str = await workflow.execute_activity(
        activity,
        args=args,
        result_type=str,
        task_queue=system_queue(task_queue_of(message_id)),
        start_to_close_timeout=timedelta(seconds=45),
        retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
        summary=message_id[:200],
    )
    return result
