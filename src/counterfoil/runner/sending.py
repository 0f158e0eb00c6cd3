"""The second pass of a run: sends the rows in slices, with one workflow at a time."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import Any, Literal, Protocol

from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import RawValue
from temporalio.service import RPCError

from counterfoil.core import advice
from counterfoil.core.definition import definition_of
from counterfoil.core.values import State
from counterfoil.runner.connection import TemporalConnection
from counterfoil.runner.spool import ReadyRow, RunSpool
from counterfoil.runner.worker import home_queue, working
from counterfoil.runner.workflow import WORKFLOW, RowAnswer
from counterfoil.store.protocol import read
from counterfoil.store.sql.store import SqlStore
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import RPC_TIMEOUT

# A killed run's workflow sends nothing more. This only takes it off the list of open workflows.
_ABANDONED_AFTER = timedelta(days=7)
_PROGRESS_SECONDS = 0.1
# After a slice with this many rows a second and no problem, the next has several chunks. The store
# is then busy with one while the workflow reads the reply to another.
_QUICK_RATE, _CHUNKS_WHEN_QUICK = 1000, 8


class SliceFailed(Exception):
    """The workflow of a slice ended before it had an answer for each row."""


@dataclass(slots=True)
class RowResult:
    """What became of one row. `state` is None if it was refused before it had a record."""

    line: int
    id: str
    command: str
    result: Literal["sent", "recorded", "failed", "parked"]
    state: State | None
    attempts: int
    reason: str = ""
    next_step: str = ""


class RunListener(Protocol):
    """Is told how a run goes."""

    @property
    def wants_details(self) -> bool:
        """Whether a row's next step is still worth a read of its record."""

    def add(self, outcome: RowResult) -> None: ...

    def progressed(self, rows: int) -> None: ...

    def stopping(self) -> None:
        """The run is ending early, and waits for the calls in flight."""

    def also_called(self, records: int) -> None:
        """The worker called records that are not in the file, which a decision had left waiting."""


class Sender:
    """Sends the rows of one run, on a worker of its own."""

    def __init__(
        self,
        fn: Callable[..., Any],
        store: SqlStore,
        listener: RunListener,
        *,
        concurrency: int,
        timeout: timedelta,
    ) -> None:
        self._fn = fn
        self._name = definition_of(fn).name
        self._store = store
        self._listener = listener
        self._limits = {"concurrency": concurrency, "timeout": timeout.total_seconds()}
        self._reported = 0
        self._progressed_at = 0.0
        self._called: set[str] = set()  # This process called these ids, and has not reported them.
        self._rows: list[ReadyRow] = []
        self._handle: WorkflowHandle[Any, Any] | None = None
        self._slices = 0
        self._chunks = 1

    async def send(self, connection: TemporalConnection, spool: RunSpool) -> None:
        """Send every row. If cancelled, it reports the calls it made. Raises `SliceFailed`."""
        home = home_queue(self._name, self._store)
        try:
            async with working(connection, self._store, self._fn, home, self._on_call) as queue:
                try:
                    slices = spool.slices(lambda: self._chunks)
                    for self._rows in slices:
                        while self._rows:
                            await self._send_slice(connection.client, queue)
                except BaseException:
                    if self._rows:
                        self._listener.stopping()
                    raise
        finally:
            await self._finish()

    def _on_call(self, command_id: str) -> None:
        self._called.add(command_id)
        if time.monotonic() > self._progressed_at + _PROGRESS_SECONDS:
            self._progressed_at = time.monotonic()
            self._listener.progressed(self._reported + len(self._called))

    async def _send_slice(self, client: Client, queue: str) -> None:
        rows, began = self._rows, time.monotonic()
        self._slices += 1
        self._handle = await client.start_workflow(
            WORKFLOW,
            self._packed(rows),
            id=f"{queue}.{self._slices}",
            result_type=RawValue,
            task_queue=queue,
            execution_timeout=_ABANDONED_AFTER,
            static_summary=f"`{self._name}`, lines {rows[0].line} to {rows[-1].line}",
        )
        try:
            answers: list[RowAnswer] = wire.unpack(await self._handle.result())[0]
        except WorkflowFailureError as error:
            raise SliceFailed(
                f"The workflow {self._handle.id} ended early ({error.cause}). Run the same "
                "command again to go on: nothing is sent twice."
            ) from None
        self._handle = None
        is_quick = len(rows) > _QUICK_RATE * (time.monotonic() - began)
        is_smooth = is_quick and all(type(answer) is int for answer in answers)
        self._chunks = _CHUNKS_WHEN_QUICK if is_smooth else 1
        pairs = list(zip(rows, answers, strict=True))
        outcomes = [await self._outcome(row, a) for row, a in pairs if a is not None]
        self._rows = [row for row, answer in pairs if answer is None]
        self._report(outcomes)

    def _packed(self, rows: list[ReadyRow]) -> RawValue:
        if lines := wire.pack_lines(self._limits, [row.sent for row in rows]):
            return lines
        sent = [row.payloads for row in rows]
        head = {"widths": list(map(len, sent)), **self._limits}
        return wire.compress(wire.pack(head, chain.from_iterable(sent)))

    def _report(self, outcomes: list[RowResult]) -> None:
        for outcome in outcomes:
            if outcome.id in self._called and outcome.result == "recorded":
                outcome.result = "sent"
            if outcome.state is not None:
                self._called.discard(outcome.id)
            self._listener.add(outcome)
        self._reported += len(outcomes)
        self._listener.progressed(self._reported)

    async def _outcome(self, row: ReadyRow, answer: int | dict[str, Any]) -> RowResult:
        about = (row.line, row.id, self._name)
        if isinstance(answer, int):
            return RowResult(*about, "recorded", State.SUCCEEDED, answer)
        if "state" not in answer:
            return RowResult(*about, "failed", None, 0, answer["reason"])
        state, step = State(answer["state"]), ""
        record = await read(self._store, row.id) if self._listener.wants_details else None
        # A success whose output cannot be read needs no decision.
        if record and (state is not State.SUCCEEDED or record.output is None):
            step = advice.next_step(record)
        results: dict[State, Any] = {State.SUCCEEDED: "recorded", State.DLQ: "failed"}
        result = results.get(state, "parked")
        return RowResult(*about, result, state, answer["attempt"], answer["reason"], step)

    async def _finish(self) -> None:
        """After an early stop, end the slice and report its calls from their records."""
        if self._handle is not None:
            with contextlib.suppress(RPCError):
                await self._handle.terminate(reason="The run was stopped", rpc_timeout=RPC_TIMEOUT)
        for row in self._rows:
            if row.id in self._called and (record := await read(self._store, row.id)):
                problem = {"state": record.state, "attempt": record.attempt}
                problem["reason"] = record.reason or "the call failed before the run was stopped"
                done = record.state is State.SUCCEEDED
                self._report([await self._outcome(row, record.attempt if done else problem)])
        if self._called:
            self._listener.also_called(len(self._called))
