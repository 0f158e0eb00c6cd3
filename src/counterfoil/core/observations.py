"""What the provider's own word does to a record, whenever and however often it comes."""

from enum import StrEnum
from typing import NamedTuple

from counterfoil.core import ids
from counterfoil.core.record import (
    AmbiguityState,
    Change,
    Claim,
    Decision,
    Flag,
    Moment,
    Observed,
    Record,
    without_input,
)
from counterfoil.core.transitions import move, never_resent, to_succeeded
from counterfoil.core.values import FINAL, State

HAPPENED, FAILED = "happened", "failed"
# These stand in `Record.settled_by` for evidence that gave an output, and evidence that gave none.
BY_EVIDENCE, BY_BARE_EVIDENCE = "evidence", "bare evidence"
# A record remembers this many pieces of evidence. Its decisions have them all.
MAX_OBSERVED = 20

REFUSED = "the provider says that it failed"
NEEDS_OUTPUT = "the provider says that it happened, but its output is still needed"
UNCLAIMED = "the provider reported it before any caller asked for it"
EARLIER_WROTE = "the provider says that an earlier attempt, which had failed, made the write"

_IN_DOUBT = (State.AMBIGUOUS, State.ACCEPTED, State.USER_ACTION_REQUIRED)
_GIVEN_UP = (State.FAILED_RETRYABLE, State.PENDING, State.DLQ)


class ObservationCode(StrEnum):
    """What came of a piece of evidence. The values are stable, and more may be added.

    Attributes:
        APPLIED: It settled the record.
        AGREES: The record already said so.
        DUPLICATE: The same evidence was applied before.
        FLAGGED: It disagrees with the record, which is flagged for a person.
        KEPT: It settles nothing yet, since it may be about another call.
        EARLY: There is no record for it yet.
        NEEDS_OUTPUT: The write will not be sent again, and the record waits for its output.
        BAD_OUTPUT: The same, since the output that was given does not fit the command.
    """

    APPLIED = "applied"
    AGREES = "agrees"
    DUPLICATE = "duplicate"
    FLAGGED = "flagged"
    KEPT = "kept"
    EARLY = "early"
    NEEDS_OUTPUT = "needs_output"
    BAD_OUTPUT = "bad_output"


Code = ObservationCode


class Evidence(NamedTuple):
    """One statement by the provider about a write.

    Attributes:
        outcome: `happened`, or `failed` for a write that was refused for good.
        source: Where it came from, such as a webhook or a ledger.
        receipt: The provider's id for the write.
        output: The command's output as stored text, once it is checked. None if it is not known.
        bare: Whether no output was given, and `output` only stands for the command's None.
    """

    outcome: str
    source: str
    provider_key: str | None = None
    reference: str | None = None
    receipt: str | None = None
    output: str | None = None
    bare: bool = False


def observe(
    command_id: str, evidence: Evidence, record: Record | None, at: Moment
) -> Change | None:
    """The change that `judge` gives, as a rule."""
    return judge(command_id, evidence, record, at)[1]


def judge(
    command_id: str, evidence: Evidence, record: Record | None, at: Moment
) -> tuple[ObservationCode, Change | None]:
    """What `evidence` does to the record, and a code that says so."""
    if record is None:
        if evidence.outcome == FAILED:
            return Code.EARLY, None
        record = unclaimed(command_id, at.now, evidence.provider_key)
        return Code.EARLY, judge(command_id, evidence, record, at)[1]
    # An attempt that has not been sent cannot be the one that was refused.
    attempt = record.attempt - (record.state is State.PENDING and evidence.outcome == FAILED)
    note = Observed(evidence.outcome, attempt, *evidence[2:5])
    known = next((seen for seen in record.observed if _is_repeat(note, seen)), None)
    if known and _is_spent(known, record) and not (note.outcome == HAPPENED and _waits(record)):
        return Code.DUPLICATE, None
    if note.outcome == HAPPENED:
        code, after = _happened(evidence, note, record, at.now)
    else:
        code, after = _failed(note, record, at.now)
    note = known or note
    if code is not Code.KEPT:
        note = note._replace(applied=True)
    if note != known:
        others = [seen for seen in after.observed if seen[:5] != note[:5]]
        after = after._replace(observed=(*others, note)[-MAX_OBSERVED:])
    if after == record:
        return code, None
    unused = None if evidence.bare or after.output == evidence.output else evidence.output
    names = zip(("provider key", "reference", "receipt"), evidence[2:5], strict=True)
    reason = ", ".join([code, *(f"{name} {value}" for name, value in names if value)])
    kind, data = f"observed_{note.outcome}", None if record.erased else unused
    decision = Decision(record.id, record.attempt, kind, evidence.source, at.now, reason, data)
    return code, Change(after, (), (decision,))


def earlier_may_have_written(record: Record) -> bool:
    """Whether evidence that names only the command id may be about an earlier generation."""
    if record.generation == 1:
        return False
    return record.unwritten_through != record.generation - 1 or (
        Flag.POSSIBLE_DUPLICATE in record.flags
    )


def needs_output(record: Record) -> bool:
    """Whether evidence that the write happened would have a use for its output."""
    if record.state is State.SUCCEEDED:
        return _waits(record)
    return not record.reversed


def stays_erased(record: Record) -> bool:
    """Whether the record's data was erased, so that evidence must not put any back."""
    never_had_any = record.unclaimed or (record.undo is not None and record.undo.vacant)
    return record.erased and record.state in FINAL and not never_had_any


def after_call(record: Record, now: float) -> Record:
    """`record`, whose call has ended with no output, once a refusal that came meanwhile counts."""
    for note in record.observed if record.state in _IN_DOUBT else ():
        if _speaks_against(note, record) and not note.applied and _names_call(note, record):
            return _refusals_applied(_failed(note, record, now)[1])
    return record


def after_success(record: Record) -> Record:
    """`record`, which has just succeeded, flagged if the provider also said that it failed."""
    if not any(_speaks_against(note, record) for note in record.observed):
        return record
    return _refusals_applied(record.with_flag(Flag.CONTRADICTED))


def after_acceptance(record: Record, reference: str | None) -> Record:
    """`record`, flagged if its call got `reference` while the provider has named another write."""
    named = {record.reference} if record.accepted_until is not None else set()
    for note in record.observed:
        if note.outcome == HAPPENED and note.applied and note.attempt >= record.chain:
            named.add(note.reference)
    is_second = reference is not None and named - {None, reference}
    return record.with_flag(Flag.POSSIBLE_DUPLICATE) if is_second else record


def answer_differs(token: str, record: Record | None, at: Moment) -> Change | None:
    """The call with `token` returned another output than the evidence that had settled it."""
    if record is None or record.claim is None or record.claim.token != token:
        return None
    reason = "the call returned another output than the provider had reported"
    decision = Decision(record.id, record.attempt, "other_output", "worker", at.now, reason)
    return Change(record.with_flag(Flag.POSSIBLE_DUPLICATE), (), (decision,))


def _happened(
    evidence: Evidence, note: Observed, record: Record, now: float
) -> tuple[ObservationCode, Record]:
    explained = earlier_may_have_written(record)
    if _is_about_another_call(note, record):
        if explained:
            return Code.KEPT, record
        return Code.FLAGGED, _unexpected_write(record, now)
    made = record.state is State.SUCCEEDED or not needs_output(record)
    if second := _is_second_write(note, record):
        record = record.with_flag(Flag.POSSIBLE_DUPLICATE)
    if explained and not _names_generation(note, record):
        return Code.FLAGGED if second and made else Code.KEPT, record
    if note.reference is not None and None in (record.accepted_until, record.reference):
        record = record._replace(reference=note.reference)
    if made and (evidence.output is None or not _waits(record)):
        return Code.FLAGGED if second else Code.AGREES, record
    if record.undo and record.undo.vacant:
        record = record._replace(unclaimed=True)
    if record.state in _GIVEN_UP:
        record = record.with_flag(Flag.LATE_SUCCESS)
    erased = stays_erased(record)
    if evidence.output is None and not erased:
        return Code.NEEDS_OUTPUT, _waiting_for_output(record, now)
    settled = to_succeeded(
        record,
        now,
        None if erased else evidence.output,
        settled_by=BY_BARE_EVIDENCE if evidence.bare else BY_EVIDENCE,
        reason=UNCLAIMED if record.unclaimed else None,
    )
    return Code.APPLIED, settled if made else after_success(settled)


def _failed(note: Observed, record: Record, now: float) -> tuple[ObservationCode, Record]:
    state = record.state
    if _is_about_another_call(note, record):
        return Code.KEPT, record
    if state is State.SUCCEEDED or record.confirmed or not needs_output(record):
        return Code.FLAGGED, record.with_flag(Flag.CONTRADICTED)
    if state is State.UNDONE or (state is State.DLQ and record.unknown is None):
        return Code.AGREES, record
    if state not in (*_IN_DOUBT, State.DLQ) or not _names_call(note, record):
        return Code.AGREES if state is State.DLQ else Code.KEPT, record
    refused = move(record, State.DLQ, now, unknown=None, reason=REFUSED, detached=False)
    return Code.AGREES if state is State.DLQ else Code.APPLIED, refused


def _waits(record: Record) -> bool:
    """Whether the write is known to be made, and only its output is lacking."""
    lacks_output = record.state is State.SUCCEEDED and record.output is None and not record.erased
    return record.confirmed or lacks_output


def _waiting_for_output(record: Record, now: float) -> Record:
    record = never_resent(record)._replace(confirmed=True)
    if record.state is State.DISPATCHING:
        return record
    # A worker looks at once for an output that was given but could not be checked.
    unknown = record.unknown or AmbiguityState(now, now)
    unknown = unknown._replace(lookup_at=now, lookups=0, looking=False)
    if record.state is State.ACCEPTED or record.reason == NEEDS_OUTPUT:
        return record._replace(unknown=unknown, rest_until=0.0)
    return _stopped(record, unknown, NEEDS_OUTPUT, now)


def _unexpected_write(record: Record, now: float) -> Record:
    """`record` when a call that was taken to have failed turns out to have written."""
    record = never_resent(record).with_flag(Flag.POSSIBLE_DUPLICATE)._replace(unwritten_through=-1)
    if record.state in (State.PENDING, State.FAILED_RETRYABLE):
        return _stopped(record, AmbiguityState(now, now), EARLIER_WROTE, now)
    return record


def _stopped(record: Record, unknown: AmbiguityState, reason: str, now: float) -> Record:
    claim = record.claim or Claim("", now, now, record.step, "", 0)
    fields = {"retry_at": None, "new_key": False, "detached": False, "error": None}
    return move(record, State.AMBIGUOUS, now, claim=claim, unknown=unknown, reason=reason, **fields)


def unclaimed(command_id: str, now: float, provider_key: str | None = None) -> Record:
    """A record with no input, which stops a first claim. The first caller fills it in."""
    key = provider_key or ids.provider_key(command_id, 1)
    return without_input(command_id, State.AMBIGUOUS, key, now)._replace(unclaimed=True)


def _is_repeat(note: Observed, seen: Observed) -> bool:
    if (note.outcome, *note[2:5]) != (seen.outcome, *seen[2:5]):
        return False
    # With no id of the provider's, the same words about a later attempt may be news.
    return note.attempt == seen.attempt or bool(note.receipt or note.reference)


def _is_spent(known: Observed, record: Record) -> bool:
    """Whether evidence that was seen before can have no further effect."""
    if known.outcome == FAILED:
        return known.applied or known.attempt < record.chain
    return known.applied


def _is_about_another_call(note: Observed, record: Record) -> bool:
    """Whether it names an earlier generation's key, or another reference than this call got."""
    if note.provider_key not in (None, record.provider_key) and any(
        note.provider_key == ids.provider_key(record.id, generation, record.own_key)
        for generation in range(1, record.generation)
    ):
        return True
    return record.accepted_until is not None and (
        None not in (note.reference, record.reference) and note.reference != record.reference
    )


def _names_generation(note: Observed, record: Record) -> bool:
    by_reference = note.reference is not None and note.reference == record.reference
    return by_reference or note.provider_key == record.provider_key


def _names_call(note: Observed, record: Record) -> bool:
    """Whether it can only be about the latest call."""
    if record.accepted_until is not None and note.reference is not None:
        return note.reference == record.reference or (
            record.reference is None and _names_call(note._replace(reference=None), record)
        )
    # After a restore or an adoption, nobody knows how many calls there were.
    if record.claim is None or not record.claim.token:
        return False
    if note.provider_key is None:
        return record.attempt == 1
    return note.provider_key == record.provider_key and record.key_since == record.attempt


def _is_second_write(note: Observed, record: Record) -> bool:
    """Whether its receipt is one more than the record's generations explain."""
    made = [n for n in record.observed if n.outcome == HAPPENED and n.receipt is not None]
    if note.receipt is None or any(other.receipt == note.receipt for other in made):
        return False
    if not earlier_may_have_written(record):
        return bool(made)
    if _names_generation(note, record) and any(_names_generation(n, record) for n in made):
        return True
    return len({other.receipt for other in made}) >= record.generation


def _speaks_against(note: Observed, record: Record) -> bool:
    if note.outcome != FAILED or note.attempt < record.chain:
        return False
    return not _is_about_another_call(note, record)


def _refusals_applied(record: Record) -> Record:
    notes = [n._replace(applied=True) if _speaks_against(n, record) else n for n in record.observed]
    return record._replace(observed=tuple(notes))
