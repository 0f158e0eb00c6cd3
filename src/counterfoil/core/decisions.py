"""What an operator may do to a record. Each decision names its attempt, and acts once."""

import math
import shlex
from enum import StrEnum
from typing import NamedTuple

from counterfoil.common.text import trimmed
from counterfoil.core.advice import next_step
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.holders import require_wanted, with_undo
from counterfoil.core.record import Cause, Change, Decision, Flag, Moment, Record
from counterfoil.core.transitions import (
    from_backup,
    move,
    next_attempt,
    to_retryable,
    to_succeeded,
)
from counterfoil.core.undo_state import UNDO_STEP
from counterfoil.core.values import PARKED, State

MAX_EARLIER_FINGERPRINTS = 100


class Resolution(StrEnum):
    """What an operator says became of a write."""

    HAPPENED = "happened"
    NOT_HAPPENED = "not_happened"
    ABANDON = "abandon"


class DecisionRequest(NamedTuple):
    """Who decided, why, and about which attempt."""

    id: str
    attempt: int
    by: str
    reason: str


class NewInput(NamedTuple):
    """A corrected input, as the store keeps it."""

    encoded: str
    fingerprint: str


def retry(request: DecisionRequest, detached: bool, record: Record | None, at: Moment) -> Change:
    """One more attempt. With `detached`, it is sent even though no caller is left."""
    record = at_attempt(request, record)
    require_wanted(record, "retried")
    decision = _decision(request, "retry", at)
    # A write may be contradicted after its input was pruned, and then only a caller can send it.
    detached = detached and record.input is not None
    if record.state is State.PENDING and detached and not record.detached:
        return Change(record._replace(detached=True, rest_until=0.0), (), decision)
    _require(record, "retried", record.state is State.FAILED_RETRYABLE)
    _require_not_restored(record, at)
    change = next_attempt(
        record,
        State.PENDING,
        Cause.RETRY,
        at.now,
        new_key=record.new_key,
        tries=0,
        detached=detached,
    )
    return change._replace(decisions=decision)


def resolve(
    request: DecisionRequest,
    outcome: Resolution,
    output: str | None,
    record: Record | None,
    at: Moment,
) -> Change:
    """Record what an operator found at the provider, or that they gave up."""
    record = at_attempt(request, record)
    state = record.state
    code = _resolution_code(state, outcome)
    disputed = record.disputed and state in (State.SUCCEEDED, State.AMBIGUOUS, State.ACCEPTED)
    # A write that was abandoned while it waited for its output can be disputed too.
    disputed |= record.disputed and state is State.DLQ and outcome is Resolution.NOT_HAPPENED
    record = record.without_flag(Flag.CONTRADICTED)
    match outcome:
        case _ if disputed:
            record = _after_dispute(record, outcome, output, at.now)
        case Resolution.NOT_HAPPENED if record.confirmed:
            _require(record, "resolved as not happened", False, RefusalCode.CONTRADICTION)
        case Resolution.NOT_HAPPENED if state is State.ACCEPTED:
            _require(record, "resolved as not happened", False, RefusalCode.TOO_EARLY)
        case Resolution.HAPPENED if state is State.ACCEPTED:
            record = to_succeeded(record, at.now, output)
        case Resolution.HAPPENED if state is State.DLQ:
            # Its callers were told that it failed, and may have acted on that.
            flag = record.flag or Flag.LATE_SUCCESS
            record = to_succeeded(record, at.now, None if record.erased else output, flag=flag)
        case Resolution.HAPPENED if state is State.UNDONE and not record.reversed:
            record = to_succeeded(record, at.now, None if record.erased else output)
        case Resolution.HAPPENED:
            lacks_output = state is State.SUCCEEDED and record.output is None and not record.erased
            _require(record, "resolved", state in PARKED or lacks_output, code)
            record = to_succeeded(record, at.now, output)
        case Resolution.NOT_HAPPENED if state is State.DLQ and record.unknown:
            # It stays abandoned, so that only a redo sends it.
            _require_deadline_passed(record, at.now)
            reason = "an operator gave up on it, and then said that it did not happen"
            record = move(record, State.DLQ, at.now, reason=reason, unknown=None)
        case Resolution.NOT_HAPPENED:
            in_doubt = state in PARKED and (
                state is not State.FAILED_RETRYABLE or from_backup(record, at)
            )
            _require(record, "resolved as not happened", in_doubt, code)
            _require_deadline_passed(record, at.now)
            record = to_retryable(record, at.now, reason="an operator said that it did not happen")
        case Resolution.ABANDON:
            _require(record, "abandoned", state in (*PARKED, State.PENDING, State.ACCEPTED), code)
            reason = "an operator gave up on it"
            if record.unknown:
                reason += ", and whether it happened is unknown"
            record = move(record, State.DLQ, at.now, reason=reason, retry_at=None, detached=False)
    return Change(record, (), _decision(request, outcome, at))


def _after_dispute(record: Record, outcome: Resolution, output: str | None, now: float) -> Record:
    """`record`, of which the provider has said both things, once an operator has chosen one."""
    if outcome is Resolution.HAPPENED:
        return to_succeeded(record, now, None if record.erased else output)
    # The provider has an answer for this key, and may yet repeat that this generation wrote.
    record = record._replace(
        output=None, confirmed=False, unread_until=None, new_key=True, unwritten_through=-1
    )
    if record.state is State.SUCCEEDED and record.step != UNDO_STEP:
        # The delayed message that made the write may have finished, and would never send a retry.
        record = record._replace(managed_by=None)
    reason = "it was recorded as made, but the provider and an operator say that it failed"
    is_given_up = outcome is Resolution.ABANDON or record.state is State.DLQ
    state = State.DLQ if is_given_up else State.FAILED_RETRYABLE
    return move(record, state, now, reason=reason, unknown=None, retry_at=None)


def _resolution_code(state: State, outcome: Resolution) -> RefusalCode:
    """The code to give if a record in `state` cannot be resolved as `outcome`."""
    if state in (State.PENDING, State.DISPATCHING):
        return RefusalCode.WRONG_STATE
    agrees = (state is State.SUCCEEDED) == (outcome is Resolution.HAPPENED)
    return RefusalCode.ALREADY_APPLIED if agrees else RefusalCode.CONTRADICTION


def redo(
    request: DecisionRequest,
    new: NewInput | None,
    detached: bool,
    record: Record | None,
    at: Moment,
) -> Change:
    """Make the write again, as a new generation, perhaps with corrected input."""
    record = at_attempt(request, record)
    if not request.reason.strip():
        raise Refused(
            "A redo makes a write again, so it needs a reason.", code=RefusalCode.BAD_REQUEST
        )
    require_wanted(record, "redone")
    _require(record, "redone", record.state in (State.SUCCEEDED, State.DLQ, State.FAILED_RETRYABLE))
    _require_not_restored(record, at)
    _require_deadline_passed(record, at.now)
    if record.input is None and new is None:
        raise Refused(
            f"The store does not have the input of {record.id}: give it with --input.",
            code=RefusalCode.BAD_REQUEST,
        )
    replaced = None
    if new is not None:
        replaced = record.input
        earlier = (*record.earlier, record.fingerprint)[-MAX_EARLIER_FINGERPRINTS:]
        record = record._replace(input=new.encoded, fingerprint=new.fingerprint, earlier=earlier)
    # If the outcome is unknown, keep the provider key so that the provider can drop a duplicate.
    new_key = record.unknown is None
    record = record._replace(redone=record.attempt + 1)
    if record.state is State.SUCCEEDED:
        # The delayed message that made the write has finished, and would never send this.
        record = record._replace(managed_by=None)
        # There are then two writes, and a saga's undo would reverse only one.
        record = with_undo(record, kept=True) if record.undo else record
    change = next_attempt(
        record, State.PENDING, Cause.REDO, at.now, new_key=new_key, tries=0, detached=detached
    )
    return change._replace(decisions=_decision(request, "redo", at, replaced))


def existing(command_id: str, record: Record | None) -> Record:
    if record is None:
        raise Refused(
            f"There is no record {command_id}. To see the ids, run: counterfoil list",
            code=RefusalCode.NOT_FOUND,
        )
    return record


def at_attempt(request: DecisionRequest, record: Record | None) -> Record:
    record = existing(request.id, record)
    if record.attempt != request.attempt:
        raise Refused(
            f"{record.id} is at attempt {record.attempt} ({record.state}), so a decision about "
            f"attempt {request.attempt} was ignored.",
            code=RefusalCode.STALE_ATTEMPT,
        )
    return record


def _require(
    record: Record, verb: str, allowed: bool, code: RefusalCode = RefusalCode.WRONG_STATE
) -> None:
    if not allowed:
        raise Refused(
            f"{record.id} is {record.state}, and cannot be {verb}. {next_step(record)}", code=code
        )


def _require_not_restored(record: Record, at: Moment) -> None:
    if record.state is State.FAILED_RETRYABLE and from_backup(record, at):
        raise Refused(
            f"{record.id} comes from a restored backup, and may have been retried since. Check "
            "the provider. If the write is there, resolve it as happened. If it is not, "
            f"run: counterfoil resolve {shlex.quote(record.id)} --not-happened",
            code=RefusalCode.RESTORED,
        )


def _require_deadline_passed(record: Record, now: float) -> None:
    if record.unknown and record.claim and now < record.claim.deadline:
        raise Refused(
            f"The call of {record.id} may still arrive: its deadline is "
            f"{math.ceil(record.claim.deadline - now)} s away. Check the provider again then.",
            code=RefusalCode.TOO_EARLY,
        )


def _decision(
    request: DecisionRequest, kind: str, at: Moment, data: str | None = None
) -> tuple[Decision, ...]:
    by, reason = trimmed(request.by, 200), trimmed(request.reason)
    return (Decision(request.id, request.attempt, str(kind), by, at.now, reason, data),)
