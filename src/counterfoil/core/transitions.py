"""The transition table, and the moves that every rule is made of.

The rules themselves are pure functions in four modules: `admission` (a caller arrives), `reports`
(a call ends), `evidence` (deadlines and lookups) and `decisions` (an operator acts).
"""

from types import MappingProxyType
from typing import Any

from counterfoil.core import ids
from counterfoil.core.record import AmbiguityState, Attempt, Cause, Change, Flag, Moment, Record
from counterfoil.core.values import State

PENDING, DISPATCHING, SUCCEEDED, RETRYABLE, AMBIGUOUS, USER_ACTION, DLQ, ACCEPTED, UNDONE = State

TRANSITIONS = MappingProxyType(
    {
        (PENDING, DISPATCHING): "a caller claims it",
        (PENDING, SUCCEEDED): "an earlier attempt succeeds late",
        (PENDING, AMBIGUOUS): "it comes from a restored backup",
        (PENDING, DLQ): "an operator gives up",
        (DISPATCHING, SUCCEEDED): "the call returns",
        (DISPATCHING, RETRYABLE): "the call proves that nothing was written",
        (DISPATCHING, AMBIGUOUS): "a crash, a timeout, an unclassified error or a failed resend",
        (DISPATCHING, USER_ACTION): "the call needs a person",
        (DISPATCHING, DLQ): "the call is refused for good",
        (SUCCEEDED, PENDING): "a redo",
        (RETRYABLE, PENDING): "a deliberate retry, or a redo",
        (RETRYABLE, DISPATCHING): "a declared Backoff",
        (RETRYABLE, SUCCEEDED): "a late success, or an operator says that it happened",
        (RETRYABLE, AMBIGUOUS): "a worker that was given up on did call, or a restored backup",
        (RETRYABLE, DLQ): "an operator gives up",
        (AMBIGUOUS, DISPATCHING): "a resend inside the provider's window",
        (AMBIGUOUS, SUCCEEDED): "a lookup, a late success or an operator",
        (AMBIGUOUS, RETRYABLE): "a lookup, a late failure or an operator",
        (AMBIGUOUS, USER_ACTION): "the call ends late, and needs a person",
        (AMBIGUOUS, DLQ): "a late refusal, or an operator gives up",
        (USER_ACTION, SUCCEEDED): "an operator, or an earlier attempt succeeds late",
        (USER_ACTION, RETRYABLE): "an operator says that it did not happen",
        (USER_ACTION, DLQ): "an operator gives up",
        (DISPATCHING, ACCEPTED): "the provider takes the write, to finish it later",
        (PENDING, ACCEPTED): "an earlier attempt is accepted late",
        (RETRYABLE, ACCEPTED): "a call that was given up on is accepted late",
        (AMBIGUOUS, ACCEPTED): "a lookup, or the call is accepted late",
        (ACCEPTED, SUCCEEDED): "the provider's word, a lookup or an operator",
        (ACCEPTED, AMBIGUOUS): "completes_within has passed",
        (ACCEPTED, RETRYABLE): "a lookup finds that it failed, and may work later",
        (ACCEPTED, USER_ACTION): "a lookup finds that it needs a person",
        (ACCEPTED, DLQ): "the provider's word, a lookup, or an operator gives up",
        (SUCCEEDED, RETRYABLE): "it is contradicted, and an operator says that it did not happen",
        (SUCCEEDED, DLQ): "it is contradicted, and an operator gives up",
        (USER_ACTION, AMBIGUOUS): "the provider says that it happened, but gives no output",
        (DLQ, AMBIGUOUS): "the provider says that it happened, but gives no output",
        (UNDONE, AMBIGUOUS): "a late call, or the provider says that it happened with no output",
        (UNDONE, SUCCEEDED): "it was taken as never made, and was made after all",
        (UNDONE, ACCEPTED): "a call that was given up on is accepted late",
        (PENDING, UNDONE): "it is no longer wanted",
        (RETRYABLE, UNDONE): "it is no longer wanted",
        (DLQ, UNDONE): "it is no longer wanted",
        (SUCCEEDED, UNDONE): "its undo has succeeded",
        (UNDONE, PENDING): "a new caller may make it again",
        (DLQ, PENDING): "a redo",
        (DLQ, SUCCEEDED): "a late success, or an operator says that it happened",
    }
)

MAX_FREE_RETRIES = 10


def move(record: Record, state: State, now: float, **fields: Any) -> Record:
    """`record` in `state`. Every change of state passes through here."""
    if state is not record.state and (record.state, state) not in TRANSITIONS:
        raise ValueError(f"{record.id} cannot go from {record.state} to {state}")
    return record._replace(state=state, updated_at=now, rest_until=0.0, **fields)


def next_attempt(
    record: Record, state: State, cause: Cause, now: float, *, new_key: bool = False, **fields: Any
) -> Change:
    """Close the latest attempt and open one more."""
    number = record.attempt + 1
    if cause is not Cause.RESEND:
        fields |= {"chain": number, "unknown": None, "may_finish_later": False}
        fields |= {"accepted_until": None, "confirmed": False}
        record = record.without_flag(Flag.CONTRADICTED)
    if new_key:
        fields |= {"key_since": number, "reference": None}
        if _never_wrote(record):
            fields["unwritten_through"] = record.generation
        generation = record.generation + 1
        key = ids.provider_key(record.id, generation, record.own_key)
        fields |= {"generation": generation, "provider_key": key}
    cleared = dict.fromkeys(
        ("claim", "output", "error", "reason", "retry_at", "settled_by", "trace", "unread_until")
    )
    opened = move(
        record, state, now, attempt=number, cause=cause, new_key=False, **(cleared | fields)
    )
    return Change(opened, (Attempt.latest(record),))


def _never_wrote(record: Record) -> bool:
    """Whether every generation of `record` so far is known to have written nothing."""
    return (
        record.state in (RETRYABLE, DLQ)
        and record.unwritten_through == record.generation - 1
        and not record.flags
        and all(note.outcome != "happened" for note in record.observed)
    )


def never_resent(record: Record) -> Record:
    """`record` once the provider has its write: it is not sent again, and absence is no proof."""
    terms = record.terms._replace(resend_within=None, backoff=None)
    return record._replace(terms=terms, may_finish_later=True)


def to_succeeded(record: Record, now: float, output: str | None, **fields: Any) -> Record:
    fields["confirmed"] = False
    cleared = {"unknown": None, "retry_at": None, "error": None, "reason": None, "detached": False}
    return move(record, SUCCEEDED, now, output=output, **(cleared | fields))


def to_retryable(
    record: Record,
    now: float,
    *,
    wait: float = 0.0,
    free: bool = False,
    uncounted: bool = False,
    **fields: Any,
) -> Record:
    """`record` once it is proven that nothing was written, with the time of an automatic retry.

    A `free` retry needs no `Backoff`. An `uncounted` one, for a call that never began, also uses
    none of the attempts that a `Backoff` allows.
    """
    backoff = record.terms.backoff
    retry_at = None
    if uncounted:
        # The wait grows if it keeps happening, as when every thread of the worker is busy.
        excess = min(record.attempt - MAX_FREE_RETRIES, 8)
        retry_at = now if excess < 0 else now + 2.0**excess
        fields["tries"] = record.tries - 1
    elif free and record.tries < MAX_FREE_RETRIES:
        retry_at = now
    elif backoff and record.tries + 1 < backoff.attempts:
        growth = backoff.factor ** min(record.tries, 100)
        retry_at = now + max(wait, min(backoff.initial * growth, backoff.maximum))
    return move(record, RETRYABLE, now, unknown=None, retry_at=retry_at, **fields)


def to_ambiguous(
    record: Record, now: float, *, quiet_at: float = 0.0, wait: float = 0.0, **fields: Any
) -> Record:
    """`record` when its latest call's outcome is unknown. That call may run until `quiet_at`."""
    assert record.claim is not None
    earlier = record.unknown
    unknown = AmbiguityState(
        since=earlier.since if earlier else record.claim.at,
        quiet_at=max(record.claim.deadline, quiet_at),
        resend_after=now + max(wait, 2.0 ** (record.attempt - record.chain) - 1),
        lookup_at=None if record.terms.settle is None and not record.confirmed else now,
    )
    return move(record, AMBIGUOUS, now, unknown=unknown, retry_at=None, **fields)


def from_backup(record: Record, at: Moment) -> bool:
    """Whether a restored backup may have forgotten what happened to `record`."""
    return at.hold is not None and record.updated_at < at.hold
