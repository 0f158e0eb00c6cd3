"""Starts a pipeline for each row, and follows it until it ends or rests."""

import asyncio
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from counterfoil.awaits.rules import AwaitState
from counterfoil.awaits.table import AwaitStore
from counterfoil.cli.output import note
from counterfoil.common.text import trimmed
from counterfoil.core.values import State
from counterfoil.engine.codec import StorageCodec
from counterfoil.files.pipeline_input import digest_of
from counterfoil.pipeline.loading import Loaded
from counterfoil.pipeline.plan import WORKFLOW
from counterfoil.runner.spool import Item
from counterfoil.store.protocol import Filter, read
from counterfoil.store.sql import SqlStore
from counterfoil.temporal import wire

LISTED = 20
_LOOK_SECONDS = 0.5


@dataclass
class Outcome:
    line: int
    workflow_id: str
    result: str
    output: Any = None
    reason: str = ""
    steps: list[dict[str, Any]] = field(default_factory=list)


class Runs:
    def __init__(
        self,
        client: Client,
        store: SqlStore,
        loaded: Loaded,
        queue: str,
        report: Callable[[Outcome], None],
        wait: bool,
    ) -> None:
        self._client = client
        self._store = store
        self._name = loaded.name
        self._queue = queue
        self._report = report
        self._wait = wait

    async def lane(self, items: Iterator[Item], tasks: asyncio.TaskGroup) -> None:
        for item in items:
            value = json.loads(item.payloads[0].data)
            handle = await self._client.start_workflow(
                WORKFLOW,
                {"pipeline": self._name, "input": value},
                id=f"{self._queue.removeprefix('counterfoil-')}.{digest_of(value)}",
                task_queue=self._queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
            await self._follow(item.line, handle.id, tasks)

    async def _follow(
        self, line: int, workflow_id: str, tasks: asyncio.TaskGroup, *, to_end: bool = False
    ) -> None:
        outcome = await self._settled(line, workflow_id, to_end)
        if outcome.steps and self._wait:
            for step in outcome.steps[:LISTED]:
                note(f"line {line}: {step['id']} is {step['state']}. {step['next']}")
            tasks.create_task(self._follow(line, workflow_id, tasks, to_end=True))
            return
        self._report(outcome)
        if outcome.result == "completed":
            for started in await self._handed_off(workflow_id):
                await self._follow(line, started, tasks)

    async def _settled(self, line: int, workflow_id: str, to_end: bool) -> Outcome:
        ending = asyncio.create_task(self._client.get_workflow_handle(workflow_id).result())
        try:
            while not (await asyncio.wait([ending], timeout=None if to_end else _LOOK_SECONDS))[0]:
                if steps := await self._at_rest(workflow_id):
                    waiting = all(step["state"] == wire.AWAITING for step in steps)
                    result = "waiting" if waiting else "parked"
                    return Outcome(line, workflow_id, result, steps=steps)
            return Outcome(line, workflow_id, "completed", ending.result())
        except WorkflowFailureError as error:
            cause: Any = error.cause
            while type(cause).__name__ == "ActivityError" and cause.cause:
                cause = cause.cause
            return Outcome(line, workflow_id, "failed", reason=trimmed(cause.message, 1000))
        finally:
            ending.cancel()

    async def _at_rest(self, workflow_id: str) -> list[dict[str, Any]]:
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
        except RPCError:  # It has just ended, or the server is busy. Its result will tell.
            return []

    async def _has_moved(self, step: dict[str, Any]) -> bool:
        if step["state"] == wire.AWAITING:
            found, now = await AwaitStore(self._store).read(step["id"])
            return not (found and found.state is AwaitState.OPEN and (found.deadline or 0) > now)
        record = await read(self._store, step["id"])
        return record is None or (record.state, record.attempt) != (step["state"], step["attempt"])

    async def _handed_off(self, workflow_id: str) -> list[str]:
        """The runs that this one started on this worker's queue, which no other worker has."""
        where = Filter([State.SUCCEEDED], wire.HANDOFF, workflow_id)
        codec, started = StorageCodec(self._client.data_converter), []
        for record in await self._store.find(where, None, 10_000):
            [target, _] = await codec.decode(record.input) if record.input else [{}, None]
            if target.get("task_queue") == self._queue and target["workflow"] == WORKFLOW:
                started += await codec.decode(record.output or "")
        return started
