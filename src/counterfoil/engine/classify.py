"""What an exception from a command proves."""

import asyncio

from temporalio.exceptions import ApplicationError

from counterfoil.core.definition import Definition
from counterfoil.core.errors import CounterfoilError
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)
from counterfoil.core.reports import CallFailure
from counterfoil.core.values import State


def classify(error: BaseException, definition: Definition) -> CallFailure:
    match error:
        case RetryableFailure():
            return CallFailure(
                State.FAILED_RETRYABLE,
                wait=error.retry_after.total_seconds() if error.retry_after else 0.0,
                new_key=error.new_key,
                conclusive=error.conclusive,
            )
        case TerminalFailure():
            return CallFailure(State.DLQ, conclusive=error.conclusive)
        case UserActionRequired():
            return CallFailure(State.USER_ACTION_REQUIRED, conclusive=error.conclusive)
        case asyncio.CancelledError():
            return CallFailure(State.AMBIGUOUS, reason="the call was cancelled before it ended")
        case AmbiguousOutcome() | CounterfoilError():
            return CallFailure(State.AMBIGUOUS)
    wait = error.next_retry_delay if isinstance(error, ApplicationError) else None
    for kind in type(error).__mro__:  # the closest declared class wins
        if kind in definition.terminal:
            return CallFailure(State.DLQ)
        if kind in definition.retryable:
            return CallFailure(State.FAILED_RETRYABLE, wait=wait.total_seconds() if wait else 0.0)
        if kind is TimeoutError:
            break  # declaring OSError must not vouch for a timeout
    final = isinstance(error, ApplicationError) and error.non_retryable
    return CallFailure(State.DLQ if final else State.AMBIGUOUS)
