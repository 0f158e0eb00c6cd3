"""How an unknown outcome is settled without a person: deadlines, resends and lookups."""

from counterfoil.core import accepted, observations, transactional
from counterfoil.core.record import Change, Decision, Moment, Record
from counterfoil.core.transitions import to_ambiguous, to_retryable
from counterfoil.core.values import UNSETTLED, State

MAX_RESENDS = 10
MAX_LOOKUPS = 12
# A worker whose call overran has this long to say so, before a resend or a "not found" counts.
QUIET_GAP = 1.0

STOPPED = "the worker stopped or stalled in mid-call"
NOT_FOUND = "a lookup found no trace of the write"


def expire(record: Record | None, at: Moment, *, given_up: bool = False) -> Change | None:
    """A claim past its deadline, or whose activity Temporal has `given_up` on, is unknown."""
    if record is not None and record.state is State.ACCEPTED:
        return accepted.expire(record, at)
    if record is None or record.state is not State.DISPATCHING or record.claim is None:
        return None
    if at.now <= record.claim.deadline and not given_up:
        return None
    if transactional.can_cut_short(record, at):
        return transactional.cut_short(record, record, at)
    return Change(observations.after_call(to_ambiguous(record, at.now, reason=STOPPED), at.now))


def resend_at(record: Record, now: float, timeout: float, window: float | None) -> float | None:
    """The first time from `now` for a resend, if its `timeout` would end inside the `window`."""
    unknown, stored = record.unknown, record.terms.resend_within
    if unknown is None or stored is None or window is None:
        return None
    if record.attempt - record.chain >= MAX_RESENDS:
        return None
    when = max(now, unknown.quiet_at + QUIET_GAP, unknown.resend_after)
    return when if when + timeout <= unknown.since + min(stored, window) else None


def lookup_timeout(record: Record) -> float:
    assert record.claim is not None
    return min(max(record.claim.deadline - record.claim.at, 5.0), 300.0)


def lookup_due(record: Record, now: float) -> bool:
    unknown = record.unknown
    if record.state not in UNSETTLED or unknown is None or unknown.lookup_at is None:
        return False
    return unknown.lookup_at <= now


def begin_lookup(record: Record | None, at: Moment) -> Change | None:
    """Take the lookup that is due, so that other workers leave it alone."""
    if record is None or record.unknown is None or not lookup_due(record, at.now):
        return None
    count = record.unknown.lookups + 1
    looking = count <= MAX_LOOKUPS or record.state is State.ACCEPTED
    lease = at.now + lookup_timeout(record) + 1 if looking else None
    unknown = record.unknown._replace(lookups=count, looking=looking, lookup_at=lease)
    return Change(record._replace(unknown=unknown))


def end_lookup(
    asked: Record, began: float, absent: bool, record: Record | None, at: Moment
) -> Change | None:
    """A lookup of `asked`, which `began` at that time, found the write `absent` or else failed."""
    if record is None or record.unknown is None or record.stamp != asked.stamp:
        return None
    if record.confirmed and not record.unknown.lookups:
        # Evidence came during this lookup and asked for another, which will check its output.
        return None
    if record.state is State.ACCEPTED:
        return accepted.polled(record, at.now)
    unknown, settle = record.unknown, record.terms.settle
    # A provider that may still finish the write can be asked, but its "not found" never counts.
    absent = absent and not record.may_finish_later
    settled_at = unknown.quiet_at + max(settle or 0.0, QUIET_GAP)
    if absent and settle is not None and began >= settled_at:
        # Inside the resend window the caller would have sent it again anyway, so it still may.
        free = resend_at(record, at.now, 0.0, record.terms.resend_within) is not None
        decision = Decision(record.id, record.attempt, "not_found", "lookup", at.now, NOT_FOUND)
        return Change(to_retryable(record, at.now, free=free, reason=NOT_FOUND), (), (decision,))
    again: float | None
    if absent:
        # A lookup that came too early to count is not one of the `MAX_LOOKUPS`.
        unknown = unknown._replace(lookups=max(unknown.lookups - 1, 0))
        again = None if settle is None else settled_at
    elif settle is None and record.confirmed:
        # With no lookup, the worker only had to look for an output among the kept evidence.
        again = None
    else:
        again = at.now + 2.0 ** (unknown.lookups - 1) if unknown.lookups < MAX_LOOKUPS else None
    return Change(record._replace(unknown=unknown._replace(looking=False, lookup_at=again)))


def postpone_lookup(seconds: float, record: Record | None, at: Moment) -> Change | None:
    """Put off a lookup that a limit or a breaker holds back. It is not one of the `MAX_LOOKUPS`."""
    if record is None or record.unknown is None or not lookup_due(record, at.now):
        return None
    unknown = record.unknown._replace(lookup_at=at.now + max(seconds, 1.0), looking=False)
    return Change(record._replace(unknown=unknown))
