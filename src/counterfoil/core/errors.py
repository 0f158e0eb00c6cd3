"""The errors that callers see. All are Temporal failures, so none makes a workflow task fail."""

from datetime import timedelta
from enum import StrEnum
from typing import Any, Self

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from counterfoil.core.values import State


class CounterfoilError(ApplicationError):
    """The base of the library's errors. Temporal shows the class's name as the failure's type."""

    def __init__(self, message: str, facts: dict[str, Any] | None = None, **options: Any) -> None:
        options.setdefault("non_retryable", True)
        options.setdefault("type", type(self).__name__)
        details = () if facts is None else (facts,)
        super().__init__(message, *details, **options)
        self.facts = facts or {}

    @classmethod
    def of(cls, error: BaseException | None) -> Self | None:
        """The error of this class among the causes of `error`, such as an `ActivityError`.

        Args:
            error: Any exception, or None.

        Returns:
            The library's error, rebuilt if it has crossed Temporal, or None if there is none.
        """
        while error is not None:
            if isinstance(error, cls):
                return error
            if isinstance(error, ApplicationError):
                facts = error.details[0] if error.details else None
                found = rebuild(error.type, error.message, facts)
                if isinstance(found, cls):
                    found.__cause__ = error.__cause__
                    return found
            error = error.__cause__
        return None


class _AboutCommand(CounterfoilError):
    @property
    def command_id(self) -> str:
        """The id of the write, `name:key`."""
        return str(self.facts["command_id"])


class CommandFailed(_AboutCommand):
    """The command has no output to give. `state` says what is known of its write."""

    def __init__(self, message: str, facts: dict[str, Any], *, retry: bool = False) -> None:
        if retry and facts.get("retry_in") is not None:
            super().__init__(
                message,
                facts,
                non_retryable=False,
                next_retry_delay=timedelta(seconds=facts["retry_in"]),
                category=ApplicationErrorCategory.BENIGN,
            )
        else:
            super().__init__(message, facts)

    @property
    def state(self) -> State:
        """What is known of the write. `SUCCEEDED` means that it was made, despite this error."""
        return State(self.facts["state"])

    @property
    def attempt(self) -> int:
        """The number of the latest attempt, from 1. It is 0 if the first is held back."""
        return int(self.facts["attempt"])

    @property
    def reason(self) -> str:
        """Why there is no output, with the command's own error if it raised one."""
        return str(self.facts["reason"])

    @property
    def retry_in(self) -> float | None:
        """Seconds until a retry, a resend or a lookup that is still to come by itself."""
        delay: float | None = self.facts.get("retry_in")
        return delay

    @property
    def held_back(self) -> str | None:
        """Why no call was made: `pause`, `breaker`, `rate`, `concurrency` or `retry_after`."""
        cause: str | None = self.facts.get("held_back")
        return cause


class DuplicateCommand(_AboutCommand):
    """Another step already ran this command, and its policy is `OnDuplicate.FAIL`."""


class CommandConflict(_AboutCommand):
    """The command id is on record with another input."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields that differ."""
        return tuple(self.facts["fields"])


class CommandUndone(_AboutCommand):
    """The write has been undone or is no longer wanted, so it is neither handed out nor sent."""


class AwaitTimedOut(CounterfoilError):
    """Nobody answered in time, and no answer will be taken now."""

    @property
    def await_id(self) -> str:
        """The id of the await, `step:key`."""
        return str(self.facts["await_id"])


class InvalidCommand(CounterfoilError):
    """The call was refused before any record was made or anything was sent."""


class StoreError(CounterfoilError):
    """The effect store cannot be used now. Temporal tries the activity again."""

    def __init__(self, message: str) -> None:
        # Subclasses get this type too, so that retry policies know them by one name.
        super().__init__(message, non_retryable=False, type=StoreError.__name__)


class DamagedRecord(StoreError):
    """One row cannot be read as a record."""


class RecordLocked(StoreError):
    """Another connection holds the lock on one row. Nothing was written, and other rows work."""


class RefusalCode(StrEnum):
    """Why a decision was not applied. The values are stable, and more may be added."""

    ALREADY_APPLIED = "already_applied"
    CONTRADICTION = "contradiction"
    STALE_ATTEMPT = "stale_attempt"
    WRONG_STATE = "wrong_state"
    NOT_FOUND = "not_found"
    BAD_VALUE = "bad_value"
    UNCHECKED_VALUE = "unchecked_value"
    BAD_REQUEST = "bad_request"
    TOO_EARLY = "too_early"
    RESTORED = "restored"
    NO_HISTORY = "no_history"
    LOCKED = "locked"
    DAMAGED = "damaged"
    OTHER = "other"


class Refused(CounterfoilError):
    """An operator's decision was not applied, and the record is unchanged. `code` says why."""

    def __init__(
        self,
        message: str,
        facts: dict[str, Any] | None = None,
        *,
        code: str = RefusalCode.OTHER,
        **options: Any,
    ) -> None:
        super().__init__(message, {"code": str(code)} | (facts or {}), **options)

    @property
    def code(self) -> str:
        """A stable name for the cause, such as `already_applied` or `contradiction`."""
        return str(self.facts["code"])


def rebuild(kind: str | None, message: str, facts: object) -> CounterfoilError | None:
    """The error that crossed Temporal as these parts, if it is one of the library's."""
    for cls in (CommandFailed, DuplicateCommand, CommandConflict, CommandUndone):
        if kind == cls.__name__ and isinstance(facts, dict) and "command_id" in facts:
            return cls(message, facts)
    if kind == AwaitTimedOut.__name__ and isinstance(facts, dict):
        return AwaitTimedOut(message, facts)
    if kind == Refused.__name__:
        return Refused(message, facts if isinstance(facts, dict) else None)
    for plain in (InvalidCommand, StoreError):
        if kind == plain.__name__:
            return plain(message)
    return None
