"""The engine: it runs a command against its record, and calls the command at most once."""

import asyncio
import itertools
import os
import secrets
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.common.loops import backoff
from counterfoil.core import evidence, holders, reports
from counterfoil.core.admission import ClaimRequest, admit, matches, next_try
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import DamagedRecord, InvalidCommand, RecordLocked, StoreError
from counterfoil.core.limits import Held
from counterfoil.core.record import TRANSACTIONAL, Applied, Change, Moment, Record
from counterfoil.core.values import State
from counterfoil.engine import answers, holding, transactional
from counterfoil.engine.attempt import clock
from counterfoil.engine.call import CallTask
from counterfoil.engine.codec import Context, as_line
from counterfoil.engine.earlier_writes import require_standing
from counterfoil.engine.inputs import defaults
from counterfoil.engine.inputs.comparing import matching_fingerprint
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import CommandResult, Job
from counterfoil.engine.lookups import look_up
from counterfoil.engine.observer import Point, Repeat
from counterfoil.engine.recorder import Recorder

# After an outage of the store, a worker whose claim has expired may be about to save its result.
_LATE_SAVE_SECONDS = 2.0
# How long a stopping engine waits past the last deadline, for saves and for calls that overran.
_DRAIN_SECONDS = 10.0

_token_numbers = itertools.count()


class Engine(Recorder):
    """Runs commands. A worker and its shards share one. `Control` and the tester have theirs.

    It needs no Temporal client, and leaves opening and closing the store to its owner.

    Args:
        store: Keeps the records.
        converter: The user's data converter, through which all that is stored passes.
        observer: Is told of each call and each change of state.
        notifier: Wakes the workflows that wait. Without one, a worker's sweep wakes them.
        crash_hook: Is called at each `Point`, and may raise to simulate a crash there.
    """

    _last_deadline = 0.0

    def input_for(
        self, fn: Callable[..., Any], payloads: Sequence[Payload], context: Context
    ) -> CommandInput:
        """The input of the command `fn`, from payloads that were converted for `context`."""
        return CommandInput(definition_of(fn), self.codec.converter(context), payloads)

    async def run(self, job: Job) -> CommandResult:
        """Call the command if its record allows a call, and return the output.

        Raises:
            CommandFailed: There is no output. Its `state` says what is known of the write.
            CommandUndone: The write is no longer wanted.
            CommandConflict: The command id is on record with another input.
            DuplicateCommand: The write was made by another step, and repeats are set to fail.
            InvalidCommand: The input is wrong, and nothing was stored or sent.
            StoreError: The store cannot be used now. It is safe to run the job again.
        """
        try:
            return await self._run(job)
        except asyncio.CancelledError:
            # A worker that stops cancels each activity once, but its caller still needs an answer.
            if not (self.stopping and job.outlast_cancel):
                raise
        return await self._run(job)

    async def _run(self, job: Job) -> CommandResult:
        deadline = clock() + job.timeout
        request, kept_defaults = job.prepared or await self.request_for(job)
        if job.caller.saga is not None:
            await require_standing(self, request)
        self.reached(Point.BEFORE_CLAIM, request.id)
        is_gated = await self.gates.apply_to(job.input.definition)
        claim = self._claim_with_permit if is_gated else self._try_to_claim
        request, applied, asked_at = await claim(job, request)
        record = applied.record
        if not (record and record.claim and record.claim.token == request.token):
            if record is not None and record.state is State.DISPATCHING:
                self.observer.repeated(Repeat.IN_PROGRESS, record)
            return await self._answer(job, request, applied, deadline)

        # Counted from before the store read its clock, this is never later than the store's time.
        remaining = record.claim.deadline - applied.now if record.state is State.DISPATCHING else 0
        expires = min(asked_at + remaining, self.gates.last_moment(request.token))
        self.note_claim(expires)
        self.reached(Point.AFTER_CLAIM, record.id)
        return await self.finish(job, request, record, expires, kept_defaults, deadline)

    async def answer_repeat(self, job: Job, request: ClaimRequest, found: Applied) -> CommandResult:
        """The rest of `run`, for a success that `request` has found and does not change."""
        return await self._answer(job, request, found, 0.0)

    def note_claim(self, expires: float) -> None:
        """Have `drain` wait for a call that may run until `expires`."""
        self._last_deadline = max(self._last_deadline, expires)

    async def finish(
        self,
        job: Job,
        request: ClaimRequest,
        record: Record,
        expires: float,
        kept_defaults: bool,
        deadline: float,
    ) -> CommandResult:
        """The rest of `run`, once `record` is claimed: call, save the outcome, and answer."""
        kind = transactional.TransactionalCall if job.input.definition.transactional else CallTask
        call = kind(self, job, request, record, expires, kept_defaults)
        try:
            applied = await call.outcome()
        finally:
            self.gates.end(request.token, *call.sign_of_life())
            if call.cancelled and not job.outlast_cancel:
                raise asyncio.CancelledError
        done = applied.record
        if (
            done
            and done.settled_by == request.token
            and call.payload is not None
            and not done.unwanted
        ):
            answers.require_deliverable(done, job.max_output_bytes)
            return CommandResult(call.payload, call.output, done.id, done.attempt, False)
        try:
            return await self._answer(job, request, applied, 0.0 if call.cancelled else deadline)
        except Exception as error:
            if error.__cause__ is not None and call.error is not None:
                error.__cause__.__traceback__ = call.error.__traceback__
                # Temporal records the cause, as it was stored. Error trackers follow the context.
                error.__context__, error.__suppress_context__ = call.error, False
            raise

    async def drain(self, grace: float = _DRAIN_SECONDS) -> None:
        """Let each call reach its own deadline, wait `grace` seconds more, and cancel the rest."""
        self.stopping = True
        await self.wait_for_tasks(max(self._last_deadline - clock(), 0.0) + grace)
        await self.gates.give_back()
        await self.close()

    async def request_for(self, job: Job) -> tuple[ClaimRequest, bool]:
        """The request for a claim, and whether its input holds generated defaults.

        All of it is read from the input now, before the function has a chance to change that.
        """
        given = job.input
        command_id, fingerprint, own_key = given.identify(job.command_id)
        guarantees = given.definition.guarantees(given.args)
        if not self.store.keeps_history:
            guarantees = guarantees._replace(resend_within=None, backoff=None)
        [token] = new_tokens(1)
        if given.definition.transactional:
            if problem := transactional.unsupported(given.definition, self.store):
                raise InvalidCommand(problem)
            token = TRANSACTIONAL + token
        codec, payloads, generated, stored = self.codec, given.payloads, given.generated, None
        if generated:
            payloads = defaults.keep(payloads, generated)
        elif given.json and codec.stores_json:
            stored = as_line(given.json)
        request = ClaimRequest(
            command_id,
            given.definition.name,
            fingerprint,
            stored or await codec.encode_payloads(payloads, job.context or job.caller_context),
            own_key,
            guarantees,
            job.caller,
            token,
            job.timeout,
            undo=given.definition.undo,
        )
        return request, bool(generated)

    async def _claim_with_permit(
        self, job: Job, request: ClaimRequest
    ) -> tuple[ClaimRequest, Applied, float]:
        """As `_try_to_claim`, for a write that a pause, a breaker or a limit may hold back."""
        gates, route = self.gates, holding.route_of(self.gates, job)
        permit = None if job.shared_call is not None else await gates.take_now(route, job.timeout)
        if permit is None:
            # A repeat, or a record that allows no call, is answered without a wait.
            looked = await self._try_to_claim(job, request, holding.admit_without_claim)
            request, (_, record, now), _ = looked
            is_claimed = holding.has_claim(request, record)
            if not (is_claimed or holding.would_claim(request, record, Moment(now))):
                return looked
            answer = await holding.wait_for_permit(self, job, route, record)
            if isinstance(answer, Held):
                if is_claimed:
                    # A set made this claim, but its reply was lost.
                    await self.save(request.id, partial(reports.released, request.token, True))
                self.observer.held_back(request.command, answer.cause)
                raise holding.held_back(job, request.id, record, answer)
            permit = answer
        gates.permits[request.token], is_claimed = permit, False
        try:
            claimed = await self._try_to_claim(job, request)
            is_claimed = holding.has_claim(request, claimed[1].record)
            return claimed
        finally:
            if not is_claimed:
                gates.end(request.token)

    async def _try_to_claim(
        self,
        job: Job,
        request: ClaimRequest,
        admit: Callable[[ClaimRequest, Record | None, Moment], Change | None] = admit,
    ) -> tuple[ClaimRequest, Applied, float]:
        """The request as the record knows it, the store's reply, and when the store was asked.

        Every try has the same token, so a claim whose reply was lost is recognised as our own.
        """
        waits, give_up = backoff(0.02, 5.0), clock() + min(job.timeout / 4, 5.0)
        try:
            while True:
                asked_at, rule = clock(), partial(admit, request)
                try:
                    applied = await self.update(request.id, rule, transaction=job.transaction)
                except StoreError as error:
                    wait = next(waits)
                    if isinstance(error, DamagedRecord | RecordLocked) or clock() + wait >= give_up:
                        raise
                    await asyncio.sleep(wait)
                    continue
                except asyncio.CancelledError:
                    # A worker that stops cancels its activities, but lets those that began end.
                    if self.stopping and job.outlast_cancel and clock() < give_up:
                        continue
                    raise
                if applied.record is None or matches(request, applied.record):
                    return request, applied, asked_at
                known = await matching_fingerprint(self.codec, job.input, applied.record)
                request = request._replace(fingerprint=known)
        except (DamagedRecord, RecordLocked):
            # Nothing was written, so there is no claim to release.
            raise
        except (StoreError, asyncio.CancelledError):
            # The claim may have committed without our hearing of it. Release it, or it expires as
            # AMBIGUOUS and needs an operator.
            rule = partial(reports.released, request.token, self.store.keeps_history)
            self.spawn(self.save(request.id, rule))
            raise

    async def _answer(
        self, job: Job, request: ClaimRequest, applied: Applied, deadline: float
    ) -> CommandResult:
        """Answer from the record, after waiting for an outcome that is about to be known.

        No call starts here, since part of the time that the caller allowed for it is gone.
        """
        began, waits = clock(), backoff(0.01, 0.5, 1.5)
        request, lookup = request._replace(may_call=False), None
        while True:
            _, record, now = applied
            if record is None:
                raise StoreError(f"The record {request.id} was deleted while it was in use.")
            if record.undo and (obstacle := holders.obstacle(request.asker, record, now)):
                raise obstacle
            if record.state is State.SUCCEEDED:
                return await answers.recorded(self, job, record)
            if clock() >= deadline:
                break
            definition = job.input.definition
            if definition.transactional and await transactional.end_if_abandoned(self, record, now):
                applied = await self.update(record.id, partial(admit, request))
                continue
            has_source = definition.lookup or record.confirmed or record.accepted_until
            if has_source and lookup is None and evidence.lookup_due(record, now):
                lookup = self.spawn(look_up(self, job.fn, definition, record.id))
            looking = lookup is not None and not lookup.done()
            if not looking and not _outcome_is_near(request, record, now):
                break
            if job.may_wait is not None and not job.may_wait(clock() - began):
                # The caller asks again later. One that can be woken is woken before that.
                rule = partial(admit, request._replace(leaves=True))
                _, record, now = applied = await self.update(record.id, rule)
                if record is None or record.state is State.SUCCEEDED or record.unwanted:
                    continue
                raise await answers.failure(self.codec, job, request, record, now, left_early=True)
            if job.heartbeat is not None:
                job.heartbeat()
            if lookup is not None and looking:
                await asyncio.wait([lookup], timeout=0.5)
            else:
                await asyncio.sleep(next(waits))
            applied = await self.update(record.id, partial(admit, request))
        raise await answers.failure(self.codec, job, request, record, now)


def new_tokens(count: int) -> list[str]:
    prefix = _token_prefix(os.getpid())
    return [f"{prefix}{number:x}" for number in itertools.islice(_token_numbers, count)]


@cache
def _token_prefix(process_id: int) -> str:
    """Random for each process. Asking for random bytes for each claim would release the GIL."""
    return secrets.token_hex(12)


def _outcome_is_near(request: ClaimRequest, record: Record, now: float) -> bool:
    """Whether a call, a lookup or a late save is likely to change `record` soon."""
    unknown = record.unknown
    if record.state is not State.AMBIGUOUS or unknown is None:
        return record.state is State.DISPATCHING
    if unknown.looking and unknown.lookup_at is not None and unknown.lookup_at > now:
        return True
    return (
        record.reason == evidence.STOPPED
        and now < record.updated_at + _LATE_SAVE_SECONDS
        and not request.caller.waits
        and next_try(request, record, now) is None
    )
