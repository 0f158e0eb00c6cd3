"""What an operator may do to a record. Each decision names its attempt, and acts once."""

import math
import shlex
from enum import StrEnum
from typing import NamedTuple

from counterfoil.common.text import trimmed
from counterfoil.core.advice import next_step
from counterfoil.core.errors import Refused
from counterfoil.core.record import Cause, Change, Decision, Moment, Record
from counterfoil.core.transitions import (
    from_backup,
    move,
    next_attempt,
    to_retryable,
    to_succeeded,
)
from counterfoil.core.values import PARKED, State

MAX_EARLIER_FINGERPRINTS = 100


class Resolution(StrEnum):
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
    sealed: str
    fingerprint: str


def retry(order: DecisionRequest, detached: bool, record: Record | None, at: Moment) -> Change:
    """One more attempt. With `detached`, it is sent even though no caller is left."""
    record = _named(order, record)
    noted = _noted(order, "retry", at)
    if record.state is State.PENDING and detached and not record.detached:
        return Change(record._replace(detached=True, rest_until=0.0), (), noted)
    _require(record, "retried", record.state is State.FAILED_RETRYABLE)
    _require_not_forgotten(record, at)
    change = next_attempt(
        record,
        State.PENDING,
        Cause.RETRY,
        at.now,
        new_key=record.new_key,
        tries=0,
        detached=detached,
    )
    return change._replace(decisions=noted)


def resolve(
    order: DecisionRequest,
    outcome: Resolution,
    output: str | None,
    record: Record | None,
    at: Moment,
) -> Change:
    record = _named(order, record)
    state = record.state
    match outcome:
        case Resolution.HAPPENED:
            lacks_output = state is State.SUCCEEDED and record.output is None and not record.erased
            _require(record, "resolved", state in PARKED or lacks_output)
            record = to_succeeded(record, at.now, output)
        case Resolution.NOT_HAPPENED:
            in_doubt = state in PARKED and (
                state is not State.FAILED_RETRYABLE or from_backup(record, at)
            )
            _require(record, "resolved as not happened", in_doubt)
            _require_deadline_passed(record, at.now)
            record = to_retryable(record, at.now, reason="an operator said that it did not happen")
        case Resolution.ABANDON:
            _require(record, "abandoned", state in PARKED or state is State.PENDING)
            reason = "an operator gave up on it"
            if record.unknown:
                reason += ", and whether it happened is unknown"
            record = move(record, State.DLQ, at.now, reason=reason, retry_at=None, detached=False)
    return Change(record, (), _noted(order, outcome, at))


def redo(
    order: DecisionRequest, new: NewInput | None, detached: bool, record: Record | None, at: Moment
) -> Change:
    """Make the write again, as a new generation, perhaps with corrected input."""
    record = _named(order, record)
    if not order.reason.strip():
        raise Refused("A redo makes a write again, so it needs a reason.")
    _require(record, "redone", record.state in (State.SUCCEEDED, State.DLQ, State.FAILED_RETRYABLE))
    _require_not_forgotten(record, at)
    _require_deadline_passed(record, at.now)
    if record.input is None and new is None:
        raise Refused(f"The store does not have the input of {record.id}: give it with --input.")
    replaced = None
    if new is not None:
        replaced = record.input
        earlier = (*record.earlier, record.fingerprint)[-MAX_EARLIER_FINGERPRINTS:]
        record = record._replace(input=new.sealed, fingerprint=new.fingerprint, earlier=earlier)
    # After giving up on an unknown call, the old key is all that stands against a double write.
    new_key = record.unknown is None
    record = record._replace(redone=record.attempt + 1)
    if record.state is State.SUCCEEDED:
        # The delayed message that made the write has finished, and would never send this.
        record = record._replace(managed_by=None)
    change = next_attempt(
        record, State.PENDING, Cause.REDO, at.now, new_key=new_key, tries=0, detached=detached
    )
    return change._replace(decisions=_noted(order, "redo", at, replaced))


def existing(command_id: str, record: Record | None) -> Record:
    if record is None:
        raise Refused(f"There is no record {command_id}. To see the ids, run: counterfoil list")
    return record


def _named(order: DecisionRequest, record: Record | None) -> Record:
    record = existing(order.id, record)
    if record.attempt != order.attempt:
        raise Refused(
            f"{record.id} is at attempt {record.attempt} ({record.state}), so a decision about "
            f"attempt {order.attempt} was ignored."
        )
    return record


def _require(record: Record, verb: str, allowed: bool) -> None:
    if not allowed:
        raise Refused(f"{record.id} is {record.state}, and cannot be {verb}. {next_step(record)}")


def _require_not_forgotten(record: Record, at: Moment) -> None:
    if record.state is State.FAILED_RETRYABLE and from_backup(record, at):
        raise Refused(
            f"{record.id} comes from a restored backup, and may have been retried since. Check the "
            f"provider, then run: counterfoil resolve {shlex.quote(record.id)} --not-happened"
        )


def _require_deadline_passed(record: Record, now: float) -> None:
    if record.unknown and record.claim and now < record.claim.deadline:
        raise Refused(
            f"The call of {record.id} may still arrive: its deadline is "
            f"{math.ceil(record.claim.deadline - now)} s away. Check the provider again after that."
        )


def _noted(
    order: DecisionRequest, kind: str, at: Moment, data: str | None = None
) -> tuple[Decision, ...]:
    by, reason = trimmed(order.by, 200), trimmed(order.reason)
    return (Decision(order.id, order.attempt, str(kind), by, at.now, reason, data),)
