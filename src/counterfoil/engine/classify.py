"""What an exception from a command proves about its write."""

import asyncio

from temporalio.exceptions import ApplicationError

from counterfoil.core.accepted import is_name
from counterfoil.core.definition import Definition
from counterfoil.core.errors import CounterfoilError
from counterfoil.core.outcomes import (
    Accepted,
    AmbiguousOutcome,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)
from counterfoil.core.reports import CallFailure
from counterfoil.core.values import State


def classify(error: BaseException, definition: Definition) -> CallFailure:
    match error:
        case Accepted():
            return CallFailure(
                State.ACCEPTED,
                # A reference that cannot be stored must not lose the fact of the acceptance.
                reference=error.reference if is_name(error.reference) else None,
                completes_within=definition.completes_within or error.default_within,
            )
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
        case AmbiguousOutcome():
            return CallFailure(State.AMBIGUOUS, may_finish_later=error.may_finish_later)
        case asyncio.CancelledError():
            return CallFailure(State.AMBIGUOUS, reason="the call was cancelled before it ended")
        case CounterfoilError():
            return CallFailure(State.AMBIGUOUS)
        case ApplicationError(non_retryable=True):
            return CallFailure(State.DLQ)
    wait = error.next_retry_delay if isinstance(error, ApplicationError) else None
    name = (isinstance(error, ApplicationError) and error.type) or type(error).__name__
    # The declared class that is closest to the error's own decides.
    for kind in (name, *type(error).__mro__):
        if kind in definition.terminal:
            return CallFailure(State.DLQ)
        if kind in definition.retryable:
            return CallFailure(State.FAILED_RETRYABLE, wait=wait.total_seconds() if wait else 0.0)
        # A timeout is an OSError, but declaring OSError must not say that it wrote nothing.
        if kind is TimeoutError:
            break
    return CallFailure(State.AMBIGUOUS)
