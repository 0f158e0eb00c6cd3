"""The activities for the parts of an operator's decision that need the command's own code."""

import asyncio
import contextlib
from collections import defaultdict
from functools import partial
from typing import Any

from temporalio import activity

from counterfoil.core import decisions
from counterfoil.core.decisions import DecisionRequest, Resolution
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import (
    DamagedRecord,
    DuplicateCommand,
    RecordLocked,
    RefusalCode,
    Refused,
)
from counterfoil.core.record import Record, Step
from counterfoil.engine.inputs.comparing import stored_input
from counterfoil.engine.job import Job
from counterfoil.engine.operator_values import checked_input, checked_output, require_history
from counterfoil.store.protocol import read
from counterfoil.temporal import wire
from counterfoil.temporal.messages import DecisionSignal
from counterfoil.temporal.worker.runtime import Command, WorkerRuntime, heartbeating


class OperatorActivities:
    def __init__(self, runtime: WorkerRuntime) -> None:
        self._runtime = runtime
        self._engine = runtime.engine

    @activity.defn(name=wire.DECIDE_ACTIVITY)
    async def decide(self, signals: list[dict[str, Any]]) -> list[str | None]:
        """Apply the decisions that came as signals. Returns why each was refused, if it was."""
        changed: list[Record] = []
        # One record's decisions are applied in the order in which they came.
        locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def apply(signal: DecisionSignal) -> str | None:
            async with locks[command_id := signal.command_id or ""]:
                try:
                    rule = await self._rule_for(signal)
                    applied = await self._engine.update(command_id, rule, wake=False)
                except (Refused, DamagedRecord, RecordLocked) as error:
                    return error.message
            changed.extend(filter(None, [applied.record]))
            return None

        refusals = await asyncio.gather(*(apply(DecisionSignal(**fields)) for fields in signals))
        await self._engine.deliver(changed)
        return refusals

    async def _rule_for(self, signal: DecisionSignal) -> Step:
        assert signal.command_id is not None and signal.attempt is not None
        request = DecisionRequest(signal.command_id, signal.attempt, signal.by, signal.reason)
        if signal.outcome is None:
            require_history(self._engine.store, signal.command_id)
            return partial(decisions.retry, request, False)
        resolution, output = Resolution(signal.outcome), None
        if resolution is Resolution.HAPPENED:
            [output] = await self.convert(signal.command_id, False, signal.output)
        return partial(decisions.resolve, request, resolution, output)

    @activity.defn(name=wire.CONVERT)
    async def convert(self, command_id: str, is_input: bool, value: Any) -> list[str]:
        """Check and encode a value for an operator's program that does not have the command."""
        record, fn = await self._load(command_id)
        codec, definition = self._engine.codec, definition_of(fn)
        if is_input:
            return list(await checked_input(codec, definition, record, value))
        return [await checked_output(codec, definition, record, value)]

    @activity.defn(name=wire.SEND)
    async def send(self, command_id: str) -> None:
        """Run a record from its stored input, because an operator asked for that."""
        record, fn = await self._load(command_id)
        try:
            given = await stored_input(self._engine.codec, definition_of(fn), record)
        except DecodeError as error:
            raise Refused(
                f"The stored input of {command_id} cannot be read: {error}.",
                code=RefusalCode.BAD_VALUE,
            ) from None
        job = Job(
            fn,
            given,
            self._runtime.caller()._replace(holds=False),
            record.timeout or wire.DEFAULT_TIMEOUT,
            # Today's key function may make another id of this input.
            command_id=command_id,
            context=(record.namespace, record.workflow_id),
            outlast_cancel=True,
            check_output=False,
        )
        # A duplicate means that a caller came back and sent it.
        with contextlib.suppress(DuplicateCommand):
            async with heartbeating():
                await self._engine.run(job)

    async def _load(self, command_id: str) -> tuple[Record, Command]:
        record = decisions.existing(command_id, await read(self._engine.store, command_id))
        from_record = self._runtime.command_from_record
        described = await from_record(record) if from_record else None
        return record, described or self._runtime.command(record.command)
