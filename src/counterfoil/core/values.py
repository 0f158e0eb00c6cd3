"""States and the values that users pass to `command`."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum


class State(StrEnum):
    """Where a command's write stands.

    Attributes:
        PENDING: A retry or a redo has been decided, and waits for a caller to send it.
        DISPATCHING: A call is in progress.
        SUCCEEDED: The write was made.
        FAILED_RETRYABLE: Nothing was written, and a retry may work.
        AMBIGUOUS: Nobody knows whether the write was made.
        USER_ACTION_REQUIRED: The provider needs a person to act first.
        DLQ: The write was refused for good, or an operator gave up on it.
        ACCEPTED: The provider has taken the write, and will finish it later.
        UNDONE: The write is no longer wanted. It was reversed, or was never made.
    """

    PENDING = "PENDING"
    DISPATCHING = "DISPATCHING"
    SUCCEEDED = "SUCCEEDED"
    FAILED_RETRYABLE = "FAILED_RETRYABLE"
    AMBIGUOUS = "AMBIGUOUS"
    USER_ACTION_REQUIRED = "USER_ACTION_REQUIRED"
    DLQ = "DLQ"
    ACCEPTED = "ACCEPTED"
    UNDONE = "UNDONE"


PARKED = frozenset({State.FAILED_RETRYABLE, State.AMBIGUOUS, State.USER_ACTION_REQUIRED})
# In these states a call has ended, and a lookup can tell what became of it.
UNSETTLED = frozenset({State.AMBIGUOUS, State.ACCEPTED})
FINAL = frozenset({State.SUCCEEDED, State.DLQ, State.UNDONE})


class OnDuplicate(StrEnum):
    """What another step gets when the command has already succeeded.

    Attributes:
        RETURN_RECORDED: The recorded output.
        FAIL: `DuplicateCommand`.
    """

    RETURN_RECORDED = "RETURN_RECORDED"
    FAIL = "FAIL"


def seconds(option: str, value: object, *, zero: bool = False) -> float:
    """The length of a duration that a user gave for `option`."""
    if not isinstance(value, timedelta):
        raise TypeError(f"{option} must be a timedelta, such as timedelta(seconds=30)")
    if value < timedelta(0) or not (value or zero):
        raise ValueError(f"{option} must be {'zero or more' if zero else 'more than zero'}")
    return value.total_seconds()


@dataclass(frozen=True)
class Backoff:
    """Retries, without asking a person, the failures that prove that nothing was written.

    Args:
        attempts: How many attempts to make in all, the first included.
        initial: The wait before the second attempt.
        factor: What each wait is multiplied by for the next.
        maximum: The longest wait, unless the provider asks for a longer one.

    Raises:
        TypeError: A wait is not a `timedelta`.
        ValueError: `attempts` is less than 1, `factor` is not from 1 to 100, or a wait is negative.
    """

    attempts: int = 5
    initial: timedelta = timedelta(seconds=1)
    factor: float = 2.0
    maximum: timedelta = timedelta(minutes=5)

    def __post_init__(self) -> None:
        if not isinstance(self.attempts, int) or self.attempts < 1:
            raise ValueError("Backoff attempts must be a whole number, 1 or more")
        if not 1 <= self.factor <= 100:
            raise ValueError("Backoff factor must be from 1 to 100")
        seconds("Backoff initial", self.initial, zero=True)
        seconds("Backoff maximum", self.maximum, zero=True)
