"""An await's record, and every rule that moves it.

    (none) ──answer──▶ EARLY ──open──▶ COMPLETED ◀──answer── OPEN ◀──open── (none), CANCELLED
                                           └──the answer proves unfit──▶ OPEN
    OPEN ──the workflow's timer──▶ TIMED_OUT         OPEN ──its last waiter leaves──▶ CANCELLED

A rule returns the record that it was given when nothing changes.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from counterfoil.core import ids

Waiter = tuple[str, str]
"""A namespace and a workflow id."""

# An unread answer's waiters are woken again this often. That finds those that were terminated,
# which would otherwise keep the answer from being erased.
REMIND_EVERY = 3600.0


class AwaitState(StrEnum):
    EARLY = "EARLY"
    OPEN = "OPEN"
    COMPLETED = "COMPLETED"
    TIMED_OUT = "TIMED_OUT"
    CANCELLED = "CANCELLED"


class Correlation(StrEnum):
    INTERACTION_ID = "interaction-id"
    BUSINESS_KEY = "business-key"
    SIGNED_TOKEN = "signed-token"


class Via(StrEnum):
    """What an answer has proved of its sender."""

    INTERACTION_API = "interaction-api"
    WEBHOOK = "webhook"
    KAFKA = "kafka"
    TOKEN = "token"
    OPERATOR = "operator"  # An operator can reach the store or Temporal itself.


TRANSPORTS = (Via.INTERACTION_API, Via.WEBHOOK, Via.KAFKA)


class AnswerResult(StrEnum):
    """What became of an answer."""

    COMPLETED = "completed"
    EARLY = "early"
    DUPLICATE = "duplicate"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"
    INVALID = "invalid"
    FORBIDDEN = "forbidden"
    BAD_TOKEN = "bad_token"


@dataclass(frozen=True)
class Interaction:
    """What an await's request is given. It is the same each time that the await is opened."""

    id: str
    deadline: datetime
    token: str | None = field(default=None, repr=False)
    callback_url: str | None = field(default=None, repr=False)


class AnswerRules(NamedTuple):
    """Which answers an await takes."""

    schema: dict[str, Any]
    correlation: str
    transport: str
    asks: bool  # The type has checks that only its own code can make.


class Stamp(NamedTuple):
    """Where an answer came from. `ref` is random, so that a writer knows its own answer.

    Release 0.1 cannot read a longer stamp, so the name of the payload's class ends `ref`.
    """

    ref: str
    via: str
    by: str
    at: float

    @property
    def class_name(self) -> str:
        return self.ref.partition(":")[2]


@dataclass(frozen=True)
class Await:
    """`payload`, `ticket`, `answer` and `reserve` are encoded, and may have been erased."""

    id: str
    step: str
    state: AwaitState
    created_at: float
    updated_at: float
    deadline: float | None = None
    assignee: str | None = None
    tenant: str | None = None
    payload: str | None = None
    ticket: str | None = None  # It holds the resume token and its URL.
    answer: str | None = None
    reserve: str | None = None
    wake_at: float | None = None  # From this time, its waiters are owed a wake-up.
    version: int = 0
    waiters: tuple[Waiter, ...] = ()
    opener: Waiter | None = None
    terms: AnswerRules | None = None
    stamp: Stamp | None = None
    reserve_stamp: Stamp | None = None
    taken: bool = False  # A workflow has used the answer, so it cannot be set aside.
    refused: str | None = None
    # Keys of the `detail` column that a later release wrote. Every write keeps them.
    unknown_detail: dict[str, Any] = field(default_factory=dict)


def await_id(step: object, key: object) -> str:
    """`step:key`, spelled as a command id is. Raises `ValueError` if either is unfit."""
    try:
        ids.check_name(step)
    except ValueError:
        raise ValueError("the step must be up to 100 letters, digits, '.', '_' and '-'") from None
    try:
        return ids.command_id(str(step), key)
    except ValueError as error:
        raise ValueError(f"the key {error}") from None


def state_at(record: Await, now: float) -> AwaitState:
    """The state as outsiders see it: a deadline holds even while no worker runs."""
    if record.state is AwaitState.OPEN and record.deadline is not None and record.deadline <= now:
        return AwaitState.TIMED_OUT
    return record.state


def admits(terms: AnswerRules, via: str) -> bool:
    """Whether the await takes an answer that came by `via`.

    A carrier's webhook secret must not be enough to give a person's approval.
    """
    if via in (Via.OPERATOR, Via.TOKEN):
        return True
    return via == terms.transport and terms.correlation != Correlation.SIGNED_TOKEN


def open_(new: Await, record: Await | None, now: float) -> Await:
    """Wait on the record, or make it from `new`. An await has one deadline and one token."""
    if record is None:
        return new
    if record.state is AwaitState.EARLY:
        return replace(
            new,
            state=AwaitState.COMPLETED,
            created_at=record.created_at,
            answer=record.answer,
            stamp=record.stamp,
            reserve=record.reserve,
            reserve_stamp=record.reserve_stamp,
            wake_at=now + REMIND_EVERY,
        )
    if record.taken or record.state is AwaitState.TIMED_OUT:
        return record
    assert record.terms is not None and new.terms is not None
    # The latest opener has the latest code.
    terms = record.terms._replace(schema=new.terms.schema, asks=new.terms.asks)
    waiters = tuple(dict.fromkeys((*record.waiters, *new.waiters)))
    if record.state is AwaitState.CANCELLED:
        record = replace(record, state=AwaitState.OPEN, updated_at=now)
        if record.ticket is None:  # The await has been erased.
            record = replace(record, payload=new.payload, ticket=new.ticket)
    if record.state is AwaitState.COMPLETED and record.wake_at is None:
        record = replace(record, wake_at=now + REMIND_EVERY)
    return replace(record, terms=terms, waiters=waiters)


def verdict(record: Await | None, stamp: Stamp, by_key: bool, signalled: bool) -> AnswerResult:
    """What an answer that fits would get. Only a business key can name an await before it opens.

    `signalled` is for a signal, which may have been sent long before its workflow reads it.
    """
    if record is None:
        return AnswerResult.EARLY if by_key else AnswerResult.UNKNOWN
    if record.terms is not None and not admits(record.terms, stamp.via):
        return AnswerResult.FORBIDDEN
    own = record.stamp is not None and record.stamp.ref == stamp.ref
    match record.state if signalled else state_at(record, stamp.at):
        case AwaitState.OPEN:
            return AnswerResult.COMPLETED
        case AwaitState.EARLY:
            return AnswerResult.EARLY if own else AnswerResult.DUPLICATE
        case AwaitState.COMPLETED:
            return AnswerResult.COMPLETED if own else AnswerResult.DUPLICATE
        case AwaitState.TIMED_OUT:
            return AnswerResult.TIMED_OUT
        case AwaitState.CANCELLED:
            return AnswerResult.CANCELLED


def answer(
    id: str, record: Await | None, result: AnswerResult, value: str, stamp: Stamp
) -> Await | None:
    """The record after an answer whose verdict is `result`."""
    now = stamp.at
    if result is AnswerResult.EARLY and record is None:
        step = id.partition(":")[0]
        return Await(id, step, AwaitState.EARLY, now, now, answer=value, stamp=stamp)
    if result is AnswerResult.COMPLETED and record is not None and record.state is AwaitState.OPEN:
        return _ended(replace(record, answer=value, stamp=stamp), AwaitState.COMPLETED, now)
    # An early answer has not been checked yet, so its correction must not be lost.
    if result is AnswerResult.DUPLICATE and record is not None and record.state is AwaitState.EARLY:
        return replace(record, reserve=value, reserve_stamp=stamp)
    return record


def same_terms(one: Await | None, other: Await | None) -> bool:
    """Whether an answer that was checked and encoded for `one` is also good for `other`."""
    return (one and (one.terms, one.opener)) == (other and (other.terms, other.opener))


def set_aside(ref: str, why: str, record: Await, now: float) -> Await:
    """The answer `ref` does not fit. The reserve takes its place, or the await is open again."""
    if record.taken or record.stamp is None or record.stamp.ref != ref:
        return record
    return replace(
        record,
        state=AwaitState.OPEN if record.reserve is None else AwaitState.COMPLETED,
        updated_at=now,
        answer=record.reserve,
        stamp=record.reserve_stamp,
        reserve=None,
        reserve_stamp=None,
        refused=why,
    )


def take(ref: str, waiter: Waiter, record: Await, now: float) -> Await:
    """A workflow has read the answer `ref` as its type, and is about to use it."""
    if record.stamp is None or record.stamp.ref != ref:
        return record
    taken = replace(record, taken=True, reserve=None, reserve_stamp=None, refused=None)
    return _without({waiter}, taken)


def expire(waiter: Waiter, record: Await, now: float) -> Await:
    if record.state is not AwaitState.OPEN:
        return record
    return _ended(_without({waiter}, record), AwaitState.TIMED_OUT, now)


def leave(waiter: Waiter, record: Await, now: float) -> Await:
    record = _without({waiter}, record)
    if record.state is AwaitState.OPEN and not record.waiters:
        return _ended(record, AwaitState.CANCELLED, now)
    return record


def woken(seen: Await, gone: set[Waiter], record: Await, now: float) -> Await:
    """The waiters of `seen` have been signalled, or are `gone`. A later change is still owed."""
    if (record.state, record.stamp) != (seen.state, seen.stamp):
        return record
    unread = record.state is AwaitState.COMPLETED
    return _without(gone, replace(record, wake_at=now + REMIND_EVERY if unread else None))


def postponed(seen: Await, seconds: float, record: Await, now: float) -> Await:
    """A waiter of `seen` has a long history, and is to be woken only after `seconds`."""
    if (record.state, record.stamp) != (seen.state, seen.stamp) or record.wake_at is None:
        return record
    return replace(record, wake_at=now + seconds)


def _ended(record: Await, state: AwaitState, now: float) -> Await:
    return replace(record, state=state, updated_at=now, wake_at=now if record.waiters else None)


def _without(gone: set[Waiter], record: Await) -> Await:
    waiters = tuple(waiter for waiter in record.waiters if waiter not in gone)
    return replace(record, waiters=waiters, wake_at=record.wake_at if waiters else None)
