"""The records of first tries that succeed, worked out once for a whole set of new ids.

No rule is restated here. The rules for one record run on a stand-in request, which has a mark in
the place of each value that differs from item to item. A store then replaces the marks.
"""

import random
from functools import partial
from typing import Any, NamedTuple

from counterfoil.core import reports, waiters
from counterfoil.core.admission import Caller, ClaimRequest, admit
from counterfoil.core.record import Moment, Record
from counterfoil.core.values import State

_STEP_AT = Caller._fields.index("step")
_TOKEN_AT = ClaimRequest._fields.index("token")


class Marks(NamedTuple):
    id: str
    step: str
    token: str
    own_key: str
    trace: str


def new_marks() -> Marks:
    """They are random and never stored, so that no text of a user's can be taken for one."""
    return Marks(*[f"{random.getrandbits(96):024x}" for _ in Marks._fields])


class Success(NamedTuple):
    """What a first try returned, as stored text, and the trace of its call."""

    output: str
    trace: str | None


def shape_of(request: ClaimRequest) -> tuple[Any, ...]:
    """What requests must have in common to share a stand-in. It includes any field added later."""
    caller = request.caller
    return (
        request.command,
        request.terms,
        request.own_key is None,
        caller[:_STEP_AT],
        caller[_STEP_AT + 1 :],
        request[_TOKEN_AT + 1 :],
    )


def stand_in(request: ClaimRequest, marks: Marks) -> ClaimRequest:
    return request._replace(
        id=marks.id,
        token=marks.token,
        own_key=None if request.own_key is None else marks.own_key,
        caller=request.caller._replace(step=marks.step),
    )


def claimed(request: ClaimRequest, at: Moment) -> Record | None:
    """The record that `request` makes of a new id, if it is a claim and nothing more."""
    change = admit(request, None, at)
    if change is None or change.attempts or change.decisions:
        return None
    record = change.record
    return record._replace(version=1) if record.state is State.DISPATCHING else None


def saved(request: ClaimRequest, record: Record, success: Success, at: Moment) -> Record:
    """The claimed `record` once its call has returned, if nobody has changed it meanwhile."""
    rule = partial(
        reports.succeeded, record, reports.CallSuccess(success.output, None, success.trace)
    )
    change = waiters.told(request.caller.waiter, rule, record, at)
    assert change is not None
    return change.record._replace(version=2)
