"""The activity that runs one chunk of `execute_many`."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from temporalio import activity
from temporalio.common import RawValue

from counterfoil.common.logs import log
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import (
    CommandFailed,
    CounterfoilError,
    DamagedRecord,
    RecordLocked,
    StoreError,
)
from counterfoil.core.plain_json import JsonOutput, json_payload_of
from counterfoil.core.values import State
from counterfoil.engine.bulk import AlikeJobs, Result, run_alike
from counterfoil.engine.job import CommandResult, Job
from counterfoil.temporal import wire
from counterfoil.temporal.messages import (
    Chunk,
    ItemError,
    ItemOutput,
    ItemReply,
    Receipt,
    Unanswered,
    Undelivered,
    pack_replies,
)
from counterfoil.temporal.worker.cancellation import WorkflowWatch
from counterfoil.temporal.worker.interceptor import HEADER
from counterfoil.temporal.worker.runtime import WorkerRuntime, heartbeating

_REPLY_BYTES = 1_000_000
# An item waits this long for another caller's outcome, and is then left to the workflow.
_WAIT_SECONDS = 1.0
_LOCKED_RETRY_SECONDS = 5.0


class BatchActivity:
    def __init__(self, runtime: WorkerRuntime) -> None:
        self._runtime = runtime

    @activity.defn(name=wire.BATCH_ACTIVITY)
    async def run(self, packed: RawValue) -> RawValue:
        chunk = Chunk.unpack(packed)
        async with heartbeating():
            replies = await _ChunkRun(self._runtime, chunk).run()
        return pack_replies(list(_within_budget(replies)), chunk)


class _ChunkRun:
    def __init__(self, runtime: WorkerRuntime, chunk: Chunk) -> None:
        self._runtime = runtime
        self._chunk = chunk
        self._header = HEADER.get()
        self._fn = runtime.command(chunk.command, self._header.activity)
        self._error: Exception | None = None
        # Threads start only as needed. One whose call overran must not hold up the next item.
        self._threads = ThreadPoolExecutor(len(chunk.items), thread_name_prefix="counterfoil-batch")
        caller = runtime.caller(self._header)
        model = Job(
            self._fn,
            runtime.engine.input_for(self._fn, (), (caller.namespace, caller.workflow_id)),
            caller,
            self._header.timeout or wire.DEFAULT_TIMEOUT,
            executor=self._threads,
            may_wait=_may_wait,
            was_held=chunk.was_held,
            max_output_bytes=runtime.max_output_bytes,
        )
        self._jobs = AlikeJobs(model, chunk.items, chunk.dense)

    async def run(self) -> list[ItemReply | JsonOutput]:
        sending = asyncio.create_task(self._send_all())
        while not sending.done():
            try:
                await asyncio.wait([sending])
            except asyncio.CancelledError:
                # A worker that stops cancels its activities, but the workflow still wants a reply.
                if not self._runtime.engine.stopping:
                    sending.cancel()
        results: list[Any] = sending.result()
        if self._error is not None:
            # Temporal runs the chunk again, and finished items return their recorded outputs.
            raise self._error
        return [r if type(r) is tuple else self._reply(place, r) for place, r in enumerate(results)]

    async def _send_all(self) -> list[Result | JsonOutput | None]:
        watch = WorkflowWatch(self._runtime.client)

        async def wants_more() -> bool:
            return await watch.wants_more() and self._error is None

        try:
            engine, concurrency = self._runtime.engine, self._chunk.concurrency
            return await run_alike(engine, self._jobs, concurrency, wants_more, self._note_error)
        finally:
            watch.stop()
            self._threads.shutdown(wait=False)

    def _note_error(self, _index: int, result: Result) -> None:
        """Keep an error that is not about its own item, and so ends the whole chunk."""
        if type(result) is CommandResult or isinstance(result, DamagedRecord | RecordLocked):
            return
        assert isinstance(result, Exception)
        if isinstance(result, StoreError) or not isinstance(result, CounterfoilError):
            self._error = result

    def _reply(self, place: int, result: object) -> ItemReply:
        if type(result) is CommandResult:
            receipt = Receipt(result.command_id, result.attempt, result.recorded)
            return ItemOutput(receipt, result.payload)
        if isinstance(result, DamagedRecord | RecordLocked):
            return _parked_by(result, self._jobs.job(place).input.identify().command_id)
        if isinstance(result, CounterfoilError):
            extra = {"indexed": self._runtime.indexed} if isinstance(result, CommandFailed) else {}
            if extra and definition_of(self._fn).limit is not None:
                extra["limited"] = True
            return ItemError(result.type, result.message, result.facts | extra)
        return Unanswered(untried=True)


def _may_wait(seconds: float) -> bool:
    return seconds < _WAIT_SECONDS


def _parked_by(error: StoreError, command_id: str) -> ItemError:
    """The reply for an item whose record cannot be used, so that only that item waits."""
    log.warning("%s waits, and the rest of its batch goes on: %s", command_id, error.message)
    locked = isinstance(error, RecordLocked)
    facts = {
        "command_id": command_id,
        "state": str(State.DISPATCHING if locked else State.AMBIGUOUS),
        "attempt": 0,
        "reason": error.message,
        "next": "It goes on once its record can be used.",
        "retry_in": _LOCKED_RETRY_SECONDS if locked else None,
    }
    message = f"{command_id} may have been written, and is not sent now. {error.message}"
    return ItemError(CommandFailed.__name__, message, facts)


def _within_budget(replies: Sequence[Any]) -> Iterator[ItemReply | JsonOutput]:
    """`replies`, with those that do not fit in one payload left for the workflow to ask again."""
    room = _REPLY_BYTES
    for position, reply in enumerate(replies):
        size = 0
        if type(reply) is tuple:
            size = len(reply[0]) + len(reply[1]) + 50
            if size > room and position:
                reply = ItemOutput(Receipt(reply[0], 1, False), json_payload_of(reply[1]))
        elif type(reply) is ItemOutput:
            size = reply.payload.ByteSize() + len(reply.receipt.command_id) + 20
        elif isinstance(reply, ItemError):
            size = wire.json_payload(reply).ByteSize()
        if size <= room or position == 0:
            room -= size
            yield reply
        else:
            yield Undelivered(reply.receipt) if isinstance(reply, ItemOutput) else Unanswered()
