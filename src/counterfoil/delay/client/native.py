"""Submits a native delivery to Temporal. A failure never falls back to the command log."""

import asyncio
import contextlib
import time
from datetime import timedelta

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.core.errors import CommandFailed, CounterfoilError, InvalidCommand
from counterfoil.core.values import State
from counterfoil.delay.model.ids import task_queue_of
from counterfoil.delay.model.prepared import Mechanism, NativeDelivery
from counterfoil.delay.model.receipts import NativeReceipt, NotQueued, Submitted, SubmitUncertain
from counterfoil.delay.sql.log import RETRY_WINDOW_EXPIRED
from counterfoil.delay.workflows import NATIVE
from counterfoil.temporal.wire import system_queue

_REFUSALS = (
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
)
_NOT_WRITTEN = (State.FAILED_RETRYABLE, State.USER_ACTION_REQUIRED, State.DLQ)


async def submit(client: Client | None, delivery: NativeDelivery, timeout: float) -> Submitted:
    ids = (delivery.command_id, delivery.message_id)
    if client is None:
        return NotQueued(*ids, "a native delivery needs a DelayClient made from a Temporal client")
    if delivery.retry_until.timestamp() < time.time():
        return NotQueued(*ids, RETRY_WINDOW_EXPIRED)
    workflow_id = f"{NATIVE}:{delivery.hash}"
    broker_waits = delivery.mechanism is Mechanism.PULSAR
    start_at = 0.0 if broker_waits else delivery.operation.deliver_at.timestamp()
    started = False
    try:
        async with asyncio.timeout(timeout):
            with contextlib.suppress(WorkflowAlreadyStartedError):
                await client.start_workflow(
                    NATIVE,
                    args=[delivery.text, start_at],
                    id=workflow_id,
                    task_queue=system_queue(task_queue_of(delivery.message_id)),
                    start_delay=timedelta(seconds=max(start_at - time.time(), 0)),
                    # Rerunning a failed publish is safe: the new run only reads the record, which
                    # may have been settled since.
                    id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY
                    if broker_waits
                    else WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    static_summary=delivery.message_id[:200],
                )
            started = True
            if broker_waits:
                await client.get_workflow_handle(workflow_id).result()
    except TimeoutError:
        return SubmitUncertain(*ids, f"no answer came in {timeout:g} s", native=True)
    except RPCError as error:
        if error.status in _REFUSALS and not started:
            return NotQueued(*ids, f"Temporal refused it: {error.message}")
        return SubmitUncertain(*ids, f"Temporal answered {error.status.name}", native=True)
    except WorkflowFailureError as error:
        cause = CounterfoilError.of(error)
        reason = cause.message if cause else f"the workflow {workflow_id} did not complete"
        if isinstance(cause, InvalidCommand) or (
            isinstance(cause, CommandFailed) and cause.state in _NOT_WRITTEN
        ):
            return NotQueued(*ids, reason)
        return SubmitUncertain(*ids, reason, native=True)
    return NativeReceipt(*ids, delivery.mechanism, workflow_id)
