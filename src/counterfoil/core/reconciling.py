"""What a provider's ledger says about a record, and when its silence counts as evidence."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from counterfoil.core import decisions, evidence, ids, observations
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
        values: The fields to compare, and the output.
    """

    number: int
    id: str | None
    provider_key: str | None
    reference: str | None
    receipt: str | None
    excluded: bool
    values: Any


class Period(NamedTuple):
    """The time for which a ledger is said to be complete.

    Attributes:
        settle: What the command declares.
        saved_at: When the ledger's file was last changed. It cannot know of anything later.
    """

    since: float
    until: float
    settle: float
    saved_at: float = math.inf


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
    return line.provider_key not in (None, record.provider_key) and any(
        line.provider_key == ids.provider_key(record.id, generation, record.own_key)
        for generation in range(1, record.generation)
    )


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
    """Whether a row that shows the write as pending or failed should be put before a person."""
    abandoned = record.state is State.DLQ and record.unknown is not None
    return record.state in _IN_DOUBT or abandoned or _was_found_absent(record)


def _was_found_absent(record: Record) -> bool:
    return record.state is State.FAILED_RETRYABLE and record.reason == ABSENT


def is_news(record: Record, with_output: bool) -> bool:
    """Whether a ledger that has the write tells the store something that it did not know."""
    return observations.needs_output(record) and (
        with_output or record.state is not State.SUCCEEDED
    )


def was_confirmed_by(record: Record, line: Line) -> bool:
    """Whether `record` waits for its output, and has already been told what `line` says."""
    told = observations.HAPPENED, line.provider_key, line.reference, line.receipt
    return record.confirmed and any((n.outcome, *n[2:5]) == told for n in record.observed)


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
    # After a restore, or in shadow mode, there may be calls that the store knows nothing of.
    in_shadow = record.claim is not None and record.claim.in_shadow
    if from_backup(record, at) or in_shadow or _may_have_arrived(record):
        return False
    ended = _had_settled(unknown.quiet_at, record, period, at)
    return ended and period.since + CLOCK_MARGIN <= unknown.since


def awaits_retry(record: Record, period: Period, at: Moment) -> bool:
    """Whether a reconciliation has found a write of this period absent, and nobody has retried."""
    if not _was_found_absent(record) or record.claim is None or _may_have_arrived(record):
        return False
    ended = _had_settled(record.claim.deadline, record, period, at)
    return ended and was_called_in(record, period) and not from_backup(record, at)


def _may_have_arrived(record: Record) -> bool:
    """Whether the provider has said anything which may mean that it has the write."""
    reported = any(
        note.outcome == observations.HAPPENED
        and note.attempt >= record.chain
        and note.provider_key in (None, record.provider_key)
        for note in record.observed
    )
    return reported or bool(record.flags) or record.may_finish_later


def _had_settled(ended_at: float, record: Record, period: Period, at: Moment) -> bool:
    settle = max(record.terms.settle or 0.0, period.settle, evidence.QUIET_GAP)
    return ended_at + settle <= min(period.until, period.saved_at, at.now)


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


def disproved(
    request: DecisionRequest, flag: Flag, record: Record | None, at: Moment
) -> Change | None:
    """Take `flag` off a record that a later ledger agrees with."""
    if record is None or flag not in record.flags:
        return None
    reason = f"{flag}: {request.reason}"
    decision = Decision(record.id, record.attempt, "disproved", request.by, at.now, reason)
    return Change(record.without_flag(flag), (), (decision,))


def explains_extra(record: Record, found_at: float) -> bool:
    """Whether a row that had no record at `found_at` can be the write of `record`.

    If the call came later, the row is another write, and this one may be a duplicate.
    """
    if record.unclaimed:
        return False
    return record.claim is None or not record.claim.token or record.created_at <= found_at
