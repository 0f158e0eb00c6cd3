"""Runs a command against its record: admit, call at most once, and answer."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.core import evidence, reports
from counterfoil.core.admission import Caller, admit, matches, next_try
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import DamagedRecord, StoreError
from counterfoil.core.record import Applied, Record
from counterfoil.core.values import State
from counterfoil.engine import answers
from counterfoil.engine.answers import CommandResult
from counterfoil.engine.attempt import clock
from counterfoil.engine.call import CallTask
from counterfoil.engine.engine import ClaimTransaction, Services
from counterfoil.engine.job import Invoke, Job, request_for, require_same_input
from counterfoil.engine.lookups import look_up
from counterfoil.engine.observer import Point, Repeat

# After an outage, the worker that was given up on may be about to save its result.
_LAST_WORD = 2.0


class Dispatcher:
    """`max_output_bytes` is the most that the callers' transport can carry."""

    def __init__(self, services: Services, max_output_bytes: int | None = None) -> None:
        self.services = services
        self._limit = max_output_bytes

    async def run(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any],
        caller: Caller,
        *,
        timeout: float,
        definition: Definition | None = None,
        payloads: Sequence[Payload] | None = None,
        invoke: Invoke | None = None,
        executor: Executor | None = None,
        gate: ClaimTransaction | None = None,
        pulse: Callable[[], None] | None = None,
        outlast_cancel: bool = False,
    ) -> CommandResult:
        """Return the command's output, or raise `CommandFailed` or another of the library's errors.

        Args:
            definition: Stands in for the one that `fn` was declared with.
            payloads: `args`, if they have been converted already.
            invoke: Calls `fn` with the arguments that it is given.
            executor: Where a sync `fn` runs, if there is no `invoke`.
            gate: Applies each step that may claim the record.
            pulse: Called now and then while waiting for another caller's outcome.
            outlast_cancel: A cancellation in mid-call always waits for the outcome. With this,
                the outcome is then returned or raised in place of the cancellation.
        """
        services, patience = self.services, clock() + timeout
        definition = definition or definition_of(fn)
        request = await request_for(services, definition, args, payloads, caller, timeout)
        context = (caller.namespace, caller.workflow_id)
        job = Job(fn, definition, args, request, context, invoke, executor)
        services.observer.reached(Point.BEFORE_CLAIM, request.id)
        applied, asked_at = await self._admit(job, gate)
        record = applied.record
        if not (record and record.claim and record.claim.token == request.token):
            if record is not None and record.state is State.DISPATCHING:
                services.observer.repeated(Repeat.IN_PROGRESS, record)
            return await self._answer(job, applied, patience, pulse)

        # Counted from before the store read its clock, so that it is never later than the store's.
        remaining = record.claim.deadline - applied.now if record.state is State.DISPATCHING else 0
        services.observer.reached(Point.AFTER_CLAIM, record.id)
        flight = CallTask(services, job, record, asked_at + remaining)
        try:
            applied = await flight.outcome()
        finally:
            if flight.cancelled and not outlast_cancel:
                raise asyncio.CancelledError
        done = applied.record
        if done and done.settled_by == request.token and flight.payload is not None:
            answers.require_deliverable(done, self._limit)
            return CommandResult(flight.output, done.id, done.attempt, False, flight.payload)
        try:
            return await self._answer(job, applied, 0.0 if flight.cancelled else patience, pulse)
        except Exception as error:
            if error.__cause__ is not None and flight.traceback is not None:
                error.__cause__.__traceback__ = flight.traceback
            raise

    async def _admit(self, job: Job, gate: ClaimTransaction | None) -> tuple[Applied, float]:
        """Try for the claim. Every try has the same token, so a lost reply is recognised."""
        services, delay = self.services, 0.02
        give_up = clock() + min(job.request.timeout / 4, 5.0)
        try:
            while True:
                request, asked_at = job.request, clock()
                try:
                    applied = await services.update(request.id, partial(admit, request), gate=gate)
                except StoreError as error:
                    if isinstance(error, DamagedRecord) or clock() + delay >= give_up:
                        raise
                    await asyncio.sleep(delay)
                    delay *= 2
                    continue
                if applied.record is None or matches(request, applied.record):
                    return applied, asked_at
                await require_same_input(services.codec, job, applied.record)
                job.request = request._replace(fingerprint=applied.record.fingerprint)
        except DamagedRecord:
            raise  # nothing was claimed, and nothing can be saved
        except (StoreError, asyncio.CancelledError):
            # The claim may have committed unseen. Say that no call was made, to spare a person.
            step = partial(reports.released, job.request.token, services.store.keeps_history)
            services.spawn(services.save(job.request.id, step))
            raise

    async def _answer(
        self, job: Job, applied: Applied, patience: float, pulse: Callable[[], None] | None
    ) -> CommandResult:
        """Wait for what is about to be known. No call starts here: its time has been used."""
        services, delay, looked = self.services, 0.01, False
        while True:
            _, record, now = applied
            if record is None:
                raise StoreError(f"The record {job.request.id} was deleted while it was in use.")
            if record.state is State.SUCCEEDED:
                return await answers.recorded(services, job, record, self._limit)
            if clock() >= patience:
                break
            if job.definition.lookup and not looked and evidence.lookup_due(record, now):
                looked = True
                lookup = services.spawn(look_up(services, job.fn, job.definition, record.id))
                while not lookup.done() and clock() < patience:
                    await asyncio.wait([lookup], timeout=0.5)
                    if pulse is not None:
                        pulse()
            elif _outcome_is_near(job, record, now):
                if pulse is not None:
                    pulse()
                await asyncio.sleep(delay)
                delay = min(delay * 1.5, 0.5)
            else:
                break
            request = job.request._replace(may_call=False)
            applied = await services.update(record.id, partial(admit, request))
        raise await answers.failure(services.codec, job, record, now)


def _outcome_is_near(job: Job, record: Record, now: float) -> bool:
    unknown = record.unknown
    if record.state is not State.AMBIGUOUS or unknown is None:
        return record.state is State.DISPATCHING
    if unknown.looking and unknown.lookup_at is not None and unknown.lookup_at > now:
        return True
    return (
        record.reason == evidence.STOPPED
        and now < record.updated_at + _LAST_WORD
        and not job.request.caller.waits
        and next_try(job.request, record, now) is None
    )
