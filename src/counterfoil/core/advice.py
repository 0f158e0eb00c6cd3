"""Tells a person what to do about a record."""

import shlex

from counterfoil.core.record import CallGuarantees, Flag, Record, never_made
from counterfoil.core.undo_state import UNDO_STEP
from counterfoil.core.values import PARKED, State

FLAG_MEANINGS: dict[str, str] = {
    Flag.LATE_SUCCESS: "the write was made after its caller had gone or was told that it failed",
    Flag.POSSIBLE_DUPLICATE: "an earlier attempt was still calling after a later one was allowed",
    Flag.CONTRADICTED: "it was recorded as made, but the provider says that it failed",
    Flag.MISSING: "it was recorded as made, but the provider's ledger lacks it",
    Flag.DOUBLED: "the provider's ledger has it more often than it was sent",
    Flag.DIFFERENT: "the provider's ledger has it with another value",
    Flag.UNDO_BLOCKED: "it is no longer wanted, but a later write that has no undo was made",
    Flag.UNDO_FAILED: "it is no longer wanted, and its undo needs a person",
}
_LEDGER_FLAGS = (Flag.MISSING, Flag.DOUBLED, Flag.DIFFERENT)
_OPEN = (*PARKED, State.ACCEPTED, State.DLQ)


def next_step(record: Record) -> str:
    """What an operator can do next. Advice that could repeat a write says so first."""
    name = shlex.quote(record.id)
    happened = f"counterfoil resolve {name} --happened --output JSON"
    resolve = f"{happened} | --not-happened | --abandon"
    redo = f"counterfoil redo {name} --reason TEXT"
    if record.unwanted and not record.disputed and (about_undo := _undo_advice(record, resolve)):
        return about_undo
    match record.state:
        case State.UNDONE if record.disputed:
            return (
                "The provider has said that it failed, although it was made and has been undone. "
                "Check that the undo gave back nothing that was never taken. Once that is dealt "
                f"with, run: counterfoil dismiss {name} --flag contradicted"
            )
        case _ if record.disputed:
            stands = f"counterfoil dismiss {name} --flag contradicted"
            has_undo = record.unwanted and record.undo and record.undo.command
            waits = " Its undo waits until someone decides, and runs if the write stands."
            return (
                "The provider has said that it failed, although it is on record as made."
                f"{waits if has_undo else ''} Check the "
                f"provider. If the write stands, run: {happened if record.confirmed else stands}\n"
                f"If it does not, run: counterfoil resolve {name} --not-happened | --abandon"
            )
        case State.AMBIGUOUS | State.DLQ if record.confirmed:
            return (
                f"The provider has the write. To supply its output, run: {happened}\n"
                f"If the provider takes that back, run: counterfoil observe {name} --failed"
            )
        case _ if flag := next((f for f in record.flags if f in _LEDGER_FLAGS), None):
            settle = (
                f" If the write is this one, run: {happened}\n" if record.state in _OPEN else " "
            )
            return (
                f"Check the provider before you send it again: {FLAG_MEANINGS[flag]}.{settle}Once "
                f"that is dealt with, run: counterfoil dismiss {name} --flag {flag}"
            )
        case State.PENDING:
            return "It is waiting for a caller to send it."
        case State.DISPATCHING:
            return "A call is in progress: wait for its outcome."
        case State.ACCEPTED:
            return (
                "The provider has accepted the write but not finished it: wait for its word, or "
                f"pass that on with: counterfoil observe {name} --happened --output JSON | --failed"
            )
        case State.SUCCEEDED if record.output is None and not record.erased:
            return f"{_flag_advice(record)} To supply the output, run: {happened}".lstrip()
        case State.SUCCEEDED if record.flag is not None:
            return _flag_advice(record)
        case State.SUCCEEDED if record.unread_until is not None:
            return "The write was made late, and no caller has got its output yet. Do not redo it."
        case State.SUCCEEDED if record.step == UNDO_STEP:
            return "This undo is done."
        case State.SUCCEEDED if (
            (undo := record.undo) and undo.command and undo.holders and not undo.kept
        ):
            return (
                "It is done, and a saga that has not ended holds it. If that saga was terminated, "
                f"run: counterfoil undo {name} [--keep]"
            )
        case State.SUCCEEDED:
            return f"It is done. To write again, run: {redo}"
        case State.FAILED_RETRYABLE | State.DLQ if record.flag is Flag.POSSIBLE_DUPLICATE:
            return (
                "An earlier attempt may have made the write, so another could make it twice. "
                f"Check the provider first. If the write is there, run: {happened}"
            )
        case State.FAILED_RETRYABLE:
            return f"Nothing was written. Fix the cause, then run: counterfoil retry {name}"
        case State.AMBIGUOUS:
            return f"Check the provider, then run: {resolve}"
        case State.USER_ACTION_REQUIRED:
            return f"Do what it asks, then run: {resolve}"
        case State.UNDONE:
            return "The write is no longer wanted, and nothing of it remains."
        case State.DLQ if record.unknown:
            return (
                "The write may have been made, so a redo could make it twice. Check the provider, "
                f"then run: {happened} | --not-happened"
            )
        case State.DLQ:
            return (
                "If the provider has the write after all, resolve it as happened: a redo would "
                f"repeat it. To try again, run: {redo} [--input JSON]"
            )


def _undo_advice(record: Record, resolve: str) -> str:
    """The next step for a write that is no longer wanted, if that differs from the usual one."""
    assert record.undo is not None
    has_undo = record.undo.command is not None
    if record.state is State.SUCCEEDED:
        return (record.undo.waits_for or "A worker is about to run its undo.") if has_undo else ""
    if record.state is State.UNDONE:
        return "It was made, and has been undone." if record.reversed else ""
    lead = "It is no longer wanted, and is never sent again."
    if never_made(record):
        return f"{lead} Nothing was written, so a worker is about to mark it UNDONE."
    if has_undo:
        lead += " If it turns out to have happened, its undo runs."
    if record.state in (State.DISPATCHING, State.ACCEPTED):
        return f"{lead} Wait for its outcome."
    return f"{lead} Check the provider, then run: {resolve.removesuffix(' | --abandon')}"


def _flag_advice(record: Record) -> str:
    if record.flag is Flag.POSSIBLE_DUPLICATE:
        return "A worker that was given up on also called. Check the provider for a duplicate."
    if record.flag is Flag.LATE_SUCCESS:
        return (
            "The write was made, but its caller may have gone on as if it was not. If that caller "
            "failed or undid its other steps, reverse the write or reset the workflow, never both. "
            "A reset runs the workflow's plain activities again, and they may write twice."
        )
    return ""


def redo_warning(record: Record) -> str:
    """The warning for a redo of `record` if nobody knows whether its write was made, or ""."""
    stray_call = record.flag is Flag.POSSIBLE_DUPLICATE and record.state is not State.SUCCEEDED
    if record.unknown is None and not stray_call:
        return ""
    return f"Nobody knows whether {record.id} was written, so a redo may write it a second time."


def missing_option(record: Record, today: CallGuarantees) -> str:
    """Names the option of `command` that would have settled this record with no operator."""
    terms = record.terms
    if record.claim is not None and not record.claim.token:
        # No option can settle a call from before adoption or from before a restore.
        return ""
    if record.accepted_until is not None or record.confirmed or record.disputed:
        return ""
    if record.state is State.AMBIGUOUS and not terms.hold_for(today.target):
        return "The command's connection or config has changed: check where it pointed then."
    if record.state is State.FAILED_RETRYABLE and terms.backoff is None:
        return "With retry=Backoff(…), the command retries such failures by itself."
    if record.state is State.AMBIGUOUS and terms.resend_within is None and terms.settle is None:
        # Only a connector has a target, and connectors do not take these options.
        if today.target is not None:
            return "To see which operations can settle this by themselves: counterfoil providers"
        option = "With resend_within= or a lookup, the command settles this by itself."
        if record.error is not None:
            option += " If this error proves that nothing was written, list it in retryable=."
        return option
    return ""
