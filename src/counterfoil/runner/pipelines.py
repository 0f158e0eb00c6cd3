"""Starts a pipeline for each row, and follows it until it ends or needs a person or an answer."""

import asyncio
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil.awaits.rules import AwaitState
from counterfoil.awaits.table import AwaitStore
from counterfoil.common.text import trimmed
from counterfoil.core.errors import CommandFailed
from counterfoil.core.values import State
from counterfoil.engine.codec import StorageCodec
from counterfoil.files.pipeline_input import digest_of
from counterfoil.pipeline import Pipeline
from counterfoil.pipeline.plan import WORKFLOW
from counterfoil.runner.connection import TemporalConnection
from counterfoil.runner.spool import ReadyRow, RunSpool
from counterfoil.runner.worker import home_queue, plugin_for
from counterfoil.store.protocol import Filter, read
from counterfoil.store.sql.store import SqlStore
from counterfoil.temporal import wire

_POLL_SECONDS = 0.5


@dataclass
class PipelineResult:
    """How one workflow stands: completed, failed, or else parked or waiting at `steps`."""

    line: int
    workflow_id: str
    result: str
    output: Any = None
    reason: str = ""
    steps: list[dict[str, Any]] = field(default_factory=list)


async def run_pipeline(
    connection: TemporalConnection,
    store: SqlStore,
    name: str,
    pipeline: Pipeline,
    spool: RunSpool,
    *,
    concurrency: int,
    report: Callable[[PipelineResult], None],
    on_wait: Callable[[PipelineResult], None] | None,
) -> None:
    """Run a pipeline for each row, on a worker in this process, and `report` each workflow.

    With `on_wait`, a workflow that parks or waits is passed to it, and is followed to its end.
    """
    # The queue is stable, so that the next run of this file picks up the workflows that are left.
    queue = home_queue(name, store).replace("-run.", "-pipeline.", 1)
    worker = Worker(
        connection.client,
        task_queue=queue,
        plugins=[plugin_for(connection, store, queue, pipelines=[pipeline])],
        workflow_runner=UnsandboxedWorkflowRunner(),
        graceful_shutdown_timeout=timedelta(seconds=60),
        # This worker is short-lived, and the next must not wait for its cache to be given up.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )
    follower = _Follower(connection.client, store, name, queue, report, on_wait)
    rows = (row for some in spool.slices() for row in some)
    activity_log = logging.getLogger("temporalio.activity")
    activity_log.addFilter(_is_not_reported)
    try:
        async with worker, asyncio.TaskGroup() as tasks:
            for _ in range(concurrency):
                tasks.create_task(follower.run_each(rows, tasks))
    finally:
        activity_log.removeFilter(_is_not_reported)


def _is_not_reported(record: logging.LogRecord) -> bool:
    """Drop Temporal's log of a failed command, since the report explains that failure."""
    return not (record.exc_info and isinstance(record.exc_info[1], CommandFailed))


@dataclass
class _Follower:
    """Starts the workflows of one run, and watches them."""

    _client: Client
    _store: SqlStore
    _name: str
    _queue: str
    _report: Callable[[PipelineResult], None]
    _on_wait: Callable[[PipelineResult], None] | None

    async def run_each(self, rows: Iterator[ReadyRow], tasks: asyncio.TaskGroup) -> None:
        """Take rows one at a time from an iterator that other tasks share."""
        for row in rows:
            value = json.loads(row.payloads[0].data)
            handle = await self._client.start_workflow(
                WORKFLOW,
                {"pipeline": self._name, "input": value},
                id=f"{self._queue.removeprefix('counterfoil-')}.{digest_of(value)}",
                task_queue=self._queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
            await self._follow(row.line, handle.id, tasks)

    async def _follow(
        self, line: int, workflow_id: str, tasks: asyncio.TaskGroup, *, to_end: bool = False
    ) -> None:
        outcome = await self._result(line, workflow_id, to_end)
        if outcome.steps and self._on_wait:
            self._on_wait(outcome)
            tasks.create_task(self._follow(line, workflow_id, tasks, to_end=True))
            return
        self._report(outcome)
        if outcome.result == "completed":
            for started in await self._handed_off(workflow_id):
                await self._follow(line, started, tasks)

    async def _result(self, line: int, workflow_id: str, to_end: bool) -> PipelineResult:
        ending = asyncio.create_task(self._client.get_workflow_handle(workflow_id).result())
        try:
            while not (await asyncio.wait([ending], timeout=None if to_end else _POLL_SECONDS))[0]:
                if steps := await self._blocked_steps(workflow_id):
                    waiting = all(step["state"] == wire.AWAITING for step in steps)
                    result = "waiting" if waiting else "parked"
                    return PipelineResult(line, workflow_id, result, steps=steps)
            return PipelineResult(line, workflow_id, "completed", ending.result())
        except WorkflowFailureError as error:
            cause: Any = error.cause
            while type(cause).__name__ == "ActivityError" and cause.cause:
                cause = cause.cause
            return PipelineResult(line, workflow_id, "failed", reason=trimmed(cause.message, 1000))
        finally:
            ending.cancel()

    async def _blocked_steps(self, workflow_id: str) -> list[dict[str, Any]]:
        """The open steps, if each needs a person or an answer, and the store says the same."""
        handle = self._client.get_workflow_handle(workflow_id)
        try:
            steps: list[dict[str, Any]] = await handle.query(wire.STEPS_QUERY)
            if not steps or any(s["state"] == "RUNNING" or s.get("automatic") for s in steps):
                return []
            if moved := [step["id"] for step in steps if await self._has_moved(step)]:
                await handle.signal(wire.WAKE_SIGNAL, moved)
                return []
            described = (await handle.describe()).raw_description
            busy = described.pending_activities or described.HasField("pending_workflow_task")
            return [] if busy or steps != await handle.query(wire.STEPS_QUERY) else steps
        except RPCError:  # The workflow has just ended or the server is busy, so ask again later.
            return []

    async def _has_moved(self, step: dict[str, Any]) -> bool:
        """Whether the store has news of a step that its workflow has not heard."""
        if step["state"] == wire.AWAITING:
            found, now = await AwaitStore(self._store).read(step["id"])
            return not (found and found.state is AwaitState.OPEN and (found.deadline or 0) > now)
        record = await read(self._store, step["id"])
        return record is None or (record.state, record.attempt) != (step["state"], step["attempt"])

    async def _handed_off(self, workflow_id: str) -> list[str]:
        """The workflows that this one started on this worker's queue, which no other worker has."""
        where = Filter([State.SUCCEEDED], wire.HANDOFF, workflow_id)
        codec, started = StorageCodec(self._client.data_converter), []
        for record in await self._store.find(where, None, 10_000):
            [target, _] = await codec.decode(record.input) if record.input else [{}, None]
            if target.get("task_queue") == self._queue and target["workflow"] == WORKFLOW:
                started += await codec.decode(record.output or "")
        return started
