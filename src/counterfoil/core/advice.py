"""Tells a person what to do about a record."""

import shlex

from counterfoil.core.record import CallGuarantees, Flag, Record
from counterfoil.core.values import State


def next_step(record: Record) -> str:
    name = shlex.quote(record.id)
    resolve = f"counterfoil resolve {name} --happened --output JSON | --not-happened | --abandon"
    match record.state:
        case State.PENDING:
            return "It is waiting for a caller to send it."
        case State.DISPATCHING:
            return "A call is in progress: wait for its outcome."
        case State.SUCCEEDED if record.flag is Flag.POSSIBLE_DUPLICATE:
            return "A worker that was given up on also called. Check the provider for a duplicate."
        case State.SUCCEEDED if record.output is None and not record.erased:
            return f"To supply the output, run: counterfoil resolve {name} --happened --output JSON"
        case State.SUCCEEDED:
            return f"It is done. To write again, run: counterfoil redo {name} --reason TEXT"
        case State.FAILED_RETRYABLE:
            return f"Nothing was written. Fix the cause, then run: counterfoil retry {name}"
        case State.AMBIGUOUS:
            return f"Check the provider, then run: {resolve}"
        case State.USER_ACTION_REQUIRED:
            return f"Do what it asks, then run: {resolve}"
        case State.DLQ:
            return f"To try again, run: counterfoil redo {name} --reason TEXT [--input JSON]"


def missing_option(record: Record, today: CallGuarantees) -> str:
    """The option of `command` that would have spared a person this record."""
    terms = record.terms
    if record.claim is not None and not record.claim.token:
        return ""  # no option vouches for a call from before adoption or a restore
    if record.state is State.AMBIGUOUS and not terms.hold_for(today.target):
        return "The command's connection or config has changed: check where it pointed then."
    if record.state is State.FAILED_RETRYABLE and terms.backoff is None:
        return "With retry=Backoff(…), the command retries such failures by itself."
    if record.state is State.AMBIGUOUS and terms.resend_within is None and terms.settle is None:
        if today.target is not None:  # a connector, which refuses these options
            return "To see which operations can settle this by themselves: counterfoil providers"
        option = "With resend_within= or a lookup, the command settles this by itself."
        if record.error is not None:
            option += " If this error proves that nothing was written, list it in retryable=."
        return option
    return ""
