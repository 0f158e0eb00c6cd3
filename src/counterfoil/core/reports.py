"""What a worker's report about its own call does to the record, however late the report comes.

In each rule, `claimed` is the record as it stood when that worker claimed it. If `record` is None,
a restored backup has lost it, and it is made again from `claimed`.
"""

from typing import Any, NamedTuple

from counterfoil.core import accepted, observations, waiters
from counterfoil.core.evidence import NOT_FOUND, end_lookup
from counterfoil.core.reconciling import ABSENT
from counterfoil.core.record import Change, Decision, Flag, Moment, Record
from counterfoil.core.transitions import move, to_ambiguous, to_retryable, to_succeeded
from counterfoil.core.values import UNSETTLED, State

# A worker's report that its call is still running holds for this many seconds.
RUNNING_LEASE = 10.0
# A caller that may come back for a late success has this many seconds, before it is flagged.
UNREAD_GRACE = 60.0
OVERRAN = "the call outlived its timeout"
_MAY_BE_ACCEPTED = (State.DISPATCHING, State.AMBIGUOUS, State.FAILED_RETRYABLE, State.PENDING)


class CallFailure(NamedTuple):
    """A call that did not return.

    Attributes:
        state: What the failure proves, if there was no earlier unknown call.
        error: The command's own error, as stored text.
        wait: The least number of seconds before an automatic retry.
        uncounted: The function was never entered, so it is retried without using up a `Backoff`.
        completes_within: For `ACCEPTED`, the seconds that the provider may take.

    The other fields are as on `RetryableFailure`, `AmbiguousOutcome` and `Accepted`.
    """

    state: State
    error: str | None = None
    reason: str | None = None
    wait: float = 0.0
    new_key: bool = False
    conclusive: bool = False
    uncounted: bool = False
    may_finish_later: bool = False
    reference: str | None = None
    completes_within: float | None = None


class CallSuccess(NamedTuple):
    """A write that was made. If its `output` could not be stored, `reason` says why."""

    output: str | None
    reason: str | None = None
    trace: str | None = None
    by_lookup: bool = False


def not_called(reason: str, may_retry: bool) -> CallFailure:
    return CallFailure(State.FAILED_RETRYABLE, reason=reason, uncounted=may_retry)


def succeeded(
    claimed: Record, success: CallSuccess, record: Record | None, at: Moment
) -> Change | None:
    """The call of `claimed` returned, or a lookup found its write."""
    record = record or claimed
    assert claimed.claim is not None
    token = "lookup" if success.by_lookup else claimed.claim.token
    made = record.state is State.SUCCEEDED or record.reversed
    if made and (success.by_lookup or record.settled_by == token):
        return None
    bare = record.settled_by == observations.BY_BARE_EVIDENCE
    if bare and record.state is State.SUCCEEDED and _has_claim(claimed, record):
        return Change(record._replace(output=success.output, settled_by=token, trace=success.trace))
    flag = _flag_for_success(claimed, record)
    settles = not made and claimed.attempt >= record.redone
    decisions: tuple[Decision, ...] = ()
    if success.by_lookup or flag or record.stamp != claimed.stamp:
        kind, by = ("found", "lookup") if success.by_lookup else ("late_success", "worker")
        kept = None if settles else success.output
        reason = f"attempt {claimed.attempt} made the write"
        decisions = (Decision(record.id, claimed.attempt, kind, by, at.now, reason, kept),)
    if flag and record.flag is not Flag.POSSIBLE_DUPLICATE:
        record = record._replace(flag=flag)
    if settles:
        record = to_succeeded(
            record,
            at.now,
            success.output,
            reason=success.reason,
            settled_by=token,
            trace=success.trace,
            unread_until=_unread_until(record, at.now),
        )
        if record.observed:
            record = observations.after_success(record)
    return Change(record, (), decisions)


def _unread_until(record: Record, now: float) -> float | None:
    """When to flag `record`, which is about to succeed, if no caller has got its output by then."""
    if record.unknown is None or record.state is not State.AMBIGUOUS:
        return None
    # A delayed message follows its record by itself, and a flag already calls for a person.
    if record.managed_by is not None or record.flag is not None:
        return None
    if record.undo and record.undo.command and record.unwanted:
        return None
    terms = record.terms
    if terms.settle is not None or terms.resend_within is not None:
        # A caller that cannot be woken was told to come back once the evidence would be in.
        return max(now, record.unknown.quiet_at + (terms.settle or 0.0)) + UNREAD_GRACE
    return now + UNREAD_GRACE if record.waiters else now + waiters.WAKE_GRACE


def flag_unread(record: Record | None, at: Moment) -> Change | None:
    """Flag a late success whose output no caller has come for."""
    if record is None or record.unread_until is None or record.unread_until > at.now:
        return None
    if record.flag is not None or waiters.owed(record):
        return None
    return Change(record._replace(flag=Flag.LATE_SUCCESS))


def failed(
    claimed: Record, failure: CallFailure, record: Record | None, at: Moment
) -> Change | None:
    """The call of `claimed` raised, or never began."""
    rule = _accepted if failure.state is State.ACCEPTED else _failed
    change = rule(claimed, failure, record or claimed, at.now)
    return change and change._replace(record=observations.after_call(change.record, at.now))


def _accepted(claimed: Record, failure: CallFailure, record: Record, now: float) -> Change | None:
    reference, within = failure.reference, failure.completes_within
    is_calling = record.state is State.DISPATCHING
    if claimed.attempt < record.chain:
        if _flag_for_success(claimed, record) is not Flag.LATE_SUCCESS:
            return _note_stray_call(claimed, record, now)
        # The retry has not been sent, and now must not be.
        record = record._replace(claim=claimed.claim, terms=claimed.terms)
    else:
        before, record = record, observations.after_acceptance(record, reference)
        if record.accepted_until is not None:
            # A lookup or another call of this write was first to report the acceptance.
            reference = record.reference or reference
            if not (is_calling and _has_claim(claimed, record)):
                record = record._replace(reference=reference)
                return None if record == before else Change(record)
    if (is_calling and not _has_claim(claimed, record)) or record.state not in _MAY_BE_ACCEPTED:
        return Change(accepted.noted(record, reference or record.reference, within, now))
    return Change(accepted.to_accepted(record, reference, within, now, new_key=False))


def _failed(claimed: Record, failure: CallFailure, record: Record, now: float) -> Change | None:
    unknown = failure.state is State.AMBIGUOUS
    fields: dict[str, Any] = {"error": failure.error, "reason": failure.reason}
    if failure.may_finish_later:
        fields["may_finish_later"] = True
    if record.state is State.SUCCEEDED and _has_claim(claimed, record):
        return _against_evidence(failure, record)
    if record.state is State.ACCEPTED and not failure.conclusive:
        return _note_stray_call(claimed, record, now) if unknown else None
    if not _is_open(claimed, record):
        not_made = record.state in (State.FAILED_RETRYABLE, State.UNDONE) and not record.reversed
        if unknown and _has_claim(claimed, record) and not_made:
            return Change(to_ambiguous(record, now, quiet_at=now, **fields))
        return _note_stray_call(claimed, record, now) if unknown else None
    if record.confirmed:
        if _refuses_the_write(failure, record):
            record = record.with_flag(Flag.CONTRADICTED)
        return Change(to_ambiguous(record, now, reason=observations.NEEDS_OUTPUT))
    if unknown:
        return Change(to_ambiguous(record, now, quiet_at=now, **fields))
    if record.attempt > record.chain and not failure.conclusive:
        fields["reason"] = "a resend failed, which says nothing of the first call"
        return Change(to_ambiguous(record, now, wait=failure.wait, **fields))
    if failure.state is State.FAILED_RETRYABLE:
        fields |= {"wait": failure.wait, "uncounted": failure.uncounted, "new_key": failure.new_key}
        return Change(to_retryable(record, now, **fields))
    return Change(move(record, failure.state, now, unknown=None, **fields))


def _against_evidence(failure: CallFailure, record: Record) -> Change | None:
    """The call failed, after the provider had reported that its write was made."""
    by_evidence = record.settled_by in (observations.BY_EVIDENCE, observations.BY_BARE_EVIDENCE)
    if by_evidence and _refuses_the_write(failure, record):
        return Change(record.with_flag(Flag.CONTRADICTED))
    return None


def _refuses_the_write(failure: CallFailure, record: Record) -> bool:
    """Whether `failure` is for good, and not only about a resend."""
    return failure.state is State.DLQ and (failure.conclusive or record.attempt == record.chain)


def acceptance_found(
    asked: Record, began: float, failure: CallFailure, record: Record | None, at: Moment
) -> Change | None:
    """A lookup of the record `asked` found that the provider is still working on the write."""
    if record is None or record.stamp != asked.stamp:
        return None
    if record.accepted_until is not None:
        record = record._replace(reference=record.reference or failure.reference)
        return end_lookup(asked, began, False, record, at)
    reason = "a lookup found that the provider has accepted the write"
    decision = Decision(record.id, record.attempt, "accepted", "lookup", at.now, reason)
    change = failed(record, failure, record, at)
    return change and change._replace(decisions=(decision,))


def refusal_found(
    asked: Record, failure: CallFailure, record: Record | None, at: Moment
) -> Change | None:
    """A lookup of the record `asked` found that the provider had refused the write."""
    if record is None or record.stamp != asked.stamp:
        return None
    reason = "a lookup found that the provider refused the write"
    decision = Decision(record.id, record.attempt, "refused", "lookup", at.now, reason)
    change = failed(record, failure, record, at)
    return change and change._replace(decisions=(decision,))


def still_running(claimed: Record, record: Record | None, at: Moment) -> Change | None:
    """The call is past its deadline and has not ended, so nothing automatic may overlap it."""
    record = record or claimed
    if record.state is State.ACCEPTED:
        return _note_stray_call(claimed, record, at.now)
    # A "not found" was believed only because this call was taken to have ended.
    not_found = _has_claim(claimed, record) and record.reason in (NOT_FOUND, ABSENT)
    if not _is_open(claimed, record) and not not_found:
        return _note_stray_call(claimed, record, at.now)
    quiet_at = at.now + RUNNING_LEASE
    if record.state is State.AMBIGUOUS and record.unknown:
        unknown = record.unknown._replace(quiet_at=quiet_at)
        return Change(record._replace(unknown=unknown, reason=OVERRAN))
    return Change(to_ambiguous(record, at.now, quiet_at=quiet_at, reason=OVERRAN))


def released(token: str, may_retry: bool, record: Record | None, at: Moment) -> Change | None:
    """If a claim with `token` did commit, its worker never learned of it and made no call."""
    if record is None or record.claim is None or record.claim.token != token:
        return None
    failure = not_called("the worker lost touch with the store, and did not call", may_retry)
    return failed(record, failure, record, at)


def _has_claim(claimed: Record, record: Record) -> bool:
    return record.claim is not None and record.claim == claimed.claim


def _is_open(claimed: Record, record: Record) -> bool:
    """Whether the record is still waiting for the outcome of this very call."""
    return _has_claim(claimed, record) and record.state in (State.DISPATCHING, *UNSETTLED)


def _flag_for_success(claimed: Record, record: Record) -> Flag | None:
    """The flag that a success of `claimed` calls for, given what has been decided since."""
    if claimed.attempt >= record.chain:
        given_up = record.state in (State.FAILED_RETRYABLE, State.USER_ACTION_REQUIRED, State.DLQ)
        # A write that has an undo needs no person, since that undo now runs.
        given_up |= record.state is State.UNDONE and not (record.undo and record.undo.command)
        return Flag.LATE_SUCCESS if given_up else None
    retry_not_sent = record.claim is None and record.attempt == claimed.attempt + 1
    if retry_not_sent and claimed.attempt >= record.redone:
        return Flag.LATE_SUCCESS
    return Flag.POSSIBLE_DUPLICATE


def _note_stray_call(claimed: Record, record: Record, now: float) -> Change | None:
    """Flag a record if an old call may have written after a new attempt was allowed."""
    if claimed.attempt >= record.chain or record.flag is Flag.POSSIBLE_DUPLICATE:
        return None
    reason = f"attempt {claimed.attempt} was still calling after it was given up on"
    decision = Decision(record.id, claimed.attempt, "late_call", "worker", now, reason)
    return Change(record._replace(flag=Flag.POSSIBLE_DUPLICATE), (), (decision,))
