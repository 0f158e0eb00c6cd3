"""The decisions that the console offers. Whether one applies is asked of the library's rules."""

from collections.abc import Callable
from typing import NamedTuple

from counterfoil.core import decisions, flags
from counterfoil.core.decisions import DecisionRequest, Resolution
from counterfoil.core.errors import Refused
from counterfoil.core.record import Flag, Moment, Record, never_made
from counterfoil.core.transitions import from_backup
from counterfoil.core.values import State
from counterfoil.sagas import rules as undo_rules

Rule = Callable[[DecisionRequest, Record, Moment], object]

_SIGNS_OF_A_WRITE = {Flag.POSSIBLE_DUPLICATE, Flag.DOUBLED, Flag.DIFFERENT}


def has_sign_of_a_write(record: Record) -> bool:
    """Whether a flag says that the provider may have a write that is not on record as made."""
    made = record.state is State.SUCCEEDED or record.reversed
    return not made and not _SIGNS_OF_A_WRITE.isdisjoint(record.flags)


class Action(NamedTuple):
    name: str
    label: str
    effect: str
    rule: Rule | None
    needs_reason: bool = True

    @property
    def sends(self) -> bool:
        return self.name in ("retry", "redo")

    def refusal(self, record: Record, at: Moment) -> str | None:
        """The code with which the rule would refuse this, if it would. Nothing is changed."""
        assert self.rule is not None
        try:
            self.rule(DecisionRequest(record.id, record.attempt, "anybody", "a reason"), record, at)
        except Refused as refused:
            return refused.code
        return None

    def can_repeat(self, record: Record) -> bool:
        """Whether this could lead to a second write."""
        if self.name in ("retry", "dismiss"):
            # Once the flag is gone, nothing says that a retry could be a second write.
            return has_sign_of_a_write(record)
        return self.name in ("redo", "not_happened")


def _resolving(outcome: Resolution, output: str | None = None) -> Rule:
    return lambda request, record, at: decisions.resolve(request, outcome, output, record, at)


HAPPENED = Action(
    "happened",
    "It was made",
    "You found it at the provider. Its caller goes on, and nothing is sent.",
    _resolving(Resolution.HAPPENED, "null"),
    needs_reason=False,
)
NOT_HAPPENED = Action(
    "not_happened",
    "It was not made",
    "You are sure that the provider does not have it. It can then be sent again, which may happen "
    "automatically. If you are wrong, it is made twice.",
    _resolving(Resolution.NOT_HAPPENED),
)
RETRY = Action(
    "retry",
    "Retry",
    "Send it once more, as it is.",
    lambda request, record, at: decisions.retry(request, True, record, at),
    needs_reason=False,
)
REDO = Action(
    "redo",
    "Redo",
    "Send it as a new write. If the first one was made, this makes a second.",
    lambda request, record, at: decisions.redo(request, None, False, record, at),
)
ABANDON = Action(
    "abandon",
    "Give up",
    "Stop trying. Its caller is told that it failed. Nothing is reversed at the provider.",
    _resolving(Resolution.ABANDON),
)
DISMISS = Action(
    "dismiss",
    "Dealt with",
    "You have looked into it, and the record stands. Its flags are cleared.",
    lambda request, record, at: flags.dismiss(request, next(iter(record.flags), None), record, at),
)
UNDO = Action(
    "undo",
    "Undo",
    "It is no longer wanted. If it was made, it is reversed at the provider, as by a refund.",
    lambda request, record, at: undo_rules.undo_for_operator(request, None, record, at),
)
KEEP = Action(
    "keep",
    "Keep",
    "Let the write stand. It will not be reversed.",
    lambda request, record, at: undo_rules.keep(request, True, record, at),
)
REPLAY = Action("replay", "Replay", "Send this failed message again.", None)

ON_RECORDS = {
    action.name: action
    for action in (RETRY, HAPPENED, NOT_HAPPENED, DISMISS, UNDO, KEEP, REDO, ABANDON)
}
ACTIONS = {**ON_RECORDS, REPLAY.name: REPLAY}


def seen(record: Record) -> str:
    """What a page showed of a record. A decision is refused if this has changed."""
    return ",".join((record.stamp, *record.flags))


def is_pointless(action: Action, record: Record) -> bool:
    """Whether a decision that the rules allow is not worth offering."""
    if action is UNDO:
        # An operator's undo overrides whatever holds back one that has not begun.
        undo = record.undo
        is_stopped = undo and not undo.begun and (undo.blockers or record.flags)
        return never_made(record) or (record.unwanted and not is_stopped)
    if action is DISMISS:
        return not {Flag.UNDO_BLOCKED, Flag.UNDO_FAILED}.isdisjoint(record.flags)
    if action is KEEP:
        on_its_way = record.undo and record.undo.begun and Flag.UNDO_FAILED not in record.flags
        return bool(on_its_way or not (record.unwanted and record.undo and record.undo.command))
    if action is RETRY and record.state is State.PENDING:
        return bool(record.managed_by or not record.task_queue)
    # Giving up tells a caller that the write failed, which helps nobody in these cases.
    return action is ABANDON and (record.unwanted or record.confirmed)


def suggested(record: Record, at: Moment) -> tuple[Action, ...]:
    """The actions to put first."""
    if Flag.UNDO_BLOCKED in record.flags:
        return (UNDO, KEEP)
    if Flag.UNDO_FAILED in record.flags:
        return ()  # What needs a person is the undo's own record.
    if record.disputed:
        return (HAPPENED if record.confirmed else DISMISS, NOT_HAPPENED)
    if record.state is State.ACCEPTED:
        return ()
    if record.state is State.SUCCEEDED:
        return (HAPPENED, DISMISS)
    restored = record.state is State.FAILED_RETRYABLE and from_backup(record, at)
    if record.state in (State.FAILED_RETRYABLE, State.PENDING) and not (record.flags or restored):
        return (RETRY,)
    asks = record.state is State.USER_ACTION_REQUIRED
    in_doubt = asks or restored or record.unknown or record.flags
    return (HAPPENED, NOT_HAPPENED, DISMISS) if in_doubt else ()
