"""What a worker's word about its own call does to the record, however late it comes.

`claimed` is the record as it stood when that worker claimed it.
"""

from typing import Any, NamedTuple

from counterfoil.core.evidence import NOT_FOUND
from counterfoil.core.record import Change, Decision, Flag, Moment, Record
from counterfoil.core.transitions import move, to_ambiguous, to_retryable, to_succeeded
from counterfoil.core.values import State

RUNNING_LEASE = 10.0
OVERRAN = "the call outlived its timeout"


class CallFailure(NamedTuple):
    """A call that did not return. `state` is what it proves, taken alone."""

    state: State
    error: str | None = None
    reason: str | None = None
    wait: float = 0.0
    new_key: bool = False
    conclusive: bool = False
    free: bool = False  # the function was never entered, so a retry needs no decision


class CallSuccess(NamedTuple):
    output: str | None
    reason: str | None = None  # why there is no output
    trace: str | None = None
    by_lookup: bool = False


def succeeded(
    claimed: Record, success: CallSuccess, record: Record | None, at: Moment
) -> Change | None:
    record = record or claimed  # a restored backup may have lost it
    assert claimed.claim is not None
    token = "lookup" if success.by_lookup else claimed.claim.token
    if record.state is State.SUCCEEDED and (success.by_lookup or record.settled_by == token):
        return None
    flag = _surprise(claimed, record)
    settles = record.state is not State.SUCCEEDED and claimed.attempt >= record.redone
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
        )
    return Change(record, (), decisions)


def failed(
    claimed: Record, failure: CallFailure, record: Record | None, at: Moment
) -> Change | None:
    record = record or claimed
    now, unknown = at.now, failure.state is State.AMBIGUOUS
    told: dict[str, Any] = {"error": failure.error, "reason": failure.reason}
    if not _is_open(claimed, record):
        if unknown and _holds(claimed, record) and record.state is State.FAILED_RETRYABLE:
            return Change(to_ambiguous(record, now, quiet_at=now, **told))
        return _note_stray_call(claimed, record, now) if unknown else None
    if unknown:
        return Change(to_ambiguous(record, now, quiet_at=now, **told))
    if record.attempt > record.chain and not failure.conclusive:
        told["reason"] = "a resend failed, which says nothing of the first call"
        return Change(to_ambiguous(record, now, wait=failure.wait, **told))
    if failure.state is State.FAILED_RETRYABLE:
        return Change(
            to_retryable(
                record, now, wait=failure.wait, free=failure.free, new_key=failure.new_key, **told
            )
        )
    return Change(move(record, failure.state, now, unknown=None, **told))


def still_running(claimed: Record, record: Record | None, at: Moment) -> Change | None:
    """The call is past its deadline and has not ended, so nothing automatic may overlap it."""
    record = record or claimed
    # "Not found" was believed only because this call was taken to have ended.
    not_found = _holds(claimed, record) and record.reason == NOT_FOUND
    if not _is_open(claimed, record) and not not_found:
        return _note_stray_call(claimed, record, at.now)
    quiet_at = at.now + RUNNING_LEASE
    if record.state is State.AMBIGUOUS and record.unknown:
        unknown = record.unknown._replace(quiet_at=quiet_at)
        return Change(record._replace(unknown=unknown, reason=OVERRAN))
    return Change(to_ambiguous(record, at.now, quiet_at=quiet_at, reason=OVERRAN))


def released(token: str, free: bool, record: Record | None, at: Moment) -> Change | None:
    """If a claim with `token` did commit, its worker never learned of it and made no call."""
    if record is None or record.claim is None or record.claim.token != token:
        return None
    reason = "the worker lost touch with the store, and did not call"
    return failed(record, CallFailure(State.FAILED_RETRYABLE, reason=reason, free=free), record, at)


def _holds(claimed: Record, record: Record) -> bool:
    return record.claim is not None and record.claim == claimed.claim


def _is_open(claimed: Record, record: Record) -> bool:
    return _holds(claimed, record) and record.state in (State.DISPATCHING, State.AMBIGUOUS)


def _surprise(claimed: Record, record: Record) -> Flag | None:
    """What it means that the call of `claimed` may have written, given what was decided since."""
    if claimed.attempt >= record.chain:
        given_up = record.state in (State.FAILED_RETRYABLE, State.USER_ACTION_REQUIRED, State.DLQ)
        return Flag.LATE_SUCCESS if given_up else None
    only_pending = record.claim is None and record.attempt == claimed.attempt + 1
    if only_pending and claimed.attempt >= record.redone:
        return Flag.LATE_SUCCESS
    return Flag.POSSIBLE_DUPLICATE


def _note_stray_call(claimed: Record, record: Record, now: float) -> Change | None:
    if claimed.attempt >= record.chain or record.flag is Flag.POSSIBLE_DUPLICATE:
        return None
    reason = f"attempt {claimed.attempt} was still calling after it was given up on"
    decision = Decision(record.id, claimed.attempt, "late_call", "worker", now, reason)
    return Change(record._replace(flag=Flag.POSSIBLE_DUPLICATE), (), (decision,))
