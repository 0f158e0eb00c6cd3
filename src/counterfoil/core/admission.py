"""What happens when a caller arrives at a record: the only place where a call is allowed."""

from functools import partial
from typing import NamedTuple

from counterfoil.core import accepted, evidence, holders, ids, waiters
from counterfoil.core.fingerprint import share_a_hash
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
from counterfoil.core.undo_state import InSaga, Undo
from counterfoil.core.values import State

RESTORED = "the store is on hold after a restore, and may have forgotten this write"
ADOPTED = "an earlier try ran before Counterfoil was adopted, and may have written"
_FROM_CALLER = (
    *("own_key", "fingerprint", "input", "timeout", "managed_by"),
    *("namespace", "task_queue", "workflow_id", "step"),
)


class Caller(NamedTuple):
    """Who is asking for a write.

    Attributes:
        step: Names the workflow's step. It is the same on an activity retry, a wake-up or a reset.
        activity: Names the activity. It is the same on an activity retry.
        activity_try: Temporal's count of that activity's attempts.
        waits: Whether the step parks after a failure, and wants to be woken.
        predates: Whether an earlier try may have called before Counterfoil was adopted.
        managed_by: The delayed message that is asking, if it is one.
        saga: What the step says of its saga, if it is in one.
        holds: False if it only sends the write for an operator.
    """

    namespace: str = ""
    task_queue: str = ""
    workflow_id: str | None = None
    step: str = ""
    activity: str = ""
    activity_try: int = 1
    waits: bool = False
    predates: bool = False
    managed_by: str | None = None
    saga: InSaga | None = None
    holds: bool = True

    @property
    def waiter(self) -> Waiter | None:
        if not self.waits or self.workflow_id is None:
            return None
        return Waiter(self.namespace, self.workflow_id, self.step)

    def of_item(self, index: int) -> "Caller":
        """The caller of one item of this caller's list."""
        namespace, task_queue, workflow_id, step = self[:4]
        return tuple.__new__(
            Caller, (namespace, task_queue, workflow_id, f"{step}/{index}", *self[4:])
        )

    def follows_unseen_try(self, record: Record) -> bool:
        """Whether this activity has had a try since the one that last claimed `record`."""
        claim = record.claim
        seen = claim.activity_try if claim and claim.activity == self.activity else 0
        return self.activity_try > seen + 1


class ClaimRequest(NamedTuple):
    """A caller's request to make a write. Most fields go into a new `Record` under the same names.

    Attributes:
        token: Is unique to this request, so that it can recognise its own claim.
        may_call: If false, the caller only looks at the record.
        leaves: The caller will not wait for a call that is in progress, and wants to be woken.
    """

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
    leaves: bool = False
    undo: Undo | None = None

    @property
    def asker(self) -> holders.Asker:
        caller, (_, name, again) = self.caller, self.undo or (None, None, False)
        # A saga that does not know of the undo would not tell it what to wait for, so it holds the
        # write for good.
        in_saga = caller.saga is not None and (name is None or caller.saga.undoable)
        return holders.Asker(caller.step, in_saga, name, again, caller.holds)


def matches(request: ClaimRequest, record: Record) -> bool:
    """Whether the request's input is the record's, or one that a redo has replaced."""
    # A record that was imported without its input has no fingerprint, and matches any.
    if record.fingerprint in (request.fingerprint, ""):
        return True
    # A write that is not going to be handed out has no input to conflict with.
    if record.undo and holders.entry(request.asker, record) is not holders.Entry.USUAL:
        return True
    # An input that is still stored is compared in full by the engine, which is more exact.
    gone = record.earlier if record.input is not None else (record.fingerprint, *record.earlier)
    return any(share_a_hash(request.fingerprint, known) for known in gone)


def admit(request: ClaimRequest, record: Record | None, at: Moment) -> Change | None:
    """Claim the record if a call is allowed. A request with another input changes nothing."""
    if record is not None and not matches(request, record):
        return None
    has_holders = request.undo or request.caller.saga is not None or (record and record.undo)
    rule = partial(_admit_holder if has_holders else _admit, request)
    return waiters.told(request.caller.waiter, rule, record, at, in_mid_call=request.leaves)


def _admit_holder(request: ClaimRequest, record: Record | None, at: Moment) -> Change | None:
    """As `_admit`, for a write that has an undo or that a saga has asked for."""
    asker, caller = request.asker, request.caller
    entry = holders.entry(asker, record)
    if entry in (holders.Entry.REFUSED, holders.Entry.WAIT):
        return None
    if record is not None and holders.may_be_stale(asker, record, at):
        return holders.marked_restored(record)
    if record is None or entry is holders.Entry.USUAL:
        return holders.noted(asker, record, _admit(request, record, at))
    if not request.may_call:
        return None
    if entry is holders.Entry.FIRST:
        return holders.noted(asker, record, _admit(request, None, at))
    new = {name: getattr(request, name) for name in ("input", "fingerprint", "own_key", "timeout")}
    for name in ("namespace", "task_queue", "workflow_id", "step", "managed_by"):
        new[name] = getattr(caller, name)
    opened = holders.begin_again(record, at.now, **new)
    claimed = _admit(request, opened.record, at) or opened
    return holders.noted(asker, record, opened._replace(record=claimed.record))


def _admit(request: ClaimRequest, record: Record | None, at: Moment) -> Change | None:
    now = at.now
    if record is None:
        return _first(request, at) if request.may_call else None
    if record.unclaimed:
        return Change(_with_first_caller(record, request, at))
    match record.state:
        case State.ACCEPTED:
            return evidence.expire(record, at)
        case State.DISPATCHING if record.claim and record.claim.token != request.token:
            caller = request.caller
            # Temporal has started this activity again, so it has given up on the earlier try.
            retried = (
                record.claim.activity == caller.activity != ""
                and record.claim.activity_try < caller.activity_try
            )
            return evidence.expire(record, at, given_up=retried)
        case State.PENDING | State.FAILED_RETRYABLE if from_backup(record, at):
            return Change(_possibly_called(record, request, RESTORED, now, now))
        case State.FAILED_RETRYABLE if (
            request.caller.predates
            and record.claim
            and record.claim.in_shadow
            and request.caller.follows_unseen_try(record)
        ):
            return Change(_possibly_called(record, request, ADOPTED, now, now + request.timeout))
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
        case State.ACCEPTED:
            return accepted.next_look(record, now, is_woken=request.caller.waiter is not None)
        case State.AMBIGUOUS if record.unknown and record.terms.hold_for(request.terms.target):
            lookup_at = None if request.terms.settle is None else record.unknown.lookup_at
            times = [t for t in (_resend_at(request, record, now), lookup_at) if t is not None]
            return min(times, default=None)
    return None


def _resend_at(request: ClaimRequest, record: Record, now: float) -> float | None:
    if not record.terms.hold_for(request.terms.target):
        return None
    # The deploy that made the call and the one that resends it must both declare the window.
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
        return Change(_possibly_called(record, request, ADOPTED, at.now, at.now + request.timeout))
    if at.hold is not None:
        return Change(_possibly_called(record, request, RESTORED, at.now, at.now))
    return Change(record)


def _with_first_caller(record: Record, request: ClaimRequest, at: Moment) -> Record:
    """A record that evidence made, with what only a caller can tell. Nothing is claimed."""
    first = _first(request, at).record
    unknown = record.unknown and record.unknown._replace(lookup_at=at.now, lookups=0)
    return record._replace(
        **{name: getattr(first, name) for name in _FROM_CALLER},
        provider_key=ids.provider_key(record.id, record.generation, request.own_key),
        terms=CallGuarantees(settle=request.terms.settle, target=request.terms.target),
        unknown=unknown,
        unclaimed=False,
        rest_until=0.0,
    )


def _possibly_called(
    record: Record, request: ClaimRequest, reason: str, now: float, quiet_at: float
) -> Record:
    """`record` as unknown, since a call that the store never saw may have been made.

    Nothing was declared for that call, so only a lookup that finds the write can settle it.
    """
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
