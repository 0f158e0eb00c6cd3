"""How a write is let go and then undone. Each rule is a pure function of a record and a moment.

`counterfoil.core.holders` has the other half: what a caller that asks for the write may do.
"""

import shlex
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from counterfoil.common.text import trimmed
from counterfoil.core import ids
from counterfoil.core.admission import RESTORED
from counterfoil.core.decisions import DecisionRequest, at_attempt
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.holders import (
    MAX_BLOCKERS,
    disputed,
    is_in_doubt,
    latest,
    still_stands,
    wait_for_age,
    with_blockers,
    with_undo,
)
from counterfoil.core.record import (
    AmbiguityState,
    Change,
    Claim,
    Decision,
    Flag,
    Moment,
    Record,
    never_made,
    without_input,
)
from counterfoil.core.transitions import from_backup, move
from counterfoil.core.undo_state import REVERSED, Held, UndoState, undo_id
from counterfoil.core.values import State

# A saga runs its own undos. The sweep leaves them to it for this many seconds.
SAGA_GRACE = 2.0
ON_HOLD = "Its undo waits until the hold on the store is lifted."
DISPUTED = "Its undo waits until someone decides whether the write was made."
_UNDO_FLAGS = (Flag.UNDO_BLOCKED, Flag.UNDO_FAILED)
_NOT_HELD_BACK: dict[str, Any] = {"blockers": (), "crowded": False, "marks": ()}


class Release(NamedTuple):
    """A step lets go of a write.

    Attributes:
        undo: The name of the command's undo, if it has one.
        by: The workflow that the step is in.
        blockers: The later writes of its saga that have no undo, and may have been made.
        behind: The later write of its saga whose undo goes first.
        marks: The marks that `blockers` replaces.
    """

    write: Held
    undo: str | None = None
    by: str | None = None
    blockers: Sequence[Held] = ()
    behind: str | None = None
    marks: Sequence[str] = ()


class Verdict(Enum):
    """What a write that has no undo means for the undos before it."""

    NOT_MADE = auto()
    UNKNOWN = auto()
    MADE = auto()


def go_on(write: Held, mark: str, record: Record | None, at: Moment) -> Change | None:
    """The saga of `write` is about to begin a step that has no undo.

    Raises `CommandUndone` unless the write stands, or `CommandFailed` if it is disputed.
    """
    if record is None and at.hold is not None:
        # The step's own claims wait for the hold.
        return None
    if record and record.disputed and not record.unwanted:
        raise disputed("The saga", write)
    still_stands(write, None, record)
    undo = record.undo if record else None
    if record is None or undo is None or undo.kept or mark in undo.marks:
        return None
    if len(undo.marks) >= MAX_BLOCKERS:
        return Change(with_undo(record, crowded=True))
    return Change(with_undo(record, marks=(*undo.marks, mark)))


def let_go(release: Release, record: Record | None, at: Moment) -> Change | None:
    """The step never claims again. If it was the last holder, the write is no longer wanted."""
    step = release.write.step
    if record is None:
        return Change(with_undo(_placeholder(release, at), released=(step,)))
    undo = record.undo or UndoState(kept=True)
    if undo.has_let_go(step):
        return None
    others = tuple(holder for holder in undo.holders if holder != step)
    record = with_undo(record, holders=others, released=latest(undo.released, step))
    if step not in undo.holders or undo.kept:
        return Change(record)
    marks = tuple(mark for mark in undo.marks if mark not in release.marks)
    record = with_undo(with_blockers(record, release.blockers), marks=marks)
    if others:
        return Change(record)
    # The worker that made the write may have been from before its undo was deployed.
    record = with_undo(record, behind=release.behind, command=undo.command or release.undo)
    request = DecisionRequest(record.id, record.attempt, release.by or "a saga", "its saga failed")
    return _unwanted(record, request, "let_go", at, SAGA_GRACE)


def hold_for_good(write: Held, record: Record | None, _at: Moment) -> Change | None:
    """The step's saga has completed."""
    undo = record.undo if record else None
    if record is None or undo is None or undo.kept or write.step not in undo.holders:
        return None
    return Change(with_undo(record, kept=True, **_NOT_HELD_BACK))


def undo_for_step(release: Release, record: Record | None, at: Moment) -> Change | None:
    """`undo()` in a workflow. It acts once, so a reset does not undo a later generation."""
    step = release.write.step
    record = record or _placeholder(release, at)
    if record.undo and record.undo.has_let_go(step):
        return None
    released = latest(record.undo.released if record.undo else (), step)
    record = with_undo(record, released=released, vacant=False, command=release.undo)
    if record.state is State.UNDONE:
        return Change(record)
    by = release.by or "a workflow"
    return _taken_from_all(record, DecisionRequest(record.id, record.attempt, by, ""), at)


def undo_for_operator(
    request: DecisionRequest, undo_name: str | None, record: Record | None, at: Moment
) -> Change:
    """Undo a write whoever holds it, and whatever held its undo back."""
    record = at_attempt(request, record)
    undo = record.undo or UndoState(kept=True)
    if (undo_name := undo_name or undo.command) is None:
        raise Refused(
            f"No undo is on record for {record.id}. If {record.command} has one now, say where it "
            "is: --import MODULE:COMMAND, or Control(commands=[…]).",
            code=RefusalCode.BAD_REQUEST,
        )
    if record.state is State.UNDONE:
        raise Refused(f"{record.id} is already undone.", code=RefusalCode.ALREADY_APPLIED)
    if record.state is State.SUCCEEDED and record.input is None:
        raise Refused(_no_input(record), code=RefusalCode.WRONG_STATE)
    # An undo that has begun keeps its name, and so its record.
    record = with_undo(record, command=undo.command if undo.begun else undo_name)
    if Flag.UNDO_FAILED in record.flags and not undo.begun:
        record = with_undo(record.without_flag(Flag.UNDO_FAILED), insisted=True)
    return _taken_from_all(record, request, at)


def keep(request: DecisionRequest, undo_refused: bool, record: Record | None, at: Moment) -> Change:
    """An operator lets a write stand although it was let go.

    `undo_refused` says that its undo's record is known to have written nothing, for good.
    """
    record = at_attempt(request, record)
    if record.undo and record.undo.holders and not record.undo.kept:
        # Its saga is still running, or was terminated and will never end.
        return _decided(with_undo(record, kept=True, **_NOT_HELD_BACK), request, "keep", at)
    if record.state is not State.SUCCEEDED or not record.unwanted:
        stands = record.state is State.SUCCEEDED
        raise Refused(
            f"{record.id} is {record.state}, and no undo of it is waiting.",
            code=RefusalCode.ALREADY_APPLIED if stands else RefusalCode.WRONG_STATE,
        )
    assert record.undo is not None
    if (record.undo.begun and not undo_refused) or is_in_doubt(record, at):
        raise Refused(
            f"The undo of {record.id} may have been sent, so the write cannot be kept. If the undo "
            "did not happen, abandon its record first. A hold must have been lifted, too.",
            code=RefusalCode.WRONG_STATE,
        )
    undo = UndoState(
        record.undo.command, kept=True, released=record.undo.released, former=record.undo.former
    )
    return _decided(_unflagged(record)._replace(undo=undo), request, "keep", at)


def settle(record: Record | None, at: Moment) -> Change | None:
    """An unwanted write that was never made is `UNDONE`, with nothing sent."""
    if record is None or not record.unwanted or not never_made(record):
        return None
    if from_backup(record, at):
        return Change(_waiting(record, ON_HOLD, at))
    return Change(_ended(record, at.now))


def verdict(blocker: Held, record: Record | None, at: Moment) -> Verdict:
    """What the record of `blocker` says, once its step has let go."""
    if record is None or is_in_doubt(record, at):
        return Verdict.UNKNOWN
    # A record begins again only from `UNDONE`, so for a former step it was never made.
    if record.undo and blocker.step in record.undo.former:
        return Verdict.NOT_MADE
    if record.state is State.SUCCEEDED or record.confirmed:
        return Verdict.UNKNOWN if record.disputed else Verdict.MADE
    refused = record.state is State.DLQ and never_made(record)
    stray_call = record.flag is Flag.POSSIBLE_DUPLICATE
    gone = record.state is State.UNDONE and not stray_call
    return Verdict.NOT_MADE if refused or gone else Verdict.UNKNOWN


def needs_undo(record: Record | None) -> bool:
    """Whether the write was made, is no longer wanted, and has an undo."""
    has_undo = record is not None and record.undo is not None and record.undo.command is not None
    return record is not None and has_undo and record.unwanted and record.state is State.SUCCEEDED


def goes_first(later: Record | None, record: Record) -> bool:
    """Whether the undo of `later` is about to be tried, so that the undo of `record` waits."""
    if later is None or later.undo is None or record.undo is None or not needs_undo(later):
        return False
    free = {one.id for one in later.undo.blockers} <= {one.id for one in record.undo.blockers}
    return free and not later.undo.tried


def begin(seen: Record, record: Record | None, at: Moment) -> Change | None:
    """Note that the undo may be sent, unless the record has changed since it was `seen`."""
    if record is None or record.undo is None or not _is_same(seen, record):
        return None
    if at.hold is not None:
        return Change(_waiting(record, ON_HOLD, at))
    if record.disputed:
        return Change(_waiting(record, DISPUTED, at, tried=True))
    if record.undo.begun and record.undo.waits_for not in (ON_HOLD, DISPUTED):
        return None
    return Change(with_undo(record, begun=True, waits_for=""))


def may_send(seen: Record, record: Record | None) -> bool:
    """Whether `begin` has allowed the undo."""
    if record is None or record.undo is None or not _is_same(seen, record):
        return False
    return record.undo.begun and record.undo.waits_for not in (ON_HOLD, DISPUTED)


class Wait(NamedTuple):
    """Why an undo is not done.

    Attributes:
        seconds: When to look again, if that is known.
        flag: Lists the write for a person.
        tried: The undo has had its turn.
    """

    why: str
    seconds: float | None = None
    flag: Flag | None = None
    tried: bool = False


def wait(seen: Record, why: Wait, record: Record | None, at: Moment) -> Change | None:
    """Note what the undo of `seen` waits for, and when to look again."""
    if record is None or record.undo is None or not _is_same(seen, record):
        return None
    is_news = record.undo.waits_for != why.why
    record = _waiting(record, why.why, at, why.seconds, tried=record.undo.tried or why.tried)
    if why.flag is Flag.UNDO_BLOCKED:
        record = with_undo(record, look_at=None)
    # A flag that an operator has dismissed comes back only with a new cause.
    if is_news:
        record = _unflagged(record) if why.flag is None else record.with_flag(why.flag)
    return Change(record)


def reversed_by(own_id: str, seen: Record, record: Record | None, at: Moment) -> Change | None:
    """The undo of `seen` has succeeded."""
    if record is None or record.generation != seen.generation:
        return None
    if record.state is not State.SUCCEEDED:
        return None
    # This holds even if an operator has just kept the write, since it no longer stands.
    unwanted_at = (record.undo and record.undo.unwanted_at) or at.now
    record = with_undo(record, reversed=True, unwanted_at=unwanted_at)
    ended = _ended(record.without_flag(Flag.LATE_SUCCESS), at.now, reason=f"{own_id} {REVERSED}")
    decision = Decision(record.id, record.attempt, "undone", "worker", at.now, own_id)
    return Change(ended, (), (decision,))


def is_undone_by(own: Record, record: Record | None) -> bool:
    """Whether `own` is the record of the undo of this generation of the write."""
    if record is None or record.undo is None or record.undo.command is None:
        return False
    return own.id == undo_id(record.undo.command, record.id, record.generation)


def follow(own: Record, record: Record | None, at: Moment) -> Change | None:
    """An operator has decided about `own`, the record of an undo of this write."""
    if record is None or (undo := record.undo) is None or not is_undone_by(own, record):
        return None
    if own.state is State.SUCCEEDED:
        return reversed_by(own.id, record, record, at)
    if record.reversed:
        # The undo had been recorded as made, and failed after all. So the write still stands.
        decision = Decision(record.id, record.attempt, "not_undone", "worker", at.now, own.id)
        record = with_undo(record, reversed=False, begun=True, look_at=at.now)
        return Change(move(record, State.SUCCEEDED, at.now, reason=None), (), (decision,))
    if undo.look_at is None:
        return None
    return Change(with_undo(record, look_at=at.now)._replace(rest_until=0.0))


def blocked(record: Record, blocker: str | None) -> Wait:
    """The wait for a person, after `blocker` was made, or with None if that is not known."""
    name = shlex.quote(record.id)
    cause = f"{blocker} was made after it, and has no undo"
    if blocker is None:
        cause = "too many later writes that have no undo may have been made"
        if record.undo and not record.undo.crowded:
            cause = "before its workflow was reset, it went on to a step that has no undo"
    why = (
        f"It is no longer wanted, but {cause}. To undo it anyway, run: counterfoil undo {name}. "
        f"To let it stand, run: counterfoil undo {name} --keep"
    )
    return Wait(why, flag=Flag.UNDO_BLOCKED, tried=True)


def cannot_run(record: Record, why: str | None = None) -> Wait:
    """The wait for a person, when the undo cannot even be tried."""
    keep_it = f"counterfoil undo {shlex.quote(record.id)} --keep"
    text = _no_input(record) if why is None else f"Its undo cannot run, since {why}."
    return Wait(f"{text} To stop trying, run: {keep_it}", flag=Flag.UNDO_FAILED, tried=True)


def _no_input(record: Record) -> str:
    return (
        f"The store does not have the input of {record.id}, so it cannot be undone. Reverse it at "
        "the provider."
    )


def _is_same(seen: Record, record: Record) -> bool:
    """Whether what was found out about `seen` still applies."""
    assert seen.undo is not None and record.undo is not None
    return (
        needs_undo(record)
        and record.stamp == seen.stamp
        and all(getattr(record.undo, name) == getattr(seen.undo, name) for name in _NOT_HELD_BACK)
    )


def _taken_from_all(record: Record, request: DecisionRequest, at: Moment) -> Change:
    assert record.undo is not None
    released = latest(record.undo.holders, *record.undo.released)
    cleared = _NOT_HELD_BACK | {"holders": (), "behind": None}
    if not record.undo.begun:
        cleared["waits_for"] = ""
    record = with_undo(record, released=released, kept=False, **cleared)
    return _unwanted(record.without_flag(Flag.UNDO_BLOCKED), request, "undo", at, 0.0)


def _unwanted(
    record: Record, request: DecisionRequest, kind: str, at: Moment, grace: float
) -> Change:
    look_at = at.now + grace if record.state is State.SUCCEEDED else at.now
    unwanted_at = (record.undo and record.undo.unwanted_at) or at.now
    record = with_undo(record, unwanted_at=unwanted_at, look_at=look_at)
    record = record._replace(detached=False, retry_at=None, rest_until=0.0)
    if record.undo and record.undo.command:
        # Its output is no longer owed to anyone.
        record = record._replace(unread_until=None)
    settled = settle(record, at)
    return _decided(settled.record if settled else record, request, kind, at)


def _decided(record: Record, request: DecisionRequest, kind: str, at: Moment) -> Change:
    by, reason = trimmed(request.by, 200), trimmed(request.reason)
    return Change(record, (), (Decision(record.id, record.attempt, kind, by, at.now, reason),))


def _ended(record: Record, now: float, **fields: Any) -> Record:
    record = with_undo(_unflagged(record), waits_for="", look_at=0.0)
    return move(record, State.UNDONE, now, retry_at=None, unread_until=None, **fields)


def _waiting(
    record: Record, why: str, at: Moment, seconds: float | None = None, **fields: Any
) -> Record:
    look_at = at.now + (wait_for_age(record, at.now) if seconds is None else seconds)
    return with_undo(record, waits_for=why, look_at=look_at, **fields)._replace(rest_until=0.0)


def _unflagged(record: Record) -> Record:
    for flag in _UNDO_FLAGS:
        record = record.without_flag(flag)
    return record


def _placeholder(release: Release, at: Moment) -> Record:
    """The record of a write that is let go before anyone has asked for it."""
    command_id, now = release.write.id, at.now
    record = without_input(command_id, State.UNDONE, ids.provider_key(command_id, 1), now)._replace(
        reason="it was let go before it was sent",
        workflow_id=release.by,
        undo=UndoState(release.undo, vacant=at.hold is None, unwanted_at=now),
    )
    if at.hold is None:
        return record
    claim, unknown = Claim("", now, now, release.write.step, "", 0), AmbiguityState(now, now)
    return record._replace(state=State.AMBIGUOUS, reason=RESTORED, claim=claim, unknown=unknown)
