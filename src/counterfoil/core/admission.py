"""What happens when a caller arrives at a record: the only place where a call is allowed."""

from functools import partial
from typing import NamedTuple

from counterfoil.core import evidence, ids, waiters
from counterfoil.core.record import (
    AmbiguityState,
    CallGuarantees,
    Cause,
    Change,
    Claim,
    Moment,
    Record,
    Waiter,
)
from counterfoil.core.transitions import from_backup, move, next_attempt
from counterfoil.core.values import State

RESTORED = "the store is on hold after a restore, and may have forgotten this write"
ADOPTED = "an earlier try ran before Counterfoil was adopted, and may have written"


class Caller(NamedTuple):
    """Who is asking."""

    namespace: str = ""
    task_queue: str = ""
    workflow_id: str | None = None
    step: str = ""  # the same on an activity retry, a wake-up or a reset
    activity: str = ""  # the same on an activity retry
    activity_try: int = 1
    waits: bool = False  # it parks, and wants to be woken
    predates: bool = False  # it may have called before there was a store
    managed_by: str | None = None

    @property
    def waiter(self) -> Waiter | None:
        if not self.waits or self.workflow_id is None:
            return None
        return Waiter(self.namespace, self.workflow_id, self.step)


class ClaimRequest(NamedTuple):
    id: str
    command: str
    fingerprint: str
    input: str
    own_key: str | None
    terms: CallGuarantees
    caller: Caller
    token: str
    timeout: float
    may_call: bool = True


def matches(request: ClaimRequest, record: Record) -> bool:
    # A record that was imported without its input has no fingerprint.
    return record.fingerprint in (request.fingerprint, "") or request.fingerprint in record.earlier


def admit(request: ClaimRequest, record: Record | None, at: Moment) -> Change | None:
    """Claim the record if a call is allowed. A request with another input changes nothing."""
    if record is not None and not matches(request, record):
        return None
    return waiters.noting(request.caller.waiter, partial(_admit, request), record, at)


def _admit(request: ClaimRequest, record: Record | None, at: Moment) -> Change | None:
    now = at.now
    if record is None:
        return _first(request, at) if request.may_call else None
    match record.state:
        case State.DISPATCHING if record.claim and record.claim.token != request.token:
            caller = request.caller
            retried = (
                record.claim.activity == caller.activity != ""
                and record.claim.activity_try < caller.activity_try
            )
            return evidence.expire(record, at, given_up=retried)
        case State.PENDING | State.FAILED_RETRYABLE if from_backup(record, at):
            return Change(_doubted(record, request, RESTORED, now, now))
        case _ if not request.may_call:
            return None
        case State.PENDING:
            claim = _claim(request, now)
            return Change(
                move(
                    record, State.DISPATCHING, now, claim=claim, terms=request.terms, detached=False
                )
            )
        case State.FAILED_RETRYABLE if record.retry_at is not None and record.retry_at <= now:
            return next_attempt(
                record,
                State.DISPATCHING,
                Cause.BACKOFF,
                now,
                new_key=record.new_key,
                claim=_claim(request, now),
                terms=request.terms,
                tries=record.tries + 1,
            )
        case State.AMBIGUOUS if _resend_at(request, record, now) == now:
            claim = _claim(request, now)
            return next_attempt(record, State.DISPATCHING, Cause.RESEND, now, claim=claim)
    return None


def next_try(request: ClaimRequest, record: Record, now: float) -> float | None:
    """When this caller should look again, or None if nothing more happens by itself."""
    match record.state:
        case State.PENDING | State.DISPATCHING:
            return now
        case State.FAILED_RETRYABLE:
            return record.retry_at
        case State.AMBIGUOUS if record.unknown and record.terms.hold_for(request.terms.target):
            lookup_at = None if request.terms.settle is None else record.unknown.lookup_at
            times = [t for t in (_resend_at(request, record, now), lookup_at) if t is not None]
            return min(times, default=None)
    return None


def _resend_at(request: ClaimRequest, record: Record, now: float) -> float | None:
    if not record.terms.hold_for(request.terms.target):
        return None
    # Both the deploy that called and the one that resends must vouch for the window.
    return evidence.resend_at(record, now, request.timeout, request.terms.resend_within)


def _claim(request: ClaimRequest, now: float) -> Claim:
    caller = request.caller
    deadline = now + request.timeout
    return Claim(request.token, now, deadline, caller.step, caller.activity, caller.activity_try)


def _first(request: ClaimRequest, at: Moment) -> Change:
    caller = request.caller
    record = Record(
        id=request.id,
        command=request.command,
        state=State.DISPATCHING,
        attempt=1,
        generation=1,
        provider_key=ids.provider_key(request.id, 1, request.own_key),
        fingerprint=request.fingerprint,
        input=request.input,
        output=None,
        error=None,
        reason=None,
        flag=None,
        workflow_id=caller.workflow_id,
        created_at=at.now,
        updated_at=at.now,
        namespace=caller.namespace,
        task_queue=caller.task_queue,
        step=caller.step,
        timeout=request.timeout,
        claim=_claim(request, at.now),
        terms=request.terms,
        own_key=request.own_key,
        managed_by=caller.managed_by,
    )
    if caller.predates:
        return Change(_doubted(record, request, ADOPTED, at.now, at.now + request.timeout))
    if at.hold is not None:
        return Change(_doubted(record, request, RESTORED, at.now, at.now))
    return Change(record)


def _doubted(
    record: Record, request: ClaimRequest, reason: str, now: float, quiet_at: float
) -> Record:
    """A call that the store never saw has no terms: a lookup may find it, and nothing else."""
    lookup_at = None if request.terms.settle is None else now
    return move(
        record,
        State.AMBIGUOUS,
        now,
        claim=Claim("", now, quiet_at, request.caller.step, "", 0),
        terms=CallGuarantees(backoff=request.terms.backoff),
        unknown=AmbiguityState(now, quiet_at, lookup_at=lookup_at),
        retry_at=None,
        new_key=False,
        detached=False,
        reason=reason,
    )
