"""Who holds a write, and what a caller may do with one that is no longer wanted.

A step becomes a holder in the same update in which it asks for the write. The rules by which it
lets go, and by which the write is then undone, are in `counterfoil.sagas.rules`.
"""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from counterfoil.core.errors import CommandFailed, CommandUndone, RefusalCode, Refused
from counterfoil.core.record import Cause, Change, Decision, Moment, Record, never_made
from counterfoil.core.transitions import from_backup, next_attempt
from counterfoil.core.undo_state import Held, UndoState
from counterfoil.core.values import State

# A record names at most this many steps in each of its lists. With more holders it is kept.
MAX_STEPS = 200
MAX_BLOCKERS = 100
_LOOK_UNDER_HOLD = 30.0
_LONGEST_WAIT = 60.0


class Asker(NamedTuple):
    """A caller, as these rules see it.

    Attributes:
        undo: The name of the command's undo, if it has one.
        again: Whether that undo allows the write to be made again.
        holds: False for one that sends the write for an operator, and wants nothing itself.
    """

    step: str
    in_saga: bool
    undo: str | None
    again: bool
    holds: bool


class Entry(Enum):
    """What a record allows a caller."""

    USUAL = auto()
    FIRST = auto()
    AGAIN = auto()
    WAIT = auto()
    REFUSED = auto()


def with_undo(record: Record, **fields: Any) -> Record:
    """`record` with `fields` of its undo state changed. One that had none is held for good."""
    return record._replace(undo=replace(record.undo or UndoState(kept=True), **fields))


def latest(steps: tuple[str, ...], *more: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*steps, *more)))[-MAX_STEPS:]


def entry(asker: Asker, record: Record | None) -> Entry:
    if record is None or (undo := record.undo) is None:
        return Entry.USUAL
    if undo.has_let_go(asker.step):
        return Entry.REFUSED
    if undo.vacant and record.state is State.UNDONE:
        return Entry.FIRST if asker.holds else Entry.REFUSED
    if undo.unwanted_at is None:
        return Entry.USUAL
    if not asker.holds or (undo.command is not None and not asker.again):
        return Entry.REFUSED
    if record.state is State.UNDONE:
        return Entry.AGAIN
    # Nothing reverses a write that has no undo, so a new caller may simply want it once more.
    return Entry.USUAL if undo.command is None and not never_made(record) else Entry.WAIT


def may_be_stale(asker: Asker, record: Record | None, at: Moment) -> bool:
    """Whether a restored backup may have forgotten that the write was undone, or made again."""
    if record is None or not from_backup(record, at):
        return False
    if record.state is State.UNDONE:
        return not (record.undo and record.undo.vacant)
    return record.state is State.SUCCEEDED and asker.undo is not None


def marked_restored(record: Record) -> Change | None:
    if record.undo and record.undo.restored:
        return None
    return Change(with_undo(record, restored=True))


def begin_again(record: Record, now: float, **new: Any) -> Change:
    """Open a new generation of an `UNDONE` record. `new` has the new caller's input and names."""
    assert record.undo is not None
    undo = UndoState(former=latest(record.undo.former, *record.undo.released))
    asked = record._replace(undo=undo, earlier=(), redone=record.attempt + 1, **new)
    change = next_attempt(asked, State.PENDING, Cause.REDO, now, new_key=True, tries=0)
    reason = "it was asked for again after it had been undone"
    by = asked.workflow_id or "a caller"
    decision = Decision(record.id, record.attempt, "again", by, now, reason, record.input)
    return change._replace(decisions=(decision,))


def noted(asker: Asker, before: Record | None, change: Change | None) -> Change | None:
    """`change`, with the asker among the holders of the record that it leaves."""
    record = change.record if change else before
    if record is None or not asker.holds:
        return change
    # Whoever made a record that has no undo state was in no saga, or came before the undo did.
    was = (before.undo or UndoState(kept=True)) if before else UndoState()
    if before and record.undo and before.state is State.UNDONE:
        was = record.undo
    if was.vacant:
        was = UndoState(former=was.released, kept=record.state is State.SUCCEEDED)
    holders = was.holders
    if asker.step not in holders and len(holders) < MAX_STEPS:
        holders = (*holders, asker.step)
    undo = replace(
        was,
        command=asker.undo or was.command,
        holders=holders,
        kept=was.kept or not asker.in_saga or asker.step not in holders,
        restored=False,
        unwanted_at=None,
    )
    if undo == record.undo:
        return change
    return (change or Change(record))._replace(record=record._replace(undo=undo))


def disputed(command_id: str, write: Held) -> CommandFailed:
    reason = f"the provider says that {write.id}, an earlier write of its saga, failed"
    next_step = f"It goes on once someone has decided: counterfoil show {shlex.quote(write.id)}"
    return _waiting(command_id, 0, reason, next_step, _LOOK_UNDER_HOLD)


def is_in_doubt(record: Record | None, at: Moment) -> bool:
    """Whether a hold is on, and the store may have forgotten that this write was undone."""
    return at.hold is not None and (record is None or from_backup(record, at))


def still_stands(write: Held, blocker: Held | None, record: Record | None) -> Change | None:
    """Raise `CommandUndone` unless a saga's earlier write stands, and note `blocker` on it."""
    if record is None:
        raise CommandUndone(
            f"The store no longer has {write.id}, so this saga cannot tell that it still stands.",
            {"command_id": write.id},
        )
    undo = record.undo
    if undo and (undo.unwanted_at is not None or undo.has_let_go(write.step)):
        raise CommandUndone(
            f"{write.id} has been undone, or is being undone, since this saga was given it. The "
            "saga sends nothing more.",
            {"command_id": write.id},
        )
    if blocker is None or undo is None or undo.kept or blocker in undo.blockers:
        return None
    return Change(with_blockers(record, [blocker]))


def with_blockers(record: Record, more: Iterable[Held]) -> Record:
    assert record.undo is not None
    blockers = tuple(dict.fromkeys((*record.undo.blockers, *more)))
    crowded = record.undo.crowded or len(blockers) > MAX_BLOCKERS
    return with_undo(record, blockers=blockers[:MAX_BLOCKERS], crowded=crowded)


def obstacle(asker: Asker, record: Record, now: float) -> CommandFailed | CommandUndone | None:
    """The error for a caller that must not be answered from the record's state."""
    if (undo := record.undo) is None:
        return None
    allowed = entry(asker, record)
    if allowed is Entry.REFUSED:
        return undone(record, asker.step)
    if undo.restored and allowed is not Entry.WAIT:
        return on_hold(record.id, record.attempt)
    if allowed is Entry.USUAL:
        return None
    reason = "it is made again once its earlier write has been undone"
    if allowed is not Entry.WAIT:
        return _waiting(record.id, record.attempt, reason, "It goes on by itself.", 0.05)
    by_itself = due_at(record) is not None and not record.flags
    wait = wait_for_age(record, now) if by_itself or record.state is State.DISPATCHING else None
    show = f"To see what that waits for, run: counterfoil show {shlex.quote(record.id)}"
    return _waiting(record.id, record.attempt, reason, show, wait)


def undone(record: Record, step: str) -> CommandUndone:
    if record.undo and record.undo.has_let_go(step):
        why = "was let go after this step had asked for it, so the step cannot have it back."
    else:
        what = "was undone" if record.reversed else "is being undone"
        if record.state is State.UNDONE and not record.reversed:
            what = "was let go without being made"
        why = (
            f"{what}, and is not handed out or sent again. To let a later caller make the write "
            "again, declare its undo with again=True, or give the new write a new key."
        )
    return CommandUndone(f"{record.id} {why}", {"command_id": record.id})


def on_hold(command_id: str, attempt: int) -> CommandFailed:
    reason = "the store is on hold after a restore, and may have forgotten an undo"
    next_step = "It goes on once the hold is lifted."
    return _waiting(command_id, attempt, reason, next_step, _LOOK_UNDER_HOLD)


def _waiting(
    command_id: str, attempt: int, reason: str, next_step: str, retry_in: float | None
) -> CommandFailed:
    facts = {"command_id": command_id, "state": str(State.PENDING), "attempt": attempt}
    facts |= {"reason": reason, "next": next_step, "retry_in": retry_in}
    return CommandFailed(f"{command_id} waits: {reason}. {next_step}", facts, retry=True)


def wait_for_age(record: Record, now: float) -> float:
    """The seconds between looks at an undo that waits. They grow as it gets older."""
    return min(max((now - record.updated_at) / 10, 1.0), _LONGEST_WAIT)


def due_at(record: Record) -> float | None:
    """When a worker must next see to a write that is no longer wanted."""
    undo = record.undo
    if undo is None or undo.unwanted_at is None or undo.look_at is None:
        return None
    to_undo = record.state is State.SUCCEEDED and undo.command is not None
    return max(undo.look_at, record.updated_at) if to_undo or never_made(record) else None


def require_wanted(record: Record, verb: str) -> None:
    """Refuse an operator's decision that would send a write that is no longer wanted."""
    if record.unwanted or record.state is State.UNDONE:
        raise Refused(
            f"{record.id} is no longer wanted, and cannot be {verb}. Only a new caller makes it "
            "again, and if it has an undo, only under again=True.",
            code=RefusalCode.WRONG_STATE,
        )
