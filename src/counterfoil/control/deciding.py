"""Carries out an operator's decision: check it, write it, and only then wake the workflows."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any, Literal

from temporalio.client import Client, WorkflowFailureError

from counterfoil.common.text import trimmed
from counterfoil.control.callers import reset_advice, waiting_for
from counterfoil.control.views import Report, report_on
from counterfoil.core import advice, decisions
from counterfoil.core.decisions import DecisionRequest, NewInput, Resolution
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import Refused
from counterfoil.core.record import Change, Moment, Record, Step
from counterfoil.core.values import State
from counterfoil.engine.engine import Engine
from counterfoil.engine.operator_values import checked_input, checked_output, require_history
from counterfoil.store import Filter
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import client_for, send_workflow_id

UNSET: Any = object()
_PAGE = 100
_WORKER_WAIT = timedelta(seconds=15)


@dataclass(frozen=True)
class OperatorAction:
    """A decision, apart from the record that it is about."""

    kind: Literal["retry", "redo"] | Resolution
    by: str
    reason: str
    value: Any = UNSET  # an output, or a corrected input

    @property
    def sends(self) -> bool:
        return not isinstance(self.kind, Resolution)


class Decider:
    def __init__(
        self, client: Client | None, engine: Engine, commands: Mapping[str, Callable[..., Any]]
    ) -> None:
        self._client = client
        self._engine = engine
        self._commands = commands

    async def one(
        self, record: Record, attempt: int | None, ruling: OperatorAction, dry_run: bool
    ) -> Report:
        """Naming a record is permission to send it, even if it is an orphan."""
        if attempt is None:
            attempt = record.attempt
            if ruling.kind == "redo" and record.state is State.SUCCEEDED:
                await self._require_not_done(record, ruling)
        alone = ruling.sends and not (await waiting_for(self._client, [record]))[record.id]
        after = await self._apply(record, attempt, ruling, alone, dry_run)
        report = self._report(after, dry_run)
        if not dry_run:
            await self._engine.deliver([after])
        if after.detached or (ruling.kind is Resolution.HAPPENED and not dry_run):
            message = report.message + await reset_advice(self._client, record)
            report = replace(report, message=message)
        return report

    async def each(
        self,
        where: Filter,
        ruling: OperatorAction,
        dry_run: bool,
        orphans: bool,
        rate: float | None,
    ) -> AsyncGenerator[Report, None]:
        loop, after = asyncio.get_running_loop(), None
        next_at = loop.time()
        while page := await self._engine.store.find(where, after, _PAGE):
            after = page[-1].id
            waiting = await waiting_for(self._client, page if ruling.sends else [])
            moved: list[Record] = []
            try:
                for record in page:
                    if not dry_run and rate is not None and next_at > loop.time():
                        # Waiting workflows send as they are woken, so that is what is paced.
                        await self._engine.deliver(moved)
                        moved.clear()
                        await asyncio.sleep(next_at - loop.time())
                    alone = ruling.sends and not waiting[record.id]
                    report = await self._in_bulk(record, ruling, alone, orphans, dry_run, moved)
                    if report.result == "applied" and rate is not None:
                        next_at = max(next_at + 1 / rate, loop.time())
                    yield report
            finally:
                await self._engine.deliver(moved)

    async def _in_bulk(
        self,
        record: Record,
        ruling: OperatorAction,
        alone: bool,
        orphans: bool,
        dry_run: bool,
        moved: list[Record],
    ) -> Report:
        # The callers of a success did not give up on it, so a redo of one needs no permission.
        skipped = alone and not orphans and record.state is not State.SUCCEEDED
        try:
            await self._require_not_done(record, ruling)
            after = await self._apply(record, record.attempt, ruling, alone, dry_run or skipped)
        except Refused as refusal:
            return report_on(record, "refused", refusal.message)
        if skipped:
            message = (
                f"Nobody is waiting for it, and {record.workflow_id or 'its caller'} may have "
                "undone the order. To send it anyway, name it or pass --orphans."
            )
            return report_on(record, "orphan", message)
        if not dry_run:
            moved.append(after)
        return self._report(after, dry_run)

    async def _require_not_done(self, record: Record, ruling: OperatorAction) -> None:
        """A job that is run again meets records that have moved on. Its reason marks them."""
        if record.attempt > 1 and ruling.sends and ruling.reason:
            history = await self._engine.store.history(record.id)
            mark = (ruling.kind, trimmed(ruling.reason))
            if any((d.kind, d.reason) == mark for d in history.decisions):
                raise Refused(
                    f"{record.id} already had a {ruling.kind} for this reason. For another, give a "
                    "new reason."
                )

    async def _apply(
        self, record: Record, attempt: int, ruling: OperatorAction, alone: bool, dry_run: bool
    ) -> Record:
        step = await self._step(
            record, DecisionRequest(record.id, attempt, ruling.by, ruling.reason), ruling, alone
        )
        planned: list[Change | None] = []

        def as_seen(found: Record | None, at: Moment) -> Change | None:
            planned.append(step(found, at))
            # A late success keeps its attempt, and must not be redone as the failure that was seen.
            if found and found.state is not record.state:
                raise Refused(
                    f"{record.id} went from {record.state} to {found.state} meanwhile, so the "
                    "decision was not applied. Look at it again."
                )
            return None if dry_run else planned[-1]

        applied = await self._engine.update(record.id, as_seen, wake=False)
        return planned[-1].record if dry_run and planned[-1] else applied.record or record

    async def _step(
        self, record: Record, order: DecisionRequest, ruling: OperatorAction, alone: bool
    ) -> Step:
        if isinstance(ruling.kind, Resolution):
            output = None
            if ruling.kind is Resolution.HAPPENED:
                value = None if ruling.value is UNSET else ruling.value
                [output] = await self._checked(record, False, value)
            return partial(decisions.resolve, order, ruling.kind, output)
        require_history(self._engine.store, record.id)
        managed = record.managed_by is not None and record.state is not State.SUCCEEDED
        # A record that was imported with no task queue has no worker to send it.
        detached = alone and not managed and record.task_queue != ""
        if ruling.kind == "retry":
            return partial(decisions.retry, order, detached)
        new = None
        if ruling.value is not UNSET:
            new = NewInput(*await self._checked(record, True, ruling.value))
        return partial(decisions.redo, order, new, detached)

    async def _checked(self, record: Record, is_input: bool, value: Any) -> list[str]:
        """`value`, sealed by code that has the command's types: this process's, or a worker's."""
        if (fn := self._commands.get(record.command)) is not None:
            known = (self._engine.codec, definition_of(fn), record, value)
            return list(await checked_input(*known)) if is_input else [await checked_output(*known)]
        if self._client is None:
            raise _unchecked(record, "Temporal was not reached. Set TEMPORAL_ADDRESS")
        try:
            sealed: list[str] = await client_for(self._client, record.namespace).execute_workflow(
                wire.CONVERT,
                args=[record.id, is_input, value],
                id=f"{wire.CONVERT}:{uuid.uuid4()}",
                task_queue=wire.system_queue(record.task_queue),
                execution_timeout=_WORKER_WAIT,
            )
        except WorkflowFailureError as error:
            silence = f"no worker of task queue {record.task_queue!r} answered. Start one"
            raise Refused.of(error) or _unchecked(record, silence) from None
        return sealed

    def _report(self, record: Record, dry_run: bool) -> Report:
        if record.detached:
            message = (
                f"Nobody is waiting for it, so the workflow {send_workflow_id(record)} sends it, "
                f"on a worker of task queue {record.task_queue}."
            )
        elif record.state is State.PENDING and record.managed_by and not record.waiters:
            message = (
                f"Attempt {record.attempt} is for the delayed message {record.managed_by} to "
                "send. If that was cancelled or has expired, nothing is sent."
            )
        elif record.state is State.PENDING:
            message = f"Attempt {record.attempt} is for its caller to send."
        elif record.state is State.FAILED_RETRYABLE and record.retry_at is not None:
            message = "Its Backoff has attempts left, so its caller sends it again by itself."
        else:
            message = advice.next_step(record)
        return report_on(record, "would_apply" if dry_run else "applied", message)


def _unchecked(record: Record, why: str) -> Refused:
    return Refused(
        f"The value could not be checked, since {why}, or say where {record.command} is: "
        "--import MODULE:COMMAND, or Control(commands=[…])."
    )
