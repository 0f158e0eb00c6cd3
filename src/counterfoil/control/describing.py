"""Finds the JSON Schema of a command's output, by asking a worker if the command is not here."""

import asyncio
import time
import uuid
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.service import RPCError

from counterfoil.core.definition import definition_of
from counterfoil.core.record import Record
from counterfoil.temporal import wire
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.notifier import client_for
from counterfoil.temporal.worker.runtime import WorkerRuntime

DESCRIBE = "counterfoil.describe"
_WORKER_WAIT = timedelta(seconds=5)
# A deploy may change a type, and a worker that was down may come back.
_KEEP_ANSWER, _KEEP_SILENCE = 300.0, 15.0

Schema = dict[str, Any]


def output_schema(command: Callable[..., Any]) -> Schema:
    from counterfoil.files.schemas import schemas_for  # Few workers are ever asked.

    [schema], shared = schemas_for([definition_of(command).output_type])
    return {**schema, **shared}


@workflow.defn(name=DESCRIBE)
class Describe:
    """Gives the schema of a command's output."""

    @workflow.run
    async def run(self, command: str) -> Any:
        return await workflow.execute_activity(
            DESCRIBE,
            command,
            start_to_close_timeout=_WORKER_WAIT,
            retry_policy=RetryPolicy(maximum_attempts=2),
        )


class DescribingFeature(Feature):
    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        @activity.defn(name=DESCRIBE)
        async def describe(command: str) -> Schema:
            return output_schema(runtime.command(command))

        if runtime.commands:
            parts.system_workflows.append(Describe)
            parts.system_activities.append(describe)


class OutputSchemas:
    """Remembers what the workers have said."""

    def __init__(self, client: Client | None, commands: Mapping[str, Callable[..., Any]]) -> None:
        self._client = client
        self._commands = commands
        self._known: dict[str, tuple[float, Schema]] = {}

    async def of(self, record: Record) -> Schema:
        """The schema of the record's output. It allows anything if nobody can tell."""
        if (command := self._commands.get(record.command)) is not None:
            return output_schema(command)
        until, schema = self._known.get(record.command, (0.0, {}))
        if time.monotonic() >= until:
            answer = await self._ask(record)
            schema = schema if answer is None else answer
            keep = _KEEP_SILENCE if answer is None else _KEEP_ANSWER
            self._known[record.command] = (time.monotonic() + keep, schema)
        return schema

    async def _ask(self, record: Record) -> Schema | None:
        if self._client is None or not record.task_queue:
            return None
        asking = client_for(self._client, record.namespace).execute_workflow(
            DESCRIBE,
            record.command,
            id=f"{DESCRIBE}:{uuid.uuid4()}",
            task_queue=wire.system_queue(record.task_queue),
            execution_timeout=_WORKER_WAIT,
        )
        try:
            schema: Schema = await asyncio.wait_for(asking, _WORKER_WAIT.total_seconds())
        except (WorkflowFailureError, RPCError, TimeoutError):
            return None
        return schema
