"""The rules for a command whose write commits in one transaction with its record.

That transaction commits only while the record still has its claim. So taking the claim away proves
that nothing was written, and that nothing will be, whatever the worker is still doing.
"""

from counterfoil.core.record import Change, Moment, Record, Step
from counterfoil.core.transitions import from_backup, to_retryable
from counterfoil.core.values import State

CUT_SHORT = "its transaction was cut short, and wrote nothing"
# A claim that is younger than this many seconds may not have begun its transaction yet.
_TIME_TO_BEGIN = 1.0


class ClaimLost(Exception):
    """The record no longer has the claim, so the transaction must roll back."""


def has_claim(claimed: Record, record: Record | None) -> bool:
    """Whether `record` is still waiting for the call of `claimed`."""
    return bool(record and record.state is State.DISPATCHING and record.claim == claimed.claim)


def can_cut_short(record: Record, at: Moment) -> bool:
    """Whether ending the claim proves that nothing was written. A backup may miss a commit."""
    return bool(record.claim and record.claim.transactional) and not from_backup(record, at)


def cut_short(claimed: Record, record: Record | None, at: Moment) -> Change | None:
    """The call of `claimed` crashed, overran or lost its connection. It is tried again."""
    if record is None or not has_claim(claimed, record):
        return None
    return Change(to_retryable(record, at.now, free=True, reason=CUT_SHORT))


def require_claim(claimed: Record, rule: Step, record: Record | None, at: Moment) -> Change | None:
    """Apply `rule` inside the transaction of `claimed`, or raise `ClaimLost`."""
    if not has_claim(claimed, record):
        raise ClaimLost
    return rule(record, at)


def if_claimed(claimed: Record, rule: Step, record: Record | None, at: Moment) -> Change | None:
    """Apply `rule` unless the transaction did commit, or the claim has been taken away."""
    return rule(record, at) if has_claim(claimed, record) else None


def should_have_begun(record: Record, now: float) -> bool:
    """Whether a claim with no open transaction can be taken for that of a dead worker.

    The time doubles with each try, or two callers on a busy worker could keep ending each other's.
    """
    claim = record.claim
    if record.state is not State.DISPATCHING or claim is None or not claim.transactional:
        return False
    return now >= claim.at + _TIME_TO_BEGIN * 2.0 ** min(max(record.tries, 0), 20)


def abandoned(claimed: Record, record: Record | None, at: Moment) -> Change | None:
    """Another caller has found that the claim of `claimed` has no open transaction."""
    return cut_short(claimed, record, at) if record and can_cut_short(record, at) else None
