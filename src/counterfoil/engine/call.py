"""One call, from its claim to its saved outcome."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.core import reports, waiters
from counterfoil.core.admission import ClaimRequest
from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import DamagedRecord, StoreError
from counterfoil.core.record import Applied, Change, Moment, Record, Step
from counterfoil.core.values import State
from counterfoil.engine import observing
from counterfoil.engine.attempt import ACTIVE_CALL, ActiveCall, clock
from counterfoil.engine.classify import classify
from counterfoil.engine.inputs.comparing import stored_input
from counterfoil.engine.inputs.legacy import is_legacy, legacy_fingerprint
from counterfoil.engine.job import Job
from counterfoil.engine.observer import Point
from counterfoil.engine.outcome_codec import encode_error, encode_output
from counterfoil.engine.recorder import Recorder

# An async call is cancelled this long after its deadline or its caller's cancellation.
GRACE = 30.0
# The caller waits this long past the deadline for the outcome to be saved. The save then goes on.
_SAVE_WAIT = 5.0


class CallTask:
    """Calls the command in a task of its own, so that the outcome is saved even if the caller goes.

    Attributes:
        output: What the function returned.
        payload: The output's payload. It is set only if the output could be stored.
        error: What the function raised, if it did.
        cancelled: Whether the caller was cancelled while it waited.
    """

    def __init__(
        self,
        recorder: Recorder,
        job: Job,
        request: ClaimRequest,
        claimed: Record,
        expires: float,
        has_generated_defaults: bool,
    ) -> None:
        self.output: Any = None
        self.payload: Payload | None = None
        self.error: BaseException | None = None
        self.cancelled = False
        self._recorder = recorder
        self._job = job
        self._request = request
        self._claimed = claimed
        self._has_generated_defaults = has_generated_defaults
        self._active = job.begun.active if job.begun else ActiveCall(claimed, expires)
        self._calling = True
        self._proven: reports.CallFailure | None = None
        self._result: Applied | Exception | None = None
        self._loop = asyncio.get_running_loop()
        self._finished: asyncio.Future[None] = self._loop.create_future()
        self._timers = [self._loop.call_later(expires - clock(), self._deadline_passed)]
        self._overrun_reporter: asyncio.Task[None] | None = None
        self._task = recorder.spawn(self._call_and_save())

    async def outcome(self) -> Applied:
        """The record once the call has ended or overrun. A cancellation only sets `cancelled`."""
        while self._result is None:
            try:
                await self._finished
            except asyncio.CancelledError:
                self.cancelled = True
                self._finished = self._loop.create_future()
                # A worker that stops cancels every activity, and their calls are still wanted.
                wanted = self._recorder.stopping or (
                    self._job.only_paused and self._job.only_paused()
                )
                if self._job.cancel_ends_call and not wanted:
                    self._cancel_after_grace()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    def sign_of_life(self) -> tuple[bool | None, float]:
        """Whether the provider seems to work, if it was called, and the wait that it asked for."""
        if not self._active.entered:
            return None, 0.0
        if self._proven is None:
            return not self._calling, 0.0
        is_down = self._proven.state in (State.FAILED_RETRYABLE, State.AMBIGUOUS)
        return not is_down, self._proven.wait

    async def _call_and_save(self) -> None:
        recorder, claimed, begun = self._recorder, self._claimed, self._job.begun
        attempting = begun.attempting if begun else recorder.observer.attempting(claimed)
        try:
            with attempting as trace:
                rule = await self._call(trace)
                recorder.reached(Point.AFTER_CALL, claimed.id)
                # Saving a success needs no exact time, so the store can skip its read.
                on_time = self.payload is not None and self._overrun_reporter is None
                rule = partial(self._for_caller, rule)
                applied = await self._save(rule, claimed if on_time else None)
                recorder.observer.saved(applied.record or claimed)
                recorder.reached(Point.AFTER_SAVE, claimed.id)
                if (done := applied.record) and (done.observed or done.accepted_until is not None):
                    applied = await self._held_against_evidence(applied)
                self._finish(applied)
        except DamagedRecord as error:
            self._finish(error)
        finally:
            self._finish_unsaved()
            for timer in self._timers:
                timer.cancel()

    async def _held_against_evidence(self, saved: Applied) -> Applied:
        definition, token = self._job.input.definition, self._request.token
        # The outcome is saved, and the next poll applies any evidence that cannot be read now.
        with suppress(StoreError):
            return await observing.after_call(
                self._recorder, definition, token, self.payload, saved
            )
        return saved

    async def _save(self, rule: Step, known: Record | None) -> Applied:
        return await self._recorder.save(self._claimed.id, rule, known)

    async def _call(self, trace: str | None) -> Step:
        """Call the command, and return the rule that records what came of it."""
        job, claimed = self._job, self._claimed
        ACTIVE_CALL.set(self._active)
        began = clock()
        try:
            try:
                if self._recorder.gates.permits and not job.begun:
                    await self._recorder.gates.before_call(self._request.token, job.timeout)
                self.output = await job.call(await self._arguments())
            finally:
                self._calling = False
                if self._overrun_reporter is not None:
                    self._overrun_reporter.cancel()
                if self._active.entered and not job.begun:
                    self._recorder.observer.called(claimed, clock() - began)
                    if self._recorder.on_call is not None:
                        self._recorder.on_call(claimed.id)
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            self.error = error
            self._proven = await self._failure(error)
            return partial(reports.failed, claimed, self._proven)
        codec = self._recorder.codec
        success, self.payload = (job.begun and job.begun.encoded()) or await encode_output(
            codec, job.input, self.output, job.caller_context
        )
        return partial(reports.succeeded, claimed, success._replace(trace=trace))

    async def _arguments(self) -> Sequence[Any]:
        """The record's own input. One provider key always goes with one input.

        It may differ from this caller's, since a redo can correct it.
        """
        given, claimed = self._job.input, self._claimed
        if claimed.input == self._request.input:
            return given.args
        # A payload codec may give other text each time for the same bytes.
        if not self._has_generated_defaults and claimed.fingerprint.endswith(given.bytes_hash()):
            return given.args
        try:
            return (await stored_input(self._recorder.codec, given.definition, claimed)).args
        except DecodeError:
            if is_legacy(claimed) and legacy_fingerprint(given) == claimed.fingerprint:
                return given.args
            raise

    async def _failure(self, error: BaseException) -> reports.CallFailure:
        self._active.expires = 0.0
        if self._active.entered:
            failure = classify(error, self._job.input.definition)
        elif isinstance(error, DecodeError):
            reason = f"the stored input cannot be read, since {error}"
            return reports.CallFailure(State.FAILED_RETRYABLE, reason=reason)
        else:
            failure = reports.not_called("no call was made", self._recorder.store.keeps_history)
        if isinstance(error, asyncio.CancelledError):
            return failure
        encoded = await encode_error(self._recorder.codec, error, self._job.caller_context)
        return failure._replace(error=encoded)

    def _deadline_passed(self) -> None:
        # From here on, a call that has not begun never will.
        self._active.expires = 0.0
        if self._calling and self._active.entered:
            self._overrun_reporter = self._recorder.spawn(self._report_overrun())
            self._cancel_after_grace()
        elif self._calling:
            self._loop.call_soon(self._cancel)
        self._timers.append(self._loop.call_later(_SAVE_WAIT, self._finish_unsaved))

    async def _report_overrun(self) -> None:
        """Keep telling the store that the call still runs, so that no resend overlaps it."""
        rule = partial(self._for_caller, partial(reports.still_running, self._claimed))
        while True:
            self._finish(await self._recorder.save(self._claimed.id, rule))
            await asyncio.sleep(reports.RUNNING_LEASE / 4)

    def _cancel_after_grace(self) -> None:
        # A thread cannot be interrupted.
        if self._job.input.definition.is_async:
            self._timers.append(self._loop.call_later(GRACE, self._cancel))

    def _cancel(self) -> None:
        if self._calling:
            self._task.cancel()

    def _for_caller(self, rule: Step, record: Record | None, at: Moment) -> Change | None:
        """Apply `rule`, and note that the caller learns the result, if it still waits for one."""
        waiter = self._job.caller.waiter
        if self._result is None and waiters.expects(waiter, self._claimed, record):
            return waiters.told(waiter, rule, record, at)
        return rule(record, at)

    def _finish(self, result: Applied | Exception) -> None:
        if self._result is None:
            self._result = result
            if not self._finished.done():
                self._finished.set_result(None)

    def _finish_unsaved(self) -> None:
        if self._result is None:
            name = self._claimed.id
            message = f"The outcome of {name} is not saved yet. The call will not be repeated."
            self._finish(StoreError(message))
