"""The call of a transactional command, whose write commits together with its record.

Workflow files may import the engine, so the SQL store is imported only where it is used.
"""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from counterfoil.core import reports, transactional
from counterfoil.core.definition import Definition
from counterfoil.core.record import Applied, Record, Step
from counterfoil.core.values import State
from counterfoil.engine.attempt import clock
from counterfoil.engine.call import CallTask
from counterfoil.engine.outcome_codec import encode_error
from counterfoil.engine.recorder import Recorder
from counterfoil.store.protocol import EffectStore

if TYPE_CHECKING:
    from counterfoil.store.sql.command_pool import CommandPool, Lent
    from counterfoil.store.sql.store import SqlStore


def unsupported(definition: Definition, store: EffectStore) -> str | None:
    """Why `store` cannot run the command, if that is transactional."""
    if not definition.transactional:
        return None
    from counterfoil.store.sql import command_pool

    why = command_pool.unsupported(store, definition.is_async)
    return why and f"{definition.name} {why}."


class TransactionalCall(CallTask):
    """Saves a success inside the command's transaction, and a failure once that has rolled back."""

    _lent: "Lent | None" = None
    _failed = False
    _interrupted = False

    async def _call_and_save(self) -> None:
        async with AsyncExitStack() as self._stack:
            await super()._call_and_save()

    async def _arguments(self) -> Sequence[Any]:
        """The last step before the call, so the transaction begins here."""
        args = await super()._arguments()
        assert self._claimed.claim is not None
        lending = _pool(self._recorder).lend(self._job.input.definition.is_async)
        self._lent = lent = await self._stack.enter_async_context(lending)
        seconds = self._active.expires - clock()
        await lent.run(lent.transaction.begin, self._claimed.claim.token, seconds)
        self._active.connection = lent.connection
        return args

    async def _failure(self, error: BaseException) -> reports.CallFailure:
        self._failed, lent = True, self._lent
        if lent is None or not self._active.entered:
            return await super()._failure(error)
        cancelled = isinstance(error, asyncio.CancelledError)
        lent.still_in_use = cancelled and not self._job.input.definition.is_async
        self._interrupted = cancelled or lent.transaction.was_interrupted(error)
        if misuse := lent.transaction.misuse_behind(error):
            codec, context = self._recorder.codec, self._job.caller_context
            encoded = await encode_error(codec, misuse, context)
            return reports.CallFailure(State.FAILED_RETRYABLE, encoded)
        failure = await super()._failure(error)
        if failure.state in (State.FAILED_RETRYABLE, State.DLQ, State.USER_ACTION_REQUIRED):
            return failure
        return reports.CallFailure(State.FAILED_RETRYABLE, failure.error)

    async def _save(self, rule: Step, known: Record | None) -> Applied:
        claimed, lent = self._claimed, self._lent
        if lent is not None and not self._failed:
            fenced = partial(transactional.require_claim, claimed, rule)
            try:
                applied: Applied = await lent.run(lent.transaction.commit, claimed.id, fenced)
            except Exception as error:
                failed = partial(reports.failed, claimed, await self._failure(error))
                rule = partial(self._for_caller, failed)
            else:
                await self._stack.aclose()
                self._recorder.announce(applied)
                return applied
        await self._stack.aclose()
        if self._interrupted:
            rule = partial(self._for_caller, partial(transactional.cut_short, claimed))
        # The reply to COMMIT may have been lost. This write waits for that transaction's lock on
        # the record, and changes nothing if it did commit.
        rule = partial(transactional.if_claimed, claimed, rule)
        applied = await super()._save(rule, None)
        done = applied.record
        if done and claimed.claim and done.settled_by == claimed.claim.token:
            self._recorder.announce(applied._replace(before=claimed))
        return applied

    async def _report_overrun(self) -> None:
        rule = partial(self._for_caller, partial(transactional.cut_short, self._claimed))
        self._finish(await self._recorder.save(self._claimed.id, rule))

    def _cancel_after_grace(self) -> None:
        # No late result is worth waiting for, and the transaction may be holding locks.
        if self._job.input.definition.is_async:
            self._loop.call_soon(self._cancel)


async def end_if_abandoned(recorder: Recorder, record: Record, now: float) -> bool:
    """End a claim whose transaction is gone, so that nobody waits for a dead worker's deadline."""
    if record.claim is None or not transactional.should_have_begun(record, now):
        return False
    if await _pool(recorder).has_transaction(record.claim.token):
        return False
    applied = await recorder.update(record.id, partial(transactional.abandoned, record))
    return not transactional.has_claim(record, applied.record)


def _pool(recorder: Recorder) -> "CommandPool":
    if recorder.command_pool is None:
        from counterfoil.store.sql.command_pool import CommandPool

        recorder.command_pool = CommandPool(cast("SqlStore", recorder.store))
    return recorder.command_pool
