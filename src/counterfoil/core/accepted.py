"""A write that the provider has accepted, and will finish later."""

from typing import Any

from counterfoil.core.record import AmbiguityState, Change, Moment, Record
from counterfoil.core.transitions import move, never_resent, to_ambiguous
from counterfoil.core.values import State

MAX_NAME_CHARS = 255
_FIRST_POLL, _LONGEST_POLL = 1.0, 600.0
# A caller that cannot be woken looks at the record at least this often.
_LONGEST_LOOK = 60.0

WAITING = "the provider has accepted it, and has not finished it"
OVERDUE = "the provider accepted it, but gave no outcome within completes_within"
_STOPPED = "its asynchronous completion ended with no proof of the outcome"
UNDECLARED = "the provider accepted it, but the command declares no completes_within"


def is_name(value: object) -> bool:
    """Whether `value` can be stored and searched for as a reference, a receipt or a key."""
    if not isinstance(value, str):
        return False
    return 0 < len(value) <= MAX_NAME_CHARS and value.isprintable() and value == value.strip()


def noted(record: Record, reference: str | None, within: float | None, now: float) -> Record:
    """`record` with the fact that it was accepted, in the state that it had."""
    until = record.accepted_until or now + (within or 0.0)
    return never_resent(record)._replace(reference=reference, accepted_until=until)


def to_accepted(
    record: Record, reference: str | None, within: float | None, now: float, **fields: Any
) -> Record:
    """`record` once the provider has taken its write. With no time to wait, it is unknown."""
    record = noted(record, reference, within, now)
    assert record.claim is not None
    if within is None:
        return to_ambiguous(record, now, reason=UNDECLARED, error=None, **fields)
    unknown = AmbiguityState(
        since=record.unknown.since if record.unknown else record.claim.at,
        quiet_at=record.claim.deadline,
        lookup_at=now + _FIRST_POLL,
    )
    cleared = {"error": None, "retry_at": None, "detached": False}
    return move(record, State.ACCEPTED, now, unknown=unknown, reason=WAITING, **cleared, **fields)


def expire(record: Record, at: Moment) -> Change | None:
    """An accepted write whose time is up is unknown."""
    if at.now < (record.accepted_until or 0.0):
        return None
    return Change(to_ambiguous(record, at.now, reason=OVERDUE))


def given_up(reference: str, error: str | None, record: Record | None, at: Moment) -> Change | None:
    """Whoever was to complete the write has stopped, without proving that it failed."""
    if record is None or record.state is not State.ACCEPTED or record.reference != reference:
        return None
    return Change(to_ambiguous(record, at.now, reason=_STOPPED, error=error))


def polled(record: Record, now: float) -> Change:
    """A lookup did not settle the accepted `record`. The next waits twice as long."""
    assert record.unknown is not None
    wait = min(_FIRST_POLL * 2.0 ** min(record.unknown.lookups, 20), _LONGEST_POLL)
    again = None if record.terms.settle is None else now + wait
    return Change(record._replace(unknown=record.unknown._replace(looking=False, lookup_at=again)))


def next_look(record: Record, now: float, *, is_woken: bool) -> float:
    """When a caller should look at the accepted `record` again."""
    until = record.accepted_until or now
    if is_woken:
        # The sweep polls and wakes it, so a long wait adds nothing to the workflow's history.
        return until
    look_at = now + min(max((now - record.updated_at) / 2, _FIRST_POLL), _LONGEST_LOOK)
    return min(look_at, until, (record.unknown and record.unknown.lookup_at) or until)
