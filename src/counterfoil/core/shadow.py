"""The rules of shadow mode, which note each try of a write and stop none.

They keep an ordinary record, so that an enforcing worker can carry on from it. That record never
says that nothing was written while any of its tries may have.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from counterfoil.core import evidence, ids, observations, reports
from counterfoil.core.admission import ClaimRequest, admit, matches, next_try
from counterfoil.core.record import (
    Attempt,
    CallGuarantees,
    Cause,
    Change,
    Claim,
    Decision,
    Moment,
    Record,
)
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.core.shadow_tally import ShadowTally
from counterfoil.core.transitions import (
    from_backup,
    move,
    next_attempt,
    to_ambiguous,
    to_retryable,
    to_succeeded,
)
from counterfoil.core.values import State

EARLIER_TRY = "another try in shadow mode may have written"
LEFT_OPEN = "its activity was left to be completed from outside, in shadow mode"

_MAX_RUNNING = 100
# A key that never changes would otherwise add to its record's history for ever.
_MAX_LISTED_REPEATS = 100
_SWEEP_REST = 3600.0
_BY_EVIDENCE = (observations.BY_EVIDENCE, observations.BY_BARE_EVIDENCE)
_PROVEN = (State.FAILED_RETRYABLE, State.USER_ACTION_REQUIRED, State.DLQ)


class Try(NamedTuple):
    """One call in shadow mode.

    Attributes:
        differs: Its input is known to differ in meaning from the record's.
        late: The call began before the store had noted it, so the record's times are too late.
    """

    request: ClaimRequest
    differs: bool = False
    late: bool = False


def owns(record: Record) -> bool:
    """Whether only shadow mode has a say in `record`. A shadow worker obeys any other record."""
    if record.shadow is None or record.claim is None or not record.claim.in_shadow:
        return False
    return record.undo is None and record.accepted_until is None


def begin(one: Try, record: Record | None, at: Moment) -> Change | None:
    """Note a try, unless the record is to be obeyed or the two inputs must first be compared."""
    request = one.request
    if record is None:
        return _first(one, at)
    if record.unclaimed and record.undo is None:
        record = _after_evidence(request, record, at)
    if not owns(record) or not (one.differs or matches(request, record)):
        return None
    tally = _with_evidence(record.shadow or ShadowTally(), record)
    if tally.is_running(request.token):
        return None
    made = record.state is State.SUCCEEDED
    repeats = made or tally.may_have_written
    tally = replace(
        tally,
        exposed=tally.exposed or (repeats and not _provider_drops(one, record, at.now)),
        conflict=tally.conflict or one.differs,
    )
    if made:
        return Change(record._replace(shadow=_with_try(tally, request, at.now)))
    if record.state is State.DISPATCHING and record.claim:
        retried = record.claim.activity == request.caller.activity
        ended = evidence.expire(record, at, given_up=retried)
        record = ended.record if ended else record
    is_stuck = next_try(request, record, at.now) is None and not record.confirmed
    tally = replace(
        tally,
        stopped=tally.stopped or (is_stuck and not one.differs),
        unseen=tally.unseen or request.caller.follows_unseen_try(record) or from_backup(record, at),
    )
    return _next(one, record._replace(shadow=tally), at.now)


def _admitted(request: ClaimRequest, record: Record | None, now: float) -> Record:
    # An adopted try and a hold would each stop this call. Here they only leave it in doubt.
    plain = request._replace(caller=request.caller._replace(predates=False), undo=None)
    change = admit(plain, record, Moment(now))
    assert change is not None
    return change.record


def _after_evidence(request: ClaimRequest, record: Record, at: Moment) -> Record:
    """Take over a record that only the provider's word has made. No worker has claimed it."""
    filled = _admitted(request, record, at.now)
    return filled._replace(claim=_claim(request, at.now), shadow=ShadowTally(unseen=True))


def _with_evidence(tally: ShadowTally, record: Record) -> ShadowTally:
    """Once the provider has reported the write, no failure of a try proves that there is none."""
    reported = any(note.outcome == observations.HAPPENED for note in record.observed)
    return replace(tally, unseen=True) if reported else tally


def _first(one: Try, at: Moment) -> Change:
    request, caller = one.request, one.request.caller
    record = _admitted(request, None, at.now)
    tally = ShadowTally(unseen=caller.activity_try > 1 or at.hold is not None)
    terms = _no_promises(request) if tally.unseen or one.late else request.terms
    return Change(record._replace(shadow=_with_try(tally, request, at.now), terms=terms))


def _next(one: Try, record: Record, now: float) -> Change:
    """Open an attempt for a try of a record that has not succeeded."""
    request, tally = one.request, record.shadow or ShadowTally()
    if record.state is State.DISPATCHING:
        record = to_ambiguous(record, now, reason=EARLIER_TRY)
    closed = Attempt.latest(record)
    # Temporal may try again after any error, while the table of transitions has no such short cut.
    if record.state is State.USER_ACTION_REQUIRED:
        record = move(record, State.FAILED_RETRYABLE, now)
    elif record.state is State.DLQ:
        record = move(record, State.PENDING, now)
    in_doubt = tally.may_have_written
    changed = one.differs or record.terms != request.terms or record.own_key != request.own_key
    promised = not (one.late or tally.unseen or (in_doubt and changed))
    opened = next_attempt(
        record,
        State.DISPATCHING,
        Cause.RESEND if in_doubt else Cause.BACKOFF,
        now,
        claim=_claim(request, now),
        terms=request.terms if promised else _no_promises(request),
        tries=record.tries + 1,
        shadow=_with_try(tally, request, now),
        **_input_of(request),
    ).record
    # The wait before a resend doubles with each one in the chain, and Temporal may try for ever.
    chain = max(opened.chain, opened.attempt - evidence.MAX_RESENDS)
    return Change(opened._replace(chain=chain), (closed,))


def end(
    one: Try,
    begun: Record | None,
    outcome: CallSuccess | CallFailure,
    record: Record | None,
    at: Moment,
) -> Change | None:
    """Note what came of a try. `begun` is the record that `begin` left, if that noted the try."""
    request = one.request
    if record is None:
        return None
    if begun is None:
        # The store was too slow to say that this record was to be obeyed.
        unclaimed = record._replace(attempt=0, claim=_claim(request, at.now))
        return _report(unclaimed, outcome, record, at)
    if record.shadow is None or not record.shadow.is_running(request.token):
        return None
    is_other_write = record.state is State.SUCCEEDED and not matches(request, record)
    tally = _without_try(record.shadow, request.token, None if is_other_write else outcome)
    record = record._replace(shadow=_with_evidence(tally, record))
    if not owns(record):
        if not (begun.claim and begun.claim.token == request.token):
            begun = begun._replace(attempt=0, claim=_claim(request, at.now))
        return _report(begun, outcome, record, at) or Change(record)
    if record.state is State.SUCCEEDED:
        if (
            record.settled_by in _BY_EVIDENCE
            and record.claim
            and record.claim.token == request.token
        ):
            # The provider's word about this try came before the try's own answer.
            return _report(begun, outcome, record, at) or Change(record)
        return _repeat(request, outcome, is_other_write, record, at.now)
    if isinstance(outcome, CallSuccess):
        fields = {"reason": outcome.reason, "settled_by": request.token, **_input_of(request)}
        record = to_succeeded(record, at.now, outcome.output, **fields)
        unjudged = not all(note.applied for note in record.observed)
        return Change(observations.after_success(record) if unjudged else record)
    return Change(_failed(one, outcome, record, at.now))


def _failed(one: Try, failure: CallFailure, record: Record, now: float) -> Record:
    assert record.shadow is not None and record.claim is not None
    if record.state is State.DISPATCHING and record.claim.token != one.request.token:
        return record
    is_open = record.state in (State.DISPATCHING, State.AMBIGUOUS)
    if not record.shadow.may_have_written:
        if not is_open:
            return record
        if failure.state is not State.FAILED_RETRYABLE:
            return move(record, failure.state, now, unknown=None, error=failure.error, reason=None)
        record = to_retryable(record, now, error=failure.error, reason=None)
        # Temporal times the next try, so an enforcing worker that gets it need not wait again.
        return record._replace(retry_at=record.retry_at and now)
    if not is_open and record.state is not State.FAILED_RETRYABLE:
        return record
    if one.late or failure.state is State.ACCEPTED:
        record = record._replace(terms=_no_promises(one.request))
    reason = EARLIER_TRY if failure.state in _PROVEN else failure.reason
    record = to_ambiguous(record, now, quiet_at=now, error=failure.error, reason=reason)
    assert record.unknown is not None
    # Even with no promises, a lookup that finds the write settles it.
    lookup_at = None if one.request.terms.settle is None else now
    return record._replace(
        unknown=record.unknown._replace(lookup_at=lookup_at),
        may_finish_later=record.may_finish_later or failure.may_finish_later,
    )


def _repeat(
    request: ClaimRequest,
    outcome: CallSuccess | CallFailure,
    is_other_write: bool,
    record: Record,
    now: float,
) -> Change:
    """The record keeps its first output. A later one goes into its history."""
    proven = isinstance(outcome, CallFailure) and outcome.state in _PROVEN
    if proven or (record.shadow and record.shadow.tries > _MAX_LISTED_REPEATS):
        return Change(record)
    output = outcome.output if isinstance(outcome, CallSuccess) else None
    who = request.caller.workflow_id or "a standalone activity"
    verb = "made" if isinstance(outcome, CallSuccess) else "may have made"
    what = "a write with this id and another input" if is_other_write else "the write again"
    why = f"{who} {verb} {what}"
    decision = Decision(record.id, record.attempt, "repeated", "shadow mode", now, why, output)
    return Change(record, (), (decision,))


def swept(record: Record | None, at: Moment) -> Change | None:
    """What a shadow worker's sweep does with a record of its own. It asks the provider nothing."""
    if record is None or not owns(record):
        return None
    return evidence.expire(record, at) or Change(record._replace(rest_until=at.now + _SWEEP_REST))


def _report(
    claimed: Record, outcome: CallSuccess | CallFailure, record: Record, at: Moment
) -> Change | None:
    if isinstance(outcome, CallSuccess):
        return reports.succeeded(claimed, outcome, record, at)
    if outcome.state in _PROVEN:
        # This proves nothing about the other tries that shadow mode let through.
        return None
    return reports.failed(claimed, outcome._replace(state=State.AMBIGUOUS), record, at)


def _provider_drops(one: Try, record: Record, now: float) -> bool:
    """Whether the command declares that the provider takes this try for the record's own."""
    request = one.request
    window = request.terms.resend_within
    if window is None or record.own_key != request.own_key:
        return False
    return now + request.timeout <= record.created_at + window


def _claim(request: ClaimRequest, now: float) -> Claim:
    who = request.caller
    return Claim(
        request.token, now, now + request.timeout, who.step, who.activity, who.activity_try
    )


def _no_promises(request: ClaimRequest) -> CallGuarantees:
    """Terms under which nothing is resent, and a lookup's "not found" does not count."""
    return CallGuarantees(backoff=request.terms.backoff)


def _input_of(request: ClaimRequest) -> dict[str, Any]:
    return {
        "input": request.input,
        "fingerprint": request.fingerprint,
        "own_key": request.own_key,
        "provider_key": ids.provider_key(request.id, 1, request.own_key),
    }


def _with_try(tally: ShadowTally, request: ClaimRequest, now: float) -> ShadowTally:
    running = tally.running
    if len(running) >= _MAX_RUNNING:
        running = tuple(entry for entry in running if entry[1] >= now)
    return replace(
        tally,
        tries=tally.tries + 1,
        unknown=tally.unknown + len(tally.running) - len(running),
        running=(*running, (request.token, now + request.timeout)),
    )


def _without_try(
    tally: ShadowTally, token: str, outcome: CallSuccess | CallFailure | None
) -> ShadowTally:
    state = outcome.state if isinstance(outcome, CallFailure) else None
    return replace(
        tally,
        made=tally.made + (isinstance(outcome, CallSuccess) or state is State.ACCEPTED),
        unknown=tally.unknown + (state is State.AMBIGUOUS),
        running=tuple(entry for entry in tally.running if entry[0] != token),
    )
