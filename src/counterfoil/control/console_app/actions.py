"""The decisions that the console offers. Whether one applies is asked of the library's rules."""

from collections.abc import Callable
from typing import NamedTuple

from counterfoil.core import decisions, flags
from counterfoil.core.decisions import DecisionRequest, Resolution
from counterfoil.core.errors import Refused
from counterfoil.core.holders import never_made
from counterfoil.core.record import Flag, Moment, Record
from counterfoil.core.values import State
from counterfoil.sagas import rules as undo_rules

Rule = Callable[[DecisionRequest, Record, Moment], object]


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
            # Once this flag is gone, nothing says that a retry could be a second write.
            return Flag.POSSIBLE_DUPLICATE in record.flags and record.state is not State.SUCCEEDED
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
        waits_for_a_person = Flag.UNDO_BLOCKED in record.flags or (
            Flag.UNDO_FAILED in record.flags and record.undo is not None and not record.undo.begun
        )
        return never_made(record) or (record.unwanted and not waits_for_a_person)
    if action is DISMISS:
        return not {Flag.UNDO_BLOCKED, Flag.UNDO_FAILED}.isdisjoint(record.flags)
    return action is KEEP and not record.unwanted


def suggested(record: Record) -> tuple[Action, ...]:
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
    if record.state is State.FAILED_RETRYABLE and not record.flags:
        return (RETRY,)
    in_doubt = record.state is State.USER_ACTION_REQUIRED or record.unknown or record.flags
    return (HAPPENED, NOT_HAPPENED, DISMISS) if in_doubt else ()
