"""The activities behind `saga` and `undo`, and the worker's part in undos that outlive them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TypeVar

from temporalio import activity
from temporalio.common import RawValue

from counterfoil.common.loops import FailureLog
from counterfoil.core import advice, holders
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.core.plain_json import as_payloads
from counterfoil.core.record import Change, Moment, Record
from counterfoil.core.undo_state import Held
from counterfoil.core.values import State
from counterfoil.sagas import messages, rules
from counterfoil.sagas.messages import LetGo, Standing, packed, unpacked
from counterfoil.sagas.rules import Release, Verdict
from counterfoil.sagas.undoer import Undoer
from counterfoil.temporal.messages import Chunk
from counterfoil.temporal.worker.runtime import Command, WorkerRuntime, heartbeating

T = TypeVar("T")
R = TypeVar("R")

UNDOS_AT_ONCE = 16
_UPDATES_AT_ONCE = 200
_MAX_SWEPT_AT_ONCE = 100
_NEXT = {Verdict.MADE: "made", Verdict.UNKNOWN: "blocks", Verdict.NOT_MADE: ""}


class SagaActivities:
    def __init__(self, runtime: WorkerRuntime) -> None:
        self._runtime = runtime
        self._engine = runtime.engine
        self._undoer = Undoer(runtime.engine, self._command_of)
        self._swept: set[str] = set()
        self._failures = FailureLog("Undoing a write", "will be tried again")

    @activity.defn(name=messages.IDENTIFY)
    async def identify(self, given: RawValue) -> RawValue:
        """The id of each input in a `Chunk`, or None for one that can never have been sent."""
        chunk, info = Chunk.unpack(given), activity.info()
        fn, context = self._runtime.command(chunk.command), (info.namespace, info.workflow_id)
        found: list[tuple[str | None, str]] = []
        for _, sent in chunk.items:
            try:
                payloads = as_payloads(sent)
                command_id = self._engine.input_for(fn, payloads, context).identify().command_id
                found.append((command_id, ""))
            except InvalidCommand as error:
                found.append((None, error.message))
        return packed(found)

    @activity.defn(name=messages.CHECK)
    async def check(self, given: RawValue) -> None:
        """Check that some writes still stand, and mark them: a step with no undo comes next."""
        self._runtime.caller()
        writes, mark = unpacked(given)

        async def apply(pair: list[str]) -> None:
            await self._engine.update(pair[0], partial(rules.go_on, Held(*pair), mark))

        await _each(apply, writes, _UPDATES_AT_ONCE)

    @activity.defn(name=messages.LET_GO)
    async def let_go(self, given: RawValue) -> RawValue:
        request, by = LetGo(*unpacked(given)), self._runtime.caller().workflow_id
        blockers = [Held(*pair) for pair in request.blockers]
        rule = rules.undo_for_step if request.from_all else rules.let_go

        async def let_go_of(write: Held) -> Standing:
            if request.undo is None:
                verdict = await self._undoer.verdict_after_letting_go(write, by)
                why = {Verdict.MADE: "It was made", Verdict.UNKNOWN: "It may have been made"}
                text = f"{why[verdict]}, and has no undo." if verdict in why else ""
                return Standing(write.id, not text, text, _NEXT[verdict])
            release = Release(write, request.undo, by, blockers, request.behind, request.marks)
            applied = await self._engine.update(write.id, partial(rule, release))
            return _standing(write.id, applied.record)

        writes = [Held(*pair) for pair in request.writes]
        return packed(await _each(let_go_of, writes, _UPDATES_AT_ONCE))

    @activity.defn(name=messages.COMPLETE)
    async def complete(self, given: RawValue) -> None:
        """Check that some writes still stand, and then hold some for good."""
        self._runtime.caller()
        to_check, to_keep = unpacked(given)

        def check(write: Held, record: Record | None, at: Moment) -> Change | None:
            if holders.is_in_doubt(record, at):
                raise StoreError(f"The saga waits, since the store is on hold and has {write.id}.")
            return holders.still_stands(write, None, record)

        async def apply(rule: Callable[..., Change | None], pair: list[str]) -> None:
            await self._engine.update(pair[0], partial(rule, Held(*pair)))

        await _each(partial(apply, check), to_check, _UPDATES_AT_ONCE)
        await _each(partial(apply, rules.hold_for_good), to_keep, _UPDATES_AT_ONCE)

    @activity.defn(name=messages.UNDO)
    async def undo(self, given: RawValue) -> RawValue:
        """Try each write's undo once."""
        self._runtime.caller()

        async def advance(command_id: str) -> Standing:
            return _standing(command_id, await self._undoer.advance(command_id))

        async with heartbeating():
            return packed(await _each(advance, unpacked(given), UNDOS_AT_ONCE))

    def on_due(self, record: Record, now: float) -> None:
        """Go on with an undo that the sweep has found."""
        due = holders.due_at(record)
        if due is None or due > now or record.id in self._swept or self._engine.stopping:
            return
        if len(self._swept) < _MAX_SWEPT_AT_ONCE:
            self._swept.add(record.id)
            self._engine.spawn(self._advance_swept(record.id))

    async def _advance_swept(self, command_id: str) -> None:
        try:
            await self._undoer.advance(command_id)
        except Exception as error:
            self._failures.failed(error)
        finally:
            self._swept.discard(command_id)

    async def _command_of(self, record: Record) -> Command | None:
        runtime = self._runtime
        # On another task queue the command may use another account.
        home = (record.namespace, record.task_queue)
        if record.task_queue and home != (runtime.client.namespace, runtime.task_queue):
            return None
        from_record = runtime.command_from_record
        described = await from_record(record) if from_record else None
        return described or runtime.commands.get(record.command)


def _standing(command_id: str, record: Record | None) -> Standing:
    if record is None or record.state is State.UNDONE:
        return Standing(command_id, True, "")
    if not record.unwanted:
        return Standing(command_id, False, "Another caller holds it, so it is not undone.")
    following = "undo" if rules.needs_undo(record) else "waits"
    return Standing(command_id, False, advice.next_step(record), following)


async def _each(act: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int) -> list[R]:
    """`act` on every item. An error is raised only once all have ended."""
    slots = asyncio.Semaphore(at_once)

    async def one(item: T) -> R:
        async with slots:
            return await act(item)

    results: list[R] = []
    for result in await asyncio.gather(*map(one, items), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
