"""Pure rules that keep a due message in step with its destination command's record.

Only the record says whether the write was made, so the message's state is derived from it.
"""

from typing import Any

from counterfoil.core.advice import FLAG_MEANINGS
from counterfoil.core.record import Change, Flag, Record
from counterfoil.core.values import State
from counterfoil.delay.model.message import FINAL, IN_FLIGHT, MessageRow, MessageState
from counterfoil.delay.model.rules import moved

_RECHECK_AFTER = 2.0
# A worker that lacks the command or its codec may be about to be replaced.
UNUSABLE_RETRY = 15.0
UNUSABLE_GRACE = 600.0


def is_current(message: MessageRow, generation: int, now: float) -> bool:
    """Whether a publish that began for `generation` may go on."""
    return (
        message.generation == generation
        and message.state not in FINAL
        and message.deliver_at <= now
    )


def with_claim(
    message: MessageRow, before: Record | None, change: Change | None, now: float
) -> tuple[MessageRow, Change | None, bool]:
    """Return the new message, the record change to store, and whether the engine continues."""
    record = change.record if change else before
    if record is None or record.state is not State.DISPATCHING:
        return message, change, True
    if change is None or (before is not None and before.claim == record.claim):
        # Another caller's attempt is in progress. Waiting here would occupy a slot of the route.
        return message._replace(wake_at=now + _RECHECK_AFTER), change, False
    if _expired(message, now):
        if before is not None and before.state is State.AMBIGUOUS:
            return follow(message, before, None, now), None, False
        return moved(message, MessageState.EXPIRED, now), None, False
    assert record.claim is not None
    publishing = moved(
        message,
        MessageState.PUBLISHING,
        now,
        wake_at=record.claim.deadline,
        effect_id=record.id,
        attempt=record.attempt,
    )
    return publishing, change._replace(record=record._replace(managed_by=message.message_id)), True


def follow(message: MessageRow, record: Record, retry_in: float | None, now: float) -> MessageRow:
    """Update the message to match `record`. A resend or lookup is due in `retry_in` seconds."""
    message = message._replace(effect_id=record.id, effect_version=record.version)
    if message.attempt is None and record.undo and (record.unwanted or record.undo.restored):
        # The record is of a write that is being undone, so this message has yet to make its own.
        return _waiting(message, now, now + (retry_in or UNUSABLE_RETRY), _failure(record))
    match record.state:
        case State.SUCCEEDED if record.disputed:
            reason = FLAG_MEANINGS[Flag.CONTRADICTED]
            return _in_state(message, MessageState.UNCERTAIN, now, None, reason)
        case State.SUCCEEDED:
            made_by_message = message.attempt is not None and (
                record.attempt == message.attempt or record.claim is None
            )
            return moved(message, MessageState.PUBLISHED, now, recorded=not made_by_message)
        case State.DISPATCHING:
            return message._replace(wake_at=now + _RECHECK_AFTER)
        case State.AMBIGUOUS | State.ACCEPTED:
            wake_at = None if retry_in is None else now + retry_in
            return _in_state(message, MessageState.UNCERTAIN, now, wake_at, record.reason)
        case State.PENDING:
            return _waiting(message, now, now, None)
        case State.FAILED_RETRYABLE if record.retry_at is not None:
            return _waiting(message, now, record.retry_at, _failure(record))
    return _in_state(message, MessageState.DEAD_LETTER, now, None, _failure(record))


def held_back(
    reason: str, retry_in: float, message: MessageRow, record: Record | None, now: float
) -> MessageRow:
    """Update a message that a pause, a breaker or a limit holds back for `retry_in` seconds."""
    if record is not None:
        message = follow(message, record, retry_in, now)
        if message.state is not MessageState.RETRY_WAIT:
            return message
    return _waiting(message, now, now + retry_in, reason)


def refused(message: MessageRow, record: Record | None, reason: str, now: float) -> MessageRow:
    """The engine refused the input, so the message becomes a dead letter with no record."""
    if record is not None and message.state in IN_FLIGHT:
        # An earlier deployment may have accepted the input and made the call.
        followed = follow(message, record, None, now)
        if followed.state is not MessageState.RETRY_WAIT:
            return followed
    unlinked = message._replace(effect_id=None, effect_version=None)
    return _in_state(unlinked, MessageState.DEAD_LETTER, now, None, reason)


def unusable(message: MessageRow, record: Record | None, reason: str, now: float) -> MessageRow:
    """Update a message that this worker cannot run. It waits a while for a worker that can."""
    if record is not None:
        followed = follow(message, record, None, now)
        if followed.state is not MessageState.RETRY_WAIT:
            return followed
        message = message._replace(effect_version=record.version)
    if now < message.deliver_at + UNUSABLE_GRACE or _expired(message, now):
        return _waiting(message, now, now + UNUSABLE_RETRY, reason)
    return _in_state(message, MessageState.DEAD_LETTER, now, None, reason)


def _failure(record: Record) -> str:
    return f"{record.id} is {record.state}" + (f": {record.reason}" if record.reason else "")


def _expired(message: MessageRow, now: float) -> bool:
    return message.expire_at is not None and message.expire_at <= now


def _waiting(message: MessageRow, now: float, until: float, reason: str | None) -> MessageRow:
    if _expired(message, now):
        return moved(message, MessageState.EXPIRED, now, reason=reason)
    wake_at = until if message.expire_at is None else min(until, message.expire_at)
    return _in_state(message, MessageState.RETRY_WAIT, now, wake_at, reason)


def _in_state(
    message: MessageRow, state: MessageState, now: float, wake_at: float | None, reason: str | None
) -> MessageRow:
    """Put the message in `state`. If it is there already, no version or event is added."""
    fields: dict[str, Any] = {"wake_at": wake_at, "reason": reason}
    if state is message.state:
        return message._replace(**fields)
    return moved(message, state, now, **fields)
