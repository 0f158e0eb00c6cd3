"""The second pass: one workflow for each slice, one slice at a time."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.service import RPCError

from counterfoil.cli.errors import CliError
from counterfoil.cli.hints import with_flags
from counterfoil.cli.output import note
from counterfoil.cli.temporal import Connection
from counterfoil.core import advice
from counterfoil.core.definition import definition_of
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.runner.report import Outcome, Tally, also_sent
from counterfoil.runner.spool import Item, RunSpool
from counterfoil.runner.worker import home_queue, working
from counterfoil.runner.workflow import WORKFLOW, Answer
from counterfoil.store.protocol import read
from counterfoil.store.sql import SqlStore
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import RPC_TIMEOUT

# The slice of a killed run does nothing more. This only takes it off the list of open workflows.
_ABANDONED_AFTER = timedelta(days=7)
_DRAW_SECONDS = 0.1


@dataclass(frozen=True)
class Plan:
    fn: Callable[..., Any]
    concurrency: int
    timeout: timedelta
    flags: str  # for the commands that are suggested


class Sender:
    def __init__(
        self, plan: Plan, store: SqlStore, tally: Tally, draw: Callable[[int], None]
    ) -> None:
        self._plan = plan
        self._name = definition_of(plan.fn).name
        self._store = store
        self._tally = tally
        self._draw = draw
        self._drawn_at = 0.0
        self._called: set[str] = set()  # by this process, and not yet counted
        self._items: list[Item] = []
        self._handle: WorkflowHandle[Any, Any] | None = None
        self._slices = 0

    async def send(self, connection: Connection, spool: RunSpool) -> None:
        home = home_queue(self._name, self._store)
        try:
            async with working(connection, self._store, self._plan.fn, home, self._saw) as queue:
                try:
                    for self._items in spool.slices():
                        while self._items:
                            await self._send_slice(connection.client, queue)
                except BaseException:
                    if self._items:
                        note("Stopping once the calls in flight have ended.")
                    raise
        finally:
            await self._wind_up()

    def _saw(self, claimed: Record) -> None:
        self._called.add(claimed.id)
        if time.monotonic() > self._drawn_at + _DRAW_SECONDS:
            self._drawn_at = time.monotonic()
            self._draw(self._tally.counts.total() + len(self._called))

    async def _send_slice(self, client: Client, queue: str) -> None:
        items, plan = self._items, self._plan
        self._slices += 1
        head = {
            "widths": [len(item.payloads) for item in items],
            "concurrency": plan.concurrency,
            "timeout": plan.timeout.total_seconds(),
        }
        self._handle = await client.start_workflow(
            WORKFLOW,
            wire.pack(head, [payload for item in items for payload in item.payloads]),
            id=f"{queue}.{self._slices}",
            task_queue=queue,
            execution_timeout=_ABANDONED_AFTER,
            static_summary=f"`{self._name}`, lines {items[0].line} to {items[-1].line}",
        )
        try:
            answers: list[Answer] = await self._handle.result()
        except WorkflowFailureError as error:
            raise CliError(
                f"The workflow {self._handle.id} ended early ({error.cause}). Run the same "
                "command again to go on: nothing is sent twice."
            ) from None
        self._handle = None
        pairs = list(zip(items, answers, strict=True))
        outcomes = [await self._outcome(item, a) for item, a in pairs if a is not None]
        self._items = [item for item, answer in pairs if answer is None]
        self._count(outcomes)

    def _count(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.id in self._called and outcome.result == "recorded":
                outcome = replace(outcome, result="sent")
            if outcome.state is not None:
                self._called.discard(outcome.id)
            self._tally.add(outcome)
        self._draw(self._tally.counts.total())

    async def _outcome(self, item: Item, answer: int | dict[str, Any]) -> Outcome:
        about = (item.line, item.id, self._name)
        if isinstance(answer, int):
            return Outcome(*about, "recorded", State.SUCCEEDED, answer)
        if "state" not in answer:
            return Outcome(*about, "failed", None, 0, answer["reason"])
        state, step = State(answer["state"]), ""
        record = await read(self._store, item.id) if self._tally.wants_details else None
        # A success whose output cannot be read needs no decision.
        if record and (state is not State.SUCCEEDED or record.output is None):
            step = with_flags(advice.next_step(record), item.id, self._plan.flags)
        results: dict[State, Any] = {State.SUCCEEDED: "recorded", State.DLQ: "failed"}
        result = results.get(state, "parked")
        return Outcome(*about, result, state, answer["attempt"], answer["reason"], step)

    async def _wind_up(self) -> None:
        """After an early stop, end the slice and count its calls from their records."""
        if self._handle is not None:
            with contextlib.suppress(RPCError):
                await self._handle.terminate(reason="The run was stopped", rpc_timeout=RPC_TIMEOUT)
        for item in self._items:
            if item.id in self._called and (record := await read(self._store, item.id)):
                problem = {"state": record.state, "attempt": record.attempt}
                problem["reason"] = record.reason or "the call failed before the run was stopped"
                done = record.state is State.SUCCEEDED
                self._count([await self._outcome(item, record.attempt if done else problem)])
        also_sent(len(self._called))
