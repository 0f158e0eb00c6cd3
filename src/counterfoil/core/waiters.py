"""Who must be woken about a record, and when the sweep must next look at it."""

from counterfoil.core.record import Change, Moment, Record, Step, Waiter
from counterfoil.core.values import FINAL, State

# Whoever moved the record wakes its waiters at once. The sweep steps in if that did not happen.
WAKE_GRACE = 2.0
SWEEP_LEASE = 5.0


def noting(waiter: Waiter | None, step: Step, record: Record | None, at: Moment) -> Change | None:
    """Apply `step`, and note in the same transaction what `waiter` is about to learn."""
    change = step(record, at)
    if waiter is None:
        return change
    record = change.record if change else record
    if record is None or (change is None and record.state is State.DISPATCHING):
        return change
    who, noted = waiter[:3], record.waiters
    waiters = [w for w in noted if w[:3] != who]
    if record.state not in FINAL:
        waiter = Waiter(*who, record.stamp)
        if waiter in noted:
            return change
        waiters.append(waiter)
    elif len(waiters) == len(noted):
        return change
    record = record._replace(waiters=tuple(waiters))
    return Change(record, change.attempts, change.decisions) if change else Change(record)


def expects(waiter: Waiter, claimed: Record, record: Record | None) -> bool:
    """Whether `waiter` has heard nothing since the claim, and so will get that call's answer.

    If it has, Temporal may have given up on the try that made the call, and will drop its answer.
    """
    if record is None or record is claimed:
        return True
    return all(noted.seen == claimed.stamp for noted in record.waiters if noted[:3] == waiter[:3])


def owed(record: Record) -> list[Waiter]:
    """The waiters that have not heard of the latest move."""
    if not record.waiters or record.state is State.DISPATCHING:
        return []
    return [waiter for waiter in record.waiters if waiter.seen != record.stamp]


def delivered(
    told: Record, woken: set[Waiter], gone: set[Waiter], record: Record | None, at: Moment
) -> Change | None:
    """`woken` were signalled after the record stood as `told`; the workflows of `gone` ended."""
    if record is None:
        return None
    if record.stamp != told.stamp:
        woken = set()
    dropped = gone | woken if record.state in FINAL else gone
    waiters = tuple(
        w._replace(seen=told.stamp) if w in woken else w for w in record.waiters if w not in dropped
    )
    return None if waiters == record.waiters else Change(record._replace(waiters=waiters))


def handed_over(told: Record, record: Record | None, at: Moment) -> Change | None:
    """A one-step workflow has been started to send the detached attempt of `told`."""
    if record is None or not record.detached or record.stamp != told.stamp:
        return None
    return Change(record._replace(detached=False))


def due_at(record: Record) -> float | None:
    """When the record next needs work that no caller may be there to do."""
    if record.state is State.DISPATCHING and record.claim:
        return max(record.claim.deadline, record.rest_until)
    times = []
    if record.state is State.AMBIGUOUS and record.unknown and record.unknown.lookup_at is not None:
        times.append(record.unknown.lookup_at)
    if record.detached:
        times.append(record.updated_at)
    if owed(record):
        times.append(record.updated_at + WAKE_GRACE)
    return max(min(times), record.rest_until) if times else None


def take(record: Record | None, at: Moment) -> Change | None:
    """Lease a due record to one sweep, so that one that stays due cannot starve the rest."""
    if record is None or (due := due_at(record)) is None or due > at.now:
        return None
    return Change(record._replace(rest_until=at.now + SWEEP_LEASE))
