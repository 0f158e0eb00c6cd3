"""One call, from its claim to its saved outcome. It goes on when its caller gives up on it."""

import asyncio
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.core import reports, waiters
from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import StoreError
from counterfoil.core.record import Applied, Record, Step
from counterfoil.core.values import State
from counterfoil.engine.attempt import ACTIVE_CALL, ActiveCall, clock
from counterfoil.engine.classify import classify
from counterfoil.engine.engine import Services
from counterfoil.engine.job import Job
from counterfoil.engine.observer import Point
from counterfoil.engine.outcome_codec import encode_error, encode_output

# How long an async call may go on after its deadline or a cancellation. A thread cannot be stopped.
GRACE = 30.0


class CallTask:
    def __init__(self, services: Services, job: Job, claimed: Record, expires: float) -> None:
        self.output: Any = None
        self.payload: Payload | None = None  # set if the call returned something that was kept
        self.traceback: TracebackType | None = None
        self.cancelled = False
        self._services = services
        self._job = job
        self._claimed = claimed
        self._running = ActiveCall(claimed, expires)
        self._calling = True
        self._result: Applied | Exception | None = None
        self._loop = asyncio.get_running_loop()
        self._wait: asyncio.Future[None] = self._loop.create_future()
        self._timers = [self._loop.call_later(expires - clock(), self._deadline_passed)]
        self._watcher: asyncio.Task[None] | None = None
        self._task = services.spawn(self._fly())

    async def outcome(self) -> Applied:
        """The record once the call has ended or overrun. A cancellation only sets `cancelled`."""
        while self._result is None:
            try:
                await self._wait
            except asyncio.CancelledError:
                self.cancelled = True
                self._wait = self._loop.create_future()
                self._stop_soon()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    async def _fly(self) -> None:
        observer, claimed = self._services.observer, self._claimed
        try:
            with observer.attempting(claimed) as trace:
                step = await self._call(trace)
                observer.reached(Point.AFTER_CALL, claimed.id)
                # A success does not depend on the time, so it can skip the store's read.
                known = claimed if self.payload is not None and self._watcher is None else None
                applied = await self._services.save(claimed.id, self._noting(step), known)
                observer.saved(applied.record or claimed)
                observer.reached(Point.AFTER_SAVE, claimed.id)
                self._finish(applied)
        finally:
            if self._result is None:
                self._finish(self._unsaved())
            for timer in self._timers:
                timer.cancel()

    async def _call(self, trace: str | None) -> Step:
        job, claimed, codec = self._job, self._claimed, self._services.codec
        ACTIVE_CALL.set(self._running)
        began = clock()
        try:
            try:
                args = job.args
                if claimed.input != job.request.input:
                    # One provider key always goes with one input, and a redo may have corrected it.
                    args = await codec.decode(claimed.input or "", job.definition.arg_types)
                self.output = await job.call(args)
            finally:
                self._calling = False
                if self._watcher is not None:
                    self._watcher.cancel()
                if self._running.entered:
                    with suppress(Exception):  # a broken observer must not cost the outcome
                        self._services.observer.called(claimed, clock() - began)
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            self.traceback = error.__traceback__
            return partial(reports.failed, claimed, await self._failure(error))
        success, self.payload = await encode_output(codec, self.output, job.context)
        if trace is not None:
            success = success._replace(trace=trace)
        return partial(reports.succeeded, claimed, success)

    async def _failure(self, error: BaseException) -> reports.CallFailure:
        self._running.expires = 0.0
        if self._running.entered:
            failure = classify(error, self._job.definition)
        elif isinstance(error, DecodeError):
            reason = f"the stored input cannot be read, since {error}"
            return reports.CallFailure(State.FAILED_RETRYABLE, reason=reason)
        else:
            free = self._services.store.keeps_history
            failure = reports.CallFailure(
                State.FAILED_RETRYABLE, reason="no call was made", free=free
            )
        if isinstance(error, asyncio.CancelledError):
            return failure
        sealed = await encode_error(self._services.codec, error, self._job.context)
        return failure._replace(error=sealed)

    def _deadline_passed(self) -> None:
        self._running.expires = 0.0  # from here on, a call that has not begun never will
        if self._calling and self._running.entered:
            self._watcher = self._services.spawn(self._watch())
            self._stop_soon()
        elif self._calling:
            self._loop.call_soon(self._stop)
        # The caller must not wait for ever on a store that is down. The save goes on without it.
        self._timers.append(self._loop.call_later(5.0, lambda: self._finish(self._unsaved())))

    async def _watch(self) -> None:
        step = self._noting(partial(reports.still_running, self._claimed))
        while True:
            self._finish(await self._services.save(self._claimed.id, step))
            await asyncio.sleep(reports.RUNNING_LEASE / 4)

    def _stop_soon(self) -> None:
        if self._job.definition.is_async:
            self._timers.append(self._loop.call_later(GRACE, self._stop))

    def _stop(self) -> None:
        if self._calling:
            self._task.cancel()

    def _noting(self, step: Step) -> Step:
        # A caller that has had its answer learns of the rest by a wake-up.
        waiter = self._job.request.caller.waiter
        if waiter is None:
            return step
        return lambda record, at: waiters.noting(
            waiter
            if self._result is None and waiters.expects(waiter, self._claimed, record)
            else None,
            step,
            record,
            at,
        )

    def _finish(self, result: Applied | Exception) -> None:
        if self._result is None:
            self._result = result
            if not self._wait.done():
                self._wait.set_result(None)

    def _unsaved(self) -> StoreError:
        return StoreError(
            f"The outcome of {self._claimed.id} is not saved yet. The call will not be repeated."
        )
