"""Carries out an operator's decision: check it, write it, and only then wake the workflows."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any, Literal

from temporalio.client import Client, WorkflowFailureError

from counterfoil.common.text import trimmed
from counterfoil.control.callers import reset_advice, waiting_for
from counterfoil.control.undoing import is_sent_for_its_write, look_at_write_of
from counterfoil.control.views import Report, report_on
from counterfoil.core import advice, decisions
from counterfoil.core.decisions import DecisionRequest, NewInput, Resolution
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import DamagedRecord, RecordLocked, RefusalCode, Refused
from counterfoil.core.record import Change, Moment, Record, Step
from counterfoil.core.undo_state import UNDO_STEP
from counterfoil.core.values import PARKED, State
from counterfoil.core.waiters import WAKE_GRACE
from counterfoil.engine.engine import Engine
from counterfoil.engine.operator_values import checked_input, checked_output, require_history
from counterfoil.store import Filter
from counterfoil.store.protocol import read
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import client_for, send_workflow_id

UNSET: Any = object()
SHARED_OUTPUT = (
    "Several records get the same output, so each caller gets the same id or receipt. If each "
    "write has its own, resolve them one at a time."
)
_MIN_PAGE = 100
# A batch wakes each workflow once. It holds this many seconds of the rate, up to `_MAX_BATCH`.
_BATCH_SECONDS = 2.0
_MAX_BATCH = 500
# A decision that takes longer than this, as on a locked row, is reported with a later batch.
_BATCH_WAIT = 2.0
_WORKER_CHECKS_AT_ONCE = 10
_WORKER_WAIT = timedelta(seconds=15)


@dataclass(frozen=True)
class OperatorAction:
    """A decision, apart from its record. `value` is an output or a corrected input."""

    kind: Literal["retry", "redo"] | Resolution
    by: str
    reason: str
    value: Any = UNSET

    @property
    def output(self) -> Any:
        return None if self.value is UNSET else self.value

    @property
    def sends(self) -> bool:
        return not isinstance(self.kind, Resolution)


# A report, and the record if the decision changed it.
_Decided = tuple[Report, Record | None]


class Decider:
    """Applies decisions to one record or to all that match a filter."""

    def __init__(
        self, client: Client | None, engine: Engine, commands: Mapping[str, Callable[..., Any]]
    ) -> None:
        self._client = client
        self._engine = engine
        self._commands = commands
        self._worker_checks = asyncio.Semaphore(_WORKER_CHECKS_AT_ONCE)
        self._to_wake: list[Record] | None = None

    @property
    def commands(self) -> Mapping[str, Callable[..., Any]]:
        return self._commands

    @asynccontextmanager
    async def combining_wakeups(self) -> AsyncIterator[None]:
        """In this block, `one` wakes workflows for many records at once.

        If the block is slow or the process dies, the workers' sweep wakes them.
        """
        self._to_wake = []
        try:
            yield
        finally:
            records, self._to_wake = self._to_wake, None
            await self._engine.deliver(records)

    async def _wake(self, record: Record) -> None:
        if self._to_wake is None or record.detached:
            await self._engine.deliver([record])
            return
        self._to_wake.append(record)
        waited = record.updated_at - self._to_wake[0].updated_at
        if len(self._to_wake) >= _MAX_BATCH or waited >= WAKE_GRACE / 2:
            records, self._to_wake = self._to_wake, []
            await self._engine.deliver(records)

    async def one(
        self, record: Record, attempt: int | None, action: OperatorAction, dry_run: bool
    ) -> Report:
        """Decide about one record. An operator who names an orphan allows it to be sent."""
        if attempt is None and action.kind == "redo" and record.state is State.SUCCEEDED:
            await self._require_new_reason(record, action)
        orphan = action.sends and not (await waiting_for(self._client, [record]))[record.id]
        after = await self._apply(record, attempt, action, orphan, dry_run)
        report = await self._report(record, after, action, dry_run)
        if not dry_run:
            await self._wake(after)
        if after.detached or (action.kind is Resolution.HAPPENED and not dry_run):
            message = report.message + await reset_advice(self._client, record)
            report = replace(report, message=message)
        return report

    async def each(
        self,
        where: Filter,
        action: OperatorAction,
        dry_run: bool,
        orphans: bool,
        rate: float | None,
    ) -> AsyncGenerator[Report, None]:
        """Decide about each matching record, in batches that are paced to `rate` a second."""
        full = _MAX_BATCH if rate is None else int(min(_MAX_BATCH, max(1, rate * _BATCH_SECONDS)))
        if action.kind == "redo" and set(where.states) != {State.FAILED_RETRYABLE}:
            # These may repeat writes, so none is applied before the caller asks for its report.
            # No workflow waits for a final record, so there are no wake-ups to combine.
            full = 1
        loop, size, after, shared = asyncio.get_running_loop(), 1, None, False
        next_at = loop.time()
        running: list[asyncio.Task[_Decided]] = []
        try:
            while page := await self._engine.store.find(where, after, max(full, _MIN_PAGE)):
                after = page[-1].id
                shared |= len(page) > 1 and action.value is not UNSET and action.value is not None
                waiting = await waiting_for(self._client, page if action.sends else [])
                while page:
                    # Batches start small, so a caller that stops early has changed few records.
                    batch, page, size = page[:size], page[size:], min(size * 2, full)
                    if rate is not None and not dry_run:
                        await asyncio.sleep(next_at + (len(batch) - 1) / rate - loop.time())
                    for record in batch:
                        orphan = action.sends and not waiting[record.id]
                        work = self._in_bulk(record, action, orphan, orphans, dry_run)
                        running.append(asyncio.create_task(work))
                    started = loop.time()
                    reports = await self._finish(running, _MAX_BATCH, shared)
                    if rate is not None and (n := sum(r.result == "applied" for r in reports)):
                        next_at = max(next_at + n / rate, started)
                    for report in reports:
                        yield report
            for report in await self._finish(running, 0, shared):
                yield report
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def these(
        self, records: list[Record], action: OperatorAction, orphans: bool
    ) -> list[Report]:
        """Decide about records as they were read, and wake their workflows together."""
        waiting = await waiting_for(self._client, records if action.sends else [])
        work = (
            self._in_bulk(record, action, action.sends and not waiting[record.id], orphans, False)
            for record in records
        )
        return await self._finish(list(map(asyncio.create_task, work)), 0, False)

    async def _finish(
        self, running: list[asyncio.Task[_Decided]], may_remain: int, shared_output: bool
    ) -> list[Report]:
        """Remove the decisions that end soon from `running`, and wake their workflows together."""
        while running:
            _, pending = await asyncio.wait(running, timeout=_BATCH_WAIT)
            if len(pending) <= may_remain:
                break
        decided = [task.result() for task in running if task.done()]
        running[:] = [task for task in running if not task.done()]
        await self._engine.deliver([record for _, record in decided if record])
        return [
            replace(r, warning=SHARED_OUTPUT) if shared_output and r.result != "refused" else r
            for r, _ in decided
        ]

    async def _in_bulk(
        self, record: Record, action: OperatorAction, orphan: bool, orphans: bool, dry_run: bool
    ) -> _Decided:
        # The callers of a success did not give up on it, so a redo of one needs no permission.
        skipped = orphan and not orphans and record.state is not State.SUCCEEDED
        # An undo never has a workflow that waits for it.
        skipped &= record.step != UNDO_STEP
        try:
            await self._require_new_reason(record, action)
            after = await self._apply(record, None, action, orphan, dry_run or skipped)
        except (Refused, RecordLocked, DamagedRecord) as error:
            return report_on(record, "refused", error.message, code=refusal_code(error)), None
        if skipped:
            message = (
                f"Nobody is waiting for it, and {record.workflow_id or 'its caller'} may have "
                "undone the order. To send it anyway, name it or pass --orphans."
            )
            return report_on(record, "orphan", message, warning=_warning(record, action)), None
        return await self._report(record, after, action, dry_run), None if dry_run else after

    async def _require_new_reason(self, record: Record, action: OperatorAction) -> None:
        """Refuse a second retry or redo with one reason, so that a job is safe to run again."""
        if record.attempt > 1 and action.sends and action.reason:
            history = await self._engine.store.history(record.id)
            mark = (action.kind, trimmed(action.reason))
            if any((d.kind, d.reason) == mark for d in history.decisions):
                raise Refused(
                    f"{record.id} already had a {action.kind} for this reason. For another, give a "
                    "new reason.",
                    code=RefusalCode.ALREADY_APPLIED,
                )

    async def _apply(
        self,
        record: Record,
        attempt: int | None,
        action: OperatorAction,
        orphan: bool,
        dry_run: bool,
    ) -> Record:
        number = record.attempt if attempt is None else attempt
        request = DecisionRequest(record.id, number, action.by, action.reason)
        rule = await self._rule(record, request, action, orphan)
        planned: list[Change | None] = []

        def if_unchanged(found: Record | None, at: Moment) -> Change | None:
            planned.append(rule(found, at))
            # A late success keeps its attempt, and must not be redone as the failure that was seen.
            if found and found.state is not record.state:
                raise Refused(
                    f"{record.id} went from {record.state} to {found.state} meanwhile, so the "
                    "decision was not applied. Look at it again.",
                    code=RefusalCode.STALE_ATTEMPT,
                )
            return None if dry_run else planned[-1]

        try:
            applied = await self._engine.update(record.id, if_unchanged, wake=False)
        except Refused as refusal:
            code = await self._exact_code(refusal.code, record, attempt, action)
            raise Refused(refusal.message, code=code) from None
        if not dry_run:
            await look_at_write_of(self._engine, applied.record or record)
        return planned[-1].record if dry_run and planned[-1] else applied.record or record

    async def _exact_code(
        self, code: str, record: Record, attempt: int | None, action: OperatorAction
    ) -> str:
        """Tell a repeat from a contradiction where that takes the history or the stored output."""
        if action.kind is Resolution.HAPPENED:
            if code != RefusalCode.ALREADY_APPLIED or record.erased:
                return code
            stored = (await read(self._engine.store, record.id) or record).output
            [given] = await self._checked(record, False, action.output)
            codec = self._engine.codec
            try:
                same = await codec.decode(given) == await codec.decode(stored or "")
            except Exception:
                # Without the workers' codec, only the stored texts can be compared.
                same = given == stored
            return code if same else RefusalCode.CONTRADICTION
        if code not in (RefusalCode.STALE_ATTEMPT, RefusalCode.WRONG_STATE):
            return code
        if attempt is None:
            # A repeated retry or redo finds the attempt that it opened, unless that has failed.
            if not action.sends or record.state in (*PARKED, State.DLQ):
                return code
            attempt = record.attempt - 1
        history = await self._engine.store.history(record.id)
        made = [d.kind for d in history.decisions if d.attempt == attempt]
        repeated = action.kind in made and action.value is UNSET
        return RefusalCode.ALREADY_APPLIED if repeated else code

    async def _rule(
        self, record: Record, request: DecisionRequest, action: OperatorAction, orphan: bool
    ) -> Step:
        if isinstance(action.kind, Resolution):
            output = None
            if action.kind is Resolution.HAPPENED:
                [output] = await self._checked(record, False, action.output)
            return partial(decisions.resolve, request, action.kind, output)
        require_history(self._engine.store, record.id)
        managed = record.managed_by is not None and record.state is not State.SUCCEEDED
        if managed and record.step == UNDO_STEP:
            managed = await is_sent_for_its_write(self._engine, record)
        # A record that was imported with no task queue has no worker to send it.
        detached = orphan and not managed and record.task_queue != ""
        if action.kind == "retry":
            return partial(decisions.retry, request, detached)
        new = None
        if action.value is not UNSET:
            new = NewInput(*await self._checked(record, True, action.value))
        return partial(decisions.redo, request, new, detached)

    async def checked_output(self, record: Record, value: Any) -> str:
        """`value` as the record's stored output. Raises `Refused` if it is wrong or unchecked."""
        if record.command not in self._commands and not record.task_queue:
            raise _unchecked(record, "no worker is known to have its command. Wait for one")
        return (await self._checked(record, False, value))[0]

    async def _checked(self, record: Record, is_input: bool, value: Any) -> list[str]:
        """Check and encode `value`: here if the command is known, and otherwise on a worker."""
        if (fn := self._commands.get(record.command)) is not None:
            known = (self._engine.codec, definition_of(fn), record, value)
            return list(await checked_input(*known)) if is_input else [await checked_output(*known)]
        if self._client is None:
            raise _unchecked(record, "Temporal was not reached. Set TEMPORAL_ADDRESS")
        try:
            async with self._worker_checks:
                client = client_for(self._client, record.namespace)
                encoded: list[str] = await client.execute_workflow(
                    wire.CONVERT,
                    args=[record.id, is_input, value],
                    id=f"{wire.CONVERT}:{uuid.uuid4()}",
                    task_queue=wire.system_queue(record.task_queue),
                    execution_timeout=_WORKER_WAIT,
                )
        except WorkflowFailureError as error:
            why = f"no worker of task queue {record.task_queue!r} answered. Start one"
            raise Refused.of(error) or _unchecked(record, why) from None
        return encoded

    async def _report(
        self, before: Record, record: Record, action: OperatorAction, dry_run: bool
    ) -> Report:
        if record.detached:
            message = (
                f"Nobody is waiting for it, so the workflow {send_workflow_id(record)} sends it, "
                f"on a worker of task queue {record.task_queue}."
            )
        elif record.state is State.PENDING and record.step == UNDO_STEP:
            message = f"A worker sends attempt {record.attempt}, to undo {record.managed_by}."
        elif record.state is State.PENDING and record.managed_by and not record.waiters:
            message = (
                f"Attempt {record.attempt} is for the delayed message {record.managed_by} to "
                "send. If that was cancelled or has expired, nothing is sent."
            )
        elif record.state is State.PENDING:
            message = f"Attempt {record.attempt} is for its caller to send."
        elif record.state is State.FAILED_RETRYABLE and record.retry_at and not record.unwanted:
            if record.managed_by or (await waiting_for(self._client, [record]))[record.id]:
                message = (
                    "Its Backoff has attempts left, so a caller that still waits sends it again "
                    "by itself."
                )
            else:
                message = (
                    "No workflow is waiting for it, so its Backoff sends it only if a caller asks "
                    f"again. {advice.next_step(record)}"
                )
        else:
            message = advice.next_step(record)
        result = "would_apply" if dry_run else "applied"
        return report_on(record, result, message, warning=_warning(before, action))


def refusal_code(error: Refused | RecordLocked | DamagedRecord) -> str:
    """The code of an error that stops the decision about one record, and no other."""
    if isinstance(error, Refused):
        return error.code
    return RefusalCode.LOCKED if isinstance(error, RecordLocked) else RefusalCode.DAMAGED


def _warning(record: Record, action: OperatorAction) -> str:
    return advice.redo_warning(record) if action.kind == "redo" else ""


def _unchecked(record: Record, why: str) -> Refused:
    return Refused(
        f"The value could not be checked, since {why}, or say where {record.command} is: "
        "--import MODULE:COMMAND, or Control(commands=[…]).",
        code=RefusalCode.UNCHECKED_VALUE,
    )
