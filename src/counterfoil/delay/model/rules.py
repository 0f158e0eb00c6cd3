"""What a command from the log does to its message. These functions are pure."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from counterfoil.core import decisions
from counterfoil.core.errors import Refused
from counterfoil.core.record import Change, Moment, Record
from counterfoil.core.values import State
from counterfoil.delay.model.message import WAITING, MessageRow, MessageState
from counterfoil.delay.model.operations import Cancel, Custom, Replay, Reschedule, Schedule
from counterfoil.delay.model.options import CustomRule
from counterfoil.delay.model.prepared import Logged
from counterfoil.delay.model.receipts import Outcome


class RuleResult(NamedTuple):
    """A command's outcome, with the new message and the change to its record, if any."""

    outcome: Outcome
    message: MessageRow | None = None
    change: Change | None = None


def apply(
    command: Logged,
    message: MessageRow | None,
    record: Record | None,
    at: Moment,
    custom: Mapping[str, CustomRule],
) -> RuleResult:
    """Decide what a command does. `record` is None until the message has fallen due."""
    operation = command.operation
    if isinstance(operation, Schedule):
        if message is not None:
            return RuleResult(Outcome.DELAY_MESSAGE_ID_CONFLICT)
        return RuleResult(Outcome.SCHEDULED, _new(command.message_id, operation, at.now))
    if isinstance(operation, Custom) and operation.name not in custom:
        return RuleResult(Outcome.UNSUPPORTED_OPERATION)
    if message is None:
        return RuleResult(Outcome.NOT_FOUND)
    if message.state is MessageState.CANCELED:
        return RuleResult(Outcome.ALREADY_CANCELED)
    if isinstance(operation, Replay):
        return _replay(command, operation, message, record, at)
    if isinstance(operation, Custom):
        try:
            chosen = custom[operation.name](message.view(), operation.fields)
        except Exception:
            # A failing custom operation must not block the commands after it.
            return RuleResult(Outcome.INVALID_COMMAND)
        if not isinstance(chosen, Cancel | Reschedule):
            return RuleResult(Outcome.UNCHANGED if chosen is None else Outcome.INVALID_COMMAND)
        operation = chosen
    discarding = message.state is MessageState.DEAD_LETTER and isinstance(operation, Cancel)
    if not (message.state in WAITING or discarding) or _may_be_written(message, record):
        return RuleResult(Outcome.TOO_LATE)
    if operation.expected_version not in (None, message.version):
        return RuleResult(Outcome.VERSION_CONFLICT)
    if isinstance(operation, Cancel):
        return RuleResult(Outcome.CANCELED, moved(message, MessageState.CANCELED, at.now))
    return _next_generation(
        Outcome.RESCHEDULED, message, operation, operation.deliver_at.timestamp(), at.now
    )


def moved(message: MessageRow, state: MessageState, now: float, **fields: Any) -> MessageRow:
    """Return the next version of the message, in `state`."""
    fields = {"wake_at": None, "reason": None, **fields}
    return message._replace(state=state, version=message.version + 1, updated_at=now, **fields)


def _new(message_id: str, schedule: Schedule, now: float) -> MessageRow:
    deliver_at = schedule.deliver_at.timestamp()
    return MessageRow(
        message_id=message_id,
        shard=message_id.rpartition("/")[0],
        route=schedule.route,
        tenant=schedule.tenant,
        state=MessageState.SCHEDULED,
        version=1,
        generation=1,
        deliver_at=deliver_at,
        expire_at=schedule.expire_at.timestamp() if schedule.expire_at else None,
        wake_at=deliver_at,
        updated_at=now,
    )


def _may_be_written(message: MessageRow, record: Record | None) -> bool:
    return record is not None and (
        record.state in (State.DISPATCHING, State.AMBIGUOUS, State.SUCCEEDED)
        or record.unknown is not None
        # The write succeeded, and a redo took over the record before the message was updated.
        or (message.attempt is not None and record.managed_by is None)
    )


def _next_generation(
    outcome: Outcome,
    message: MessageRow,
    operation: Reschedule | Replay,
    deliver_at: float,
    now: float,
) -> RuleResult:
    expire_at = operation.expire_at.timestamp() if operation.expire_at else message.expire_at
    if expire_at is not None and expire_at <= deliver_at:
        return RuleResult(Outcome.INVALID_DELIVERY_WINDOW)
    renewed = moved(
        message,
        MessageState.SCHEDULED,
        now,
        generation=message.generation + 1,
        deliver_at=deliver_at,
        expire_at=expire_at,
        wake_at=deliver_at,
    )
    return RuleResult(outcome, renewed)


def _replay(
    command: Logged, replay: Replay, message: MessageRow, record: Record | None, at: Moment
) -> RuleResult:
    if replay.generation != message.generation:
        return RuleResult(Outcome.VERSION_CONFLICT)
    if message.state is not MessageState.DEAD_LETTER:
        return RuleResult(Outcome.NOT_DEAD_LETTER)
    result = _next_generation(Outcome.REPLAYED, message, replay, at.now, at.now)
    if record is None or result.message is None:
        return result
    reason = (command.reason or "").strip() or f"replay of {message.message_id}"
    request = decisions.DecisionRequest(record.id, record.attempt, command.by or "unknown", reason)
    try:
        match record.state:
            case State.FAILED_RETRYABLE:
                return result._replace(change=decisions.retry(request, False, record, at))
            # A replay repeats only a write that is proven not to have happened.
            case State.DLQ if record.unknown is None:
                return result._replace(change=decisions.redo(request, None, False, record, at))
            case State.DLQ | State.USER_ACTION_REQUIRED:
                return RuleResult(Outcome.NEEDS_RESOLUTION)
    except Refused:
        return RuleResult(Outcome.NEEDS_RESOLUTION)
    return result
