"""The parts of an operator's decision that need the command's own code."""

import contextlib
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from temporalio import activity

from counterfoil.core import decisions, ids
from counterfoil.core.decisions import DecisionRequest, NewInput, Resolution
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import DuplicateCommand, InvalidCommand, Refused
from counterfoil.core.fingerprint import fingerprint
from counterfoil.core.record import Record, Step
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.job import meaning
from counterfoil.store.protocol import EffectStore, read
from counterfoil.temporal import wire
from counterfoil.temporal.worker.runtime import WorkerRuntime, heartbeating


def require_history(store: EffectStore, command_id: str) -> None:
    if not store.keeps_history:
        raise Refused(
            f"{command_id} cannot have another attempt, since this store keeps no attempt history. "
            "Make the write by hand and resolve it as happened, or move to a store that keeps one."
        )


async def checked_output(
    codec: StorageCodec, definition: Definition, record: Record, value: Any
) -> str:
    """`value`, sealed, if it can be read as the command's output."""
    context = (record.namespace, record.workflow_id)
    try:
        [output] = _as_types(codec, record, [value], [definition.output_type])
    except DecodeError as misfit:
        raise Refused(f"That is not an output of {record.command}: {misfit}.") from None
    return await codec.encode([output], context)


async def checked_input(
    codec: StorageCodec, definition: Definition, record: Record, value: Any
) -> NewInput:
    """`value`, or a list of the arguments if there are several, as a corrected input."""
    context = (record.namespace, record.workflow_id)
    several = len(definition.parameters) != 1
    if several and not isinstance(value, list | tuple):
        raise Refused(f"{record.command} takes several arguments: give them as a list.")
    try:
        args = _as_types(codec, record, list(value) if several else [value], definition.arg_types)
        command_id = definition.command_id(args)
        digest = fingerprint(meaning(definition, args, codec.converter(context)))
    except (DecodeError, InvalidCommand) as error:
        why = getattr(error, "message", f"{error}.")
        raise Refused(f"That is not an input of {record.command}: {why}") from None
    if command_id != record.id:
        raise Refused(f"That input belongs to {command_id}. A redo of {record.id} keeps its key.")
    return NewInput(await codec.encode(args, context), digest)


def _as_types(codec: StorageCodec, record: Record, values: list[Any], types: Any) -> list[Any]:
    converter = codec.converter((record.namespace, record.workflow_id))
    try:
        # Temporal's own form of None passes for any type, so it goes as JSON.
        payloads = [
            wire.json_payload(None) if value is None else converter.to_payloads([value])[0]
            for value in values
        ]
    except Exception as error:
        raise DecodeError(f"it cannot be serialised ({type(error).__name__})") from None
    return decode(converter, payloads, types)


class Operations:
    """The activities behind signals and `Control`."""

    def __init__(self, runtime: WorkerRuntime) -> None:
        self._runtime = runtime
        self._services = runtime.services

    @activity.defn(name=wire.DECIDE_ACTIVITY)
    async def decide(self, orders: list[dict[str, Any]]) -> list[str | None]:
        """Apply the decisions that came as signals. Returns why each was refused, if it was."""
        refusals: list[str | None] = []
        for given in orders:
            try:
                await self._services.update(given["command_id"], await self._step(given))
                refusals.append(None)
            except Refused as refusal:
                refusals.append(refusal.message)
        return refusals

    async def _step(self, given: dict[str, Any]) -> Step:
        order = DecisionRequest(given["command_id"], given["attempt"], given["by"], given["reason"])
        if given["outcome"] is None:
            require_history(self._services.store, order.id)
            return partial(decisions.retry, order, False)
        outcome, output = Resolution(given["outcome"]), None
        if outcome is Resolution.HAPPENED:
            record, fn = await self._load(order.id)
            codec = self._services.codec
            output = await checked_output(codec, definition_of(fn), record, given["output"])
        return partial(decisions.resolve, order, outcome, output)

    @activity.defn(name=wire.CONVERT)
    async def convert(self, command_id: str, is_input: bool, value: Any) -> list[str]:
        """Check a value for an operator's program that does not have the command."""
        record, fn = await self._load(command_id)
        codec, definition = self._services.codec, definition_of(fn)
        if is_input:
            return list(await checked_input(codec, definition, record, value))
        return [await checked_output(codec, definition, record, value)]

    @activity.defn(name=wire.SEND)
    async def send(self, command_id: str) -> None:
        """Run a record from its stored input, for an operator who asked for that."""
        record, fn = await self._load(command_id)
        definition = definition_of(fn)
        try:
            args = await self._services.codec.decode(record.input or "", definition.arg_types)
        except DecodeError as misfit:
            raise Refused(f"The stored input of {command_id} cannot be read: {misfit}.") from None
        # The record says which id this is, whatever today's key function makes of the input.
        pinned = dataclasses.replace(definition, key=lambda *_: ids.key_of(command_id))
        caller = self._runtime.caller(activity.info(), {})._replace(predates=False)
        timeout = record.timeout or wire.DEFAULT_TIMEOUT
        # A duplicate means that a caller came back and sent it.
        with contextlib.suppress(DuplicateCommand):
            async with heartbeating():
                await self._runtime.dispatcher.run(
                    fn, args, caller, timeout=timeout, definition=pinned, outlast_cancel=True
                )

    async def _load(self, command_id: str) -> tuple[Record, Callable[..., Any]]:
        record = decisions.existing(command_id, await read(self._services.store, command_id))
        described = await self._runtime.from_record(record) if self._runtime.from_record else None
        return record, described or self._runtime.command(record.command)
