"""The activity that runs one chunk of `execute_many`."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from temporalio import activity
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import CommandFailed, CounterfoilError, StoreError
from counterfoil.engine.answers import CommandResult
from counterfoil.engine.job import unfit_input
from counterfoil.temporal import wire
from counterfoil.temporal.worker.runtime import HEADER, WorkerRuntime, heartbeating

_REPLY_BYTES = 1_000_000

Item = tuple[int, Sequence[Payload]]


class Batches:
    def __init__(self, runtime: WorkerRuntime) -> None:
        self._runtime = runtime

    @activity.defn(name=wire.BATCH_ACTIVITY)
    async def run(self, packed: RawValue) -> RawValue:
        head, payloads = wire.unpack(packed)
        source = iter(payloads)
        items = [(index, list(islice(source, count))) for index, count in head["items"]]
        chunk = _Chunk(self._runtime, self._runtime.command(head["command"]), items)
        async with heartbeating():
            await chunk.run(head["concurrency"])
        return chunk.reply()


class _Chunk:
    def __init__(
        self, runtime: WorkerRuntime, fn: Callable[..., Any], items: Sequence[Item]
    ) -> None:
        header = HEADER.get()
        self._runtime = runtime
        self._fn = fn
        self._definition = definition_of(fn)
        self._items = items
        self._timeout = header["timeout"]
        self._caller = runtime.caller(activity.info(), header)
        context = (self._caller.namespace, self._caller.workflow_id)
        self._converter = runtime.services.codec.converter(context)
        self._results: dict[int, CommandResult | CounterfoilError] = {}
        self._trouble: Exception | None = None

    async def run(self, concurrency: int) -> None:
        """An item is claimed only when a slot is free, so a crash leaves few in doubt."""
        slots, todo = min(concurrency, len(self._items)), iter(self._items)
        # Threads start only as needed. One whose call overran must not keep its slot's next item.
        threads = ThreadPoolExecutor(len(self._items), thread_name_prefix="counterfoil-batch")
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(slots):
                    group.create_task(self._slot(todo, threads))
        finally:
            threads.shutdown(wait=False)
        if self._trouble is not None:
            raise self._trouble  # Temporal runs the chunk again, and the store answers for the done

    async def _slot(self, todo: Iterator[Item], threads: ThreadPoolExecutor) -> None:
        definition, caller = self._definition, self._caller
        for index, payloads in todo:
            if self._trouble is not None:
                return
            try:
                self._results[index] = await self._runtime.dispatcher.run(
                    self._fn,
                    self._arguments(payloads),
                    caller._replace(step=f"{caller.step}/{index}"),
                    timeout=self._timeout,
                    definition=definition,
                    payloads=payloads,
                    executor=threads,
                )
            except Exception as error:
                if isinstance(error, CounterfoilError) and not isinstance(error, StoreError):
                    self._results[index] = error
                else:
                    self._trouble = error

    def _arguments(self, payloads: Sequence[Payload]) -> list[Any]:
        try:
            return decode(self._converter, payloads, self._definition.arg_types)
        except DecodeError as misfit:
            raise unfit_input(self._definition, misfit) from None

    def reply(self) -> RawValue:
        """One entry for each item. Those that do not fit are asked for again, from the store."""
        entries: list[Any] = []
        outputs: list[Payload] = []
        room = _REPLY_BYTES
        for index, _ in self._items:
            result = self._results[index]
            entry: Any
            if isinstance(result, CommandResult):
                entry = [result.command_id, result.attempt, result.recorded]
                payload = result.payload or self._converter.to_payloads([result.output])[0]
                size = payload.ByteSize() + len(result.command_id) + 20
            else:
                facts = result.facts
                if isinstance(result, CommandFailed):
                    facts = facts | {"indexed": self._runtime.indexed}
                entry = {"type": result.type, "message": result.message, "facts": facts}
                payload, size = None, wire.json_payload(entry).ByteSize()
            if size > room and entries:
                entries.append(isinstance(result, CommandResult) and not result.recorded)
                continue
            room -= size
            entries.append(entry)
            if payload is not None:
                outputs.append(payload)
        return wire.pack(entries, outputs)
