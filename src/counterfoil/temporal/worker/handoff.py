"""The command behind `hand_off`. Its provider is Temporal, and its provider key a workflow id."""

from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio.client import Client
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.core import ids
from counterfoil.core.decoding import json_or_bytes
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    NotFound,
    RetryableFailure,
    TerminalFailure,
)
from counterfoil.core.values import Backoff
from counterfoil.engine.attempt import current_attempt
from counterfoil.temporal import wire
from counterfoil.temporal.command import command
from counterfoil.temporal.worker.notifier import client_for

# This is the shortest retention that Temporal allows. Past it, a finished run may be forgotten.
REMEMBERED_FOR = timedelta(hours=1)
_RETRYABLE = (
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.NOT_FOUND,
)


def _key(target: dict[str, Any], _input: RawValue) -> list[str]:
    return list(target["key"])


def _workflow_id(target: dict[str, Any], _input: RawValue) -> str:
    return ids.command_id("handoff", target["key"])


def _meaning(target: dict[str, Any], input: RawValue) -> Any:
    return {"input": json_or_bytes(input.payload)}


class Handoffs:
    def __init__(self, client: Client) -> None:
        self._client = client

    @command(
        wire.HANDOFF,
        key=_key,
        provider_key=_workflow_id,
        fingerprint=_meaning,
        retry=Backoff(),
        resend_within=REMEMBERED_FOR,
        activity_name=wire.HANDOFF,
    )
    async def start(self, target: dict[str, Any], input: RawValue) -> str:
        workflow_id = current_attempt().provider_key
        try:
            await client_for(self._client, target["namespace"]).start_workflow(
                target["workflow"],
                input,
                id=workflow_id,
                task_queue=target["task_queue"],
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            )
        except WorkflowAlreadyStartedError:
            pass
        except RPCError as error:
            if error.status is RPCStatusCode.INVALID_ARGUMENT:
                raise TerminalFailure(f"Temporal refused the start: {error.message}") from None
            if error.status in _RETRYABLE:
                raise RetryableFailure(f"Temporal refused the start: {error.message}") from None
            raise
        return workflow_id

    @start.lookup
    async def find(self, target: dict[str, Any], input: RawValue) -> str:
        attempt = current_attempt()
        client = client_for(self._client, target["namespace"])
        try:
            await client.get_workflow_handle(attempt.provider_key).describe()
        except RPCError as error:
            if error.status is not RPCStatusCode.NOT_FOUND:
                raise
            if datetime.now(UTC) - attempt.first_sent_at >= REMEMBERED_FOR:
                raise AmbiguousOutcome("Temporal may have run it and forgotten it") from None
            raise NotFound from None
        return attempt.provider_key
