"""Says in plain words whether a write was made, and what to do about it."""

from collections.abc import Sequence
from typing import NamedTuple

from counterfoil.control.console_app.actions import has_sign_of_a_write
from counterfoil.control.gates import GateView
from counterfoil.control.inbox import goes_on_by_itself, is_held
from counterfoil.control.views import RecordDetails
from counterfoil.core.record import Flag, Moment, Record, never_made
from counterfoil.core.transitions import from_backup
from counterfoil.core.values import State

_UNKNOWN = "Nobody knows whether this write was made."
_LOOK = "Look for it at the provider, then record what you found."
_NOT_YET = "You need not do anything yet."
# An attempt keeps only its reason, and this is in the reason of one that was given up in doubt.
_GIVEN_UP_IN_DOUBT = "whether it happened is unknown"
_NOTHING_WRITTEN = (State.PENDING, State.FAILED_RETRYABLE, State.DLQ)


class Verdict(NamedTuple):
    """`tone` is a class of the stylesheet. `see` is the id of a record to look at next."""

    headline: str
    advice: str
    tone: str
    see: str | None = None


def verdict(
    record: Record, details: RecordDetails, at: Moment, gates: Sequence[GateView]
) -> Verdict:
    """`gates` are the limits, breakers and pauses that cover the record's command."""
    by_itself = goes_on_by_itself(record, at.now, is_held(gates))
    held_back = any(gate.holding for gate in gates)
    found = (
        _of_undone(record)
        or _of_doubt(record, at)
        or _of_unwanted(record, details, by_itself)
        or _of_state(record, at, details.orphan, by_itself, held_back)
    )
    return _after_a_redo(found, record, details)


def _of_undone(record: Record) -> Verdict | None:
    if record.state is not State.UNDONE:
        return None
    if not record.flags:
        made = "was made, and has been reversed" if record.reversed else "was never made"
        return Verdict(f"This write {made}.", "It is no longer wanted.", "plain")
    if record.reversed:
        advice = "Check at the provider that the write and its reversal cancel out."
        return Verdict("This write was reversed, and needs a second look.", advice, "warn")
    return Verdict("This write is no longer wanted, but may have been made.", _LOOK, "warn")


def _of_doubt(record: Record, at: Moment) -> Verdict | None:
    """For a record whose state is not the whole truth."""
    made = record.state is State.SUCCEEDED
    if record.disputed or (made and Flag.MISSING in record.flags):
        advice = "Find out from the provider which is right before anybody relies on it."
        return Verdict("We recorded this write as made. The provider disagrees.", advice, "bad")
    if record.confirmed and record.state is State.DISPATCHING:
        advice = f"The provider has said so, and the call's own answer is still to come. {_NOT_YET}"
        return Verdict("This write was made.", advice, "busy")
    if record.confirmed or (made and record.output is None and not record.erased):
        advice = "The provider's answer is still needed. Look it up, and enter it here."
        return Verdict("This write was made, but its result is missing.", advice, "warn")
    if record.state in _NOTHING_WRITTEN and has_sign_of_a_write(record):
        advice = "Look for it at the provider first. Sending it again could make it twice."
        return Verdict("An earlier attempt may have made this write.", advice, "warn")
    if record.state in (State.PENDING, State.FAILED_RETRYABLE) and from_backup(record, at):
        advice = f"This record comes from a restored backup, and may have been sent since. {_LOOK}"
        return Verdict(_UNKNOWN, advice, "warn")
    return None


def _of_unwanted(record: Record, details: RecordDetails, by_itself: bool) -> Verdict | None:
    if not record.unwanted or (undo := record.undo) is None or details.undo is None:
        return None
    headline = "This write was made, and is no longer wanted."
    later = next(iter(details.undo.blockers), None)
    if Flag.UNDO_BLOCKED in record.flags:
        advice = "A later step that cannot be reversed went ahead. Choose whether to reverse this."
        return Verdict(headline, advice, "warn", later)
    if Flag.UNDO_FAILED in record.flags and undo.begun:
        return Verdict(headline, "Its undo needs a person.", "bad", details.undo.id)
    if Flag.UNDO_FAILED in record.flags:
        advice = "Its undo cannot run. Ask an engineer, or reverse it at the provider yourself."
        return Verdict(headline, advice, "bad")
    if record.state is State.SUCCEEDED:
        if undo.command is None:
            return Verdict(headline, "It has no undo, so it stands.", "plain")
        if undo.begun:
            return Verdict(headline, f"It is being reversed. {_NOT_YET}", "busy", details.undo.id)
        if later:
            advice = "It is reversed only if a later step, which has no undo, was not made."
            return Verdict(headline, advice, "busy", later)
        return Verdict(headline, "A worker reverses it as soon as nothing holds it back.", "busy")
    if never_made(record):
        advice = "It is no longer wanted, and is never sent."
        return Verdict("This write was not made.", advice, "plain")
    then = " If it was made, it is reversed." if undo.command else ""
    if by_itself or record.state in (State.DISPATCHING, State.ACCEPTED):
        advice = f"Its outcome is still to come.{then} {_NOT_YET}"
        return Verdict("This write is no longer wanted, but may be made.", advice, "busy")
    return Verdict(_UNKNOWN, f"It is no longer wanted. {_LOOK}{then}", "warn")


def _of_state(
    record: Record, at: Moment, orphan: bool, by_itself: bool, held_back: bool
) -> Verdict:
    match record.state:
        case State.SUCCEEDED if record.flags:
            advice = "Check it at the provider, and put right what needs it."
            return Verdict("This write was made, and needs a second look.", advice, "warn")
        case State.SUCCEEDED:
            return Verdict("This write was made.", "There is nothing to do.", "good")
        case State.AMBIGUOUS if by_itself:
            return Verdict(_UNKNOWN, f"It is still being checked automatically. {_NOT_YET}", "busy")
        case State.AMBIGUOUS if record.may_finish_later:
            advice = "The provider may still finish it, so ask them before you say that it was not."
            return Verdict(_UNKNOWN, advice, "warn")
        case State.USER_ACTION_REQUIRED:
            advice = "Do what the provider asks, then record whether the write was made."
            return Verdict("The provider needs a person to act.", advice, "warn")
        case State.FAILED_RETRYABLE if by_itself:
            advice = f"It will be tried again automatically. {_NOT_YET}"
            return Verdict("This write was not made.", advice, "busy")
        case State.FAILED_RETRYABLE:
            return Verdict("This write was not made.", "When the cause is fixed, retry it.", "bad")
        case State.DLQ if record.unknown:
            advice = "Nobody knows whether it was made. If you find out, record it here."
            return Verdict("This write was given up, and may have been made.", advice, "warn")
        case State.DLQ:
            advice = "It was refused or given up, and is not tried again unless you redo it."
            return Verdict("This write was not made.", advice, "plain")
        case State.PENDING:
            return _of_pending(record, orphan, held_back)
        case State.DISPATCHING if record.claim and at.now > record.claim.deadline:
            advice = "Its call did not answer in time. It can be decided once a worker is running."
            return Verdict(_UNKNOWN, advice, "warn")
        case State.DISPATCHING:
            advice = "The provider has not answered yet. Reload in a moment."
            return Verdict("This write is being sent.", advice, "busy")
        case State.ACCEPTED:
            advice = f"The provider will say when it has finished. {_NOT_YET}"
            return Verdict("This write is accepted, but not finished.", advice, "busy")
        case _:
            return Verdict(_UNKNOWN, _LOOK, "warn")


def _of_pending(record: Record, orphan: bool, held_back: bool) -> Verdict:
    headline = "This write is waiting to be sent."
    if held_back:
        advice = f"It goes out when writes may go on. {_NOT_YET}"
        return Verdict("This write is held back, and has not been sent.", advice, "busy")
    if not record.task_queue:
        return Verdict(headline, "It goes out when its own program next asks for it.", "busy")
    if orphan and not record.detached:
        return Verdict(headline, "Unless its caller asks again, only a retry sends it.", "warn")
    return Verdict(headline, "It goes out as soon as a worker picks it up.", "busy")


def _after_a_redo(found: Verdict, record: Record, details: RecordDetails) -> Verdict:
    """A record's state is about its latest attempt, so "not made" could hide an earlier write."""
    earlier = details.history[:-1]
    if any(attempt.state is State.SUCCEEDED for attempt in earlier):
        if record.state is State.SUCCEEDED and not record.flags and not record.unwanted:
            return found._replace(headline="This write was made, and made again by a redo.")
        lead = "An earlier attempt made this write."
    elif record.state in (*_NOTHING_WRITTEN, State.UNDONE) and any(
        attempt.state is State.DLQ and _GIVEN_UP_IN_DOUBT in attempt.reason for attempt in earlier
    ):
        lead = "An earlier attempt was given up, and may have made this write."
    else:
        return found
    about_redo = found.headline.replace("This write", "Its redo").replace("this write", "its redo")
    return found._replace(headline=f"{lead} {about_redo}")
