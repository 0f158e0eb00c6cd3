"""What a provider's ledger says about a record, and when its silence counts as evidence."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from counterfoil.core import decisions, evidence, observations
from counterfoil.core.decisions import DecisionRequest, Resolution
from counterfoil.core.record import Attempt, Change, Decision, Flag, Moment, Record
from counterfoil.core.transitions import from_backup
from counterfoil.core.undo_state import REVERSED
from counterfoil.core.values import State

ABSENT = "the provider's ledger has no trace of the write"
# A provider's clock differs a little from ours, so a call this near a bound may be listed beyond.
CLOCK_MARGIN = 1.0

_IN_DOUBT = (State.AMBIGUOUS, State.ACCEPTED, State.USER_ACTION_REQUIRED, State.DISPATCHING)


class Kind(StrEnum):
    """The kinds of finding."""

    HAPPENED = "happened"
    NOT_HAPPENED = "not_happened"
    EXCLUDED = "excluded"
    MISSING = "missing"
    EXTRA = "extra"
    DOUBLED = "doubled"
    DIFFERENT = "different"


DISCREPANCIES = (Kind.MISSING, Kind.EXTRA, Kind.DOUBLED, Kind.DIFFERENT)
FLAGS = {Kind.MISSING: Flag.MISSING, Kind.DOUBLED: Flag.DOUBLED, Kind.DIFFERENT: Flag.DIFFERENT}


class Line(NamedTuple):
    """One row of a ledger, however it was given.

    Attributes:
        number: Its line in a file, or its place among the entries.
        id: The command id, if the row has a key.
        values: The fields to compare and the output. For a row that names no write, its digest.
    """

    number: int
    id: str | None
    provider_key: str | None
    reference: str | None
    receipt: str | None
    excluded: bool
    values: Any


class Period(NamedTuple):
    """The time for which a ledger is complete, and the `settle` that the command declares."""

    since: float
    until: float
    settle: float


class Writes(NamedTuple):
    """The writes that a ledger shows for one record, with one line for each.

    Attributes:
        current: Those that are known to be of the record's present generation.
        unplaced: Those that may be of this generation or of an earlier one.
        earlier: Those that were sent under another provider key.
        made_earlier: How many writes the earlier generations are on record as having made.
    """

    current: list[Line]
    unplaced: list[Line]
    earlier: list[Line]
    made_earlier: int

    @property
    def total(self) -> int:
        return len(self.current) + len(self.unplaced) + len(self.earlier)

    @property
    def surplus(self) -> int:
        """How many more writes there are than the generations explain."""
        return max(len(self.current) - 1, self.total - self.made_earlier - 1, 0)

    @property
    def has_stray(self) -> bool:
        """Whether a write was made under a key whose attempts are all on record as failed."""
        return len(self.earlier) > self.made_earlier


def made_earlier(record: Record, attempts: Sequence[Attempt]) -> int:
    """How many of the generations before the present one made a write."""
    made = [a for a in attempts if a.state is State.SUCCEEDED or _was_reversed(a)]
    return len({a.generation for a in made} - {record.generation})


def _was_reversed(attempt: Attempt) -> bool:
    return attempt.state is State.UNDONE and (attempt.reason or "").endswith(REVERSED)


def is_of_another_generation(record: Record, line: Line) -> bool:
    return line.provider_key not in (None, record.provider_key) and record.generation > 1


def writes_in(record: Record, lines: Sequence[Line], earlier_count: int) -> Writes:
    """Sort the lines that show a write by generation. Lines with one receipt are one write."""
    writes = Writes([], [], [], earlier_count)
    receipts: set[str | None] = set()
    only_ours = not earlier_count and not observations.earlier_may_have_written(record)
    for line in lines:
        if line.receipt is not None and line.receipt in receipts:
            continue
        receipts.add(line.receipt)
        named = line.provider_key == record.provider_key or (
            line.reference is not None and line.reference == record.reference
        )
        if is_of_another_generation(record, line):
            writes.earlier.append(line)
        else:
            (writes.current if named or only_ours else writes.unplaced).append(line)
    return writes


def is_in_doubt(record: Record) -> bool:
    return record.state in _IN_DOUBT or (record.state is State.DLQ and record.unknown is not None)


def is_news(record: Record, with_output: bool) -> bool:
    """Whether a ledger that has the write tells the store something that it did not know."""
    return observations.needs_output(record) and (
        with_output or record.state is not State.SUCCEEDED
    )


def was_called_in(record: Record, period: Period) -> bool:
    """Whether the latest call was seen by the store, and began in the period."""
    claim = record.claim
    if claim is None or not claim.token:
        return False
    return period.since + CLOCK_MARGIN <= claim.at <= period.until - CLOCK_MARGIN


def must_be_listed(record: Record, period: Period) -> bool:
    """Whether `record` succeeded at a time that the ledger is sure to cover."""
    if record.state is not State.SUCCEEDED or not was_called_in(record, period):
        return False
    # After a resend or a late success, it may be an earlier call that made the write.
    only_the_latest = record.attempt == record.chain and record.flag is None
    began_inside = only_the_latest or period.since + CLOCK_MARGIN <= record.created_at
    return began_inside and record.updated_at <= period.until - CLOCK_MARGIN


def absence_counts(record: Record, period: Period, at: Moment) -> bool:
    """Whether every unknown call of `record` would be in a complete ledger, had it written."""
    expired = evidence.expire(record, at)
    record = expired.record if expired else record
    unknown = record.unknown
    if record.state is not State.AMBIGUOUS or unknown is None or not was_called_in(record, period):
        return False
    # A call that the store has forgotten, or gave up on, has no known time.
    # Any other flag means that the provider has had something to say about the write.
    if from_backup(record, at) or record.flags or record.may_finish_later:
        return False
    settle = max(record.terms.settle or 0.0, period.settle, evidence.QUIET_GAP)
    ended = unknown.quiet_at + settle <= min(period.until, at.now)
    return ended and period.since + CLOCK_MARGIN <= unknown.since


def awaits_retry(record: Record, period: Period) -> bool:
    """Whether a reconciliation has found a write of this period absent, and nobody has retried."""
    found_absent = record.state is State.FAILED_RETRYABLE and record.reason == ABSENT
    if not found_absent or record.claim is None or record.flags:
        return False
    return was_called_in(record, period) and record.claim.deadline + period.settle <= period.until


def not_happened(
    request: DecisionRequest, period: Period, record: Record | None, at: Moment
) -> Change | None:
    """Record that a complete ledger lacks the write, unless the record has changed since."""
    if record is None or record.attempt != request.attempt:
        return None
    if not absence_counts(record, period, at):
        return None
    expired = evidence.expire(record, at)
    record = expired.record if expired else record
    change = decisions.resolve(request, Resolution.NOT_HAPPENED, None, record, at)
    if change.record.state is not State.FAILED_RETRYABLE:
        return change
    # A `Backoff` would send it again, and a ledger alone must never cause a write.
    return change._replace(record=change.record._replace(retry_at=None, reason=ABSENT))


def flagged(
    request: DecisionRequest, flag: Flag, record: Record | None, at: Moment
) -> Change | None:
    """Flag a record that disagrees with the ledger."""
    if record is None or flag in record.flags or record.attempt != request.attempt:
        return None
    decision = Decision(record.id, record.attempt, str(flag), request.by, at.now, request.reason)
    return Change(record.with_flag(flag), (), (decision,))


def no_longer_missing(request: DecisionRequest, record: Record | None, at: Moment) -> Change | None:
    """Take the flag off a record that a later ledger has."""
    if record is None or Flag.MISSING not in record.flags:
        return None
    decision = Decision(record.id, record.attempt, "found", request.by, at.now, request.reason)
    return Change(record.without_flag(Flag.MISSING), (), (decision,))
