"""Which workflows must be woken about a record, and when the sweep must next look at it."""

import math
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from counterfoil.core import holders
from counterfoil.core.record import Change, Flag, Moment, Record, Step, Waiter
from counterfoil.core.values import FINAL, UNSETTLED, State

WorkflowKey = tuple[str, str]
"""A namespace and a workflow id."""

# Whoever changes a record wakes its waiters at once. The sweep does it if that has not happened.
WAKE_GRACE = 2.0
SWEEP_LEASE = 5.0
# A record has one entry for each workflow. A step with this prefix stands for several steps.
_SEVERAL = "+"


class Wake(Enum):
    """What came of trying to wake a workflow."""

    SENT = auto()
    GONE = auto()
    FAILED = auto()


class Postponed(NamedTuple):
    """The workflow is to be woken after `seconds`, for all records that have changed by then."""

    seconds: float


def told(
    waiter: Waiter | None,
    rule: Step,
    record: Record | None,
    at: Moment,
    *,
    in_mid_call: bool = False,
) -> Change | None:
    """Apply `rule` for a caller that is about to be told the result, and note that it was.

    `waiter` is that caller, if it can be woken. While another caller's call is in progress it is
    noted only with `in_mid_call`, since most callers wait for that call themselves.
    """
    change = rule(record, at)
    before = record = change.record if change else record
    if record is None or (change is None and record.state is State.DISPATCHING and not in_mid_call):
        return change
    if record.unread_until is not None:
        unflagged = None if record.flag is Flag.LATE_SUCCESS else record.flag
        record = record._replace(unread_until=None, flag=unflagged)
    if waiter is not None and (entries := _with(waiter, record)) != record.waiters:
        record = record._replace(waiters=entries)
    if record is before:
        return change
    return Change(record, change.attempts, change.decisions) if change else Change(record)


def _with(waiter: Waiter, record: Record) -> tuple[Waiter, ...]:
    """The record's waiters once `waiter` has seen it. A step that has its answer is removed."""
    others = [entry for entry in record.waiters if entry[:3] != waiter[:3]]
    if _is_final(record):
        return tuple(others)
    entry = Waiter(*waiter[:3], record.stamp)
    if siblings := [other for other in others if other[:2] == waiter[:2]]:
        # Another step of this workflow may still wait, so a wake-up that it is owed stays owed.
        seen = next((s.seen for s in siblings if s.seen != record.stamp), record.stamp)
        entry = Waiter(*waiter[:2], _SEVERAL + waiter.step, seen)
        others = [other for other in others if other[:2] != waiter[:2]]
    return record.waiters if entry in record.waiters else (*others, entry)


def _is_final(record: Record) -> bool:
    if record.state not in FINAL or record.disputed:
        return False
    return record.state is State.UNDONE or not record.unwanted


def expects(waiter: Waiter | None, claimed: Record, record: Record | None) -> bool:
    """Whether `waiter` has heard nothing since the claim, and so will get that call's answer.

    If it has, Temporal may have given up on the try that made the call, and will drop its answer.
    """
    if waiter is None or record is None or record is claimed:
        return True
    return all(entry.seen == claimed.stamp for entry in record.waiters if entry[:3] == waiter[:3])


def owed(record: Record) -> list[Waiter]:
    """The waiters that have not heard of the record's latest change."""
    if not record.waiters or record.state is State.DISPATCHING:
        return []
    return [waiter for waiter in record.waiters if waiter.seen != record.stamp]


def delivered(
    seen: Record, results: Mapping[WorkflowKey, Wake | Postponed], record: Record | None, at: Moment
) -> Change | None:
    """Note the `results` of waking the workflows that were owed a wake-up when it was `seen`."""
    if record is None:
        return None
    tried = {waiter: results[waiter[:2]] for waiter in owed(seen)}
    unchanged, entries, updated = record.stamp == seen.stamp, [], record
    for waiter in record.waiters:
        result = tried.get(waiter)
        if result is Wake.SENT and unchanged:
            entries += [] if _is_final(record) else [waiter._replace(seen=seen.stamp)]
        elif result is not Wake.GONE:
            entries.append(waiter)
    waits = [result.seconds for result in tried.values() if isinstance(result, Postponed)]
    if waits and unchanged and Wake.FAILED not in tried.values():
        lookup_at = (record.unknown and record.unknown.lookup_at) or math.inf
        updated = updated._replace(rest_until=min(at.now + min(waits), lookup_at))
    if record.unread_until is not None and not entries and Wake.SENT not in tried.values():
        # Every workflow that asked for this write has ended without its output.
        updated = updated._replace(flag=record.flag or Flag.LATE_SUCCESS)
    updated = updated._replace(waiters=tuple(entries))
    return None if updated == record else Change(updated)


def send_started(seen: Record, record: Record | None, at: Moment) -> Change | None:
    """A workflow has been started to send the attempt of `seen`, which had no caller."""
    if record is None or not record.detached or record.stamp != seen.stamp:
        return None
    return Change(record._replace(detached=False))


def due_at(record: Record) -> float | None:
    """When the sweep must next look at a record. A store keeps this time to answer `due`.

    Args:
        record: The record that is about to be stored.

    Returns:
        Epoch seconds on the store's clock, or None if the record needs nothing.
    """
    if record.state is State.DISPATCHING and record.claim:
        return max(record.claim.deadline, record.rest_until)
    times = []
    if record.state in UNSETTLED and record.unknown and record.unknown.lookup_at is not None:
        times.append(record.unknown.lookup_at)
    if record.state is State.ACCEPTED:
        times.append(record.accepted_until or 0.0)
    if record.undo and (undo_at := holders.due_at(record)) is not None:
        times.append(undo_at)
    if record.detached:
        times.append(record.updated_at)
    if owed(record):
        times.append(record.updated_at + WAKE_GRACE)
    elif record.unread_until is not None and record.flag is None:
        times.append(record.unread_until)
    return max(min(times), record.rest_until) if times else None


def lease(record: Record | None, at: Moment) -> Change | None:
    """Give a due record to one sweep for a while, so that one that stays due starves no other."""
    if record is None or (due := due_at(record)) is None or due > at.now:
        return None
    return Change(record._replace(rest_until=at.now + SWEEP_LEASE))
