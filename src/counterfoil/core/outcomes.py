"""What a command or a lookup raises to say what it knows about its write."""

from datetime import timedelta


class _ProvenFailure(Exception):
    def __init__(self, message: str = "", *, conclusive: bool = False) -> None:
        super().__init__(message)
        self.conclusive = conclusive


class RetryableFailure(_ProvenFailure):
    """The write did not happen, and may work later.

    Args:
        message: What the caller and the operator are told.
        retry_after: The least time that a declared `Backoff` waits.
        new_key: The provider caches failures, so the retry needs a new provider key.
        conclusive: This is the provider's own answer for the provider key, so it also
            speaks for earlier attempts whose outcome is unknown.
    """

    def __init__(
        self,
        message: str = "",
        *,
        retry_after: timedelta | float | None = None,
        new_key: bool = False,
        conclusive: bool = False,
    ) -> None:
        super().__init__(message, conclusive=conclusive)
        if isinstance(retry_after, int | float):
            # A provider's header can hold anything, NaN and 1e99 included.
            retry_after = timedelta(seconds=min(retry_after, 1e9) if retry_after > 0 else 0)
        self.retry_after = retry_after
        self.new_key = new_key


class TerminalFailure(_ProvenFailure):
    """The write was refused for good. The record goes to `DLQ`.

    Args:
        message: What the caller and the operator are told.
        conclusive: As for `RetryableFailure`.
    """


class UserActionRequired(_ProvenFailure):
    """A person must act first, as for a card that needs authentication. The workflow parks.

    Args:
        message: What that person must do.
        conclusive: As for `RetryableFailure`.
    """


class AmbiguousOutcome(Exception):
    """Nobody knows whether the write happened. Any error that is not classified means the same.

    Args:
        args: The message, as for any exception.
        may_finish_later: The provider may still make the write at any time, so a lookup's
            `NotFound` never counts for it.
    """

    may_finish_later = False

    def __init__(self, *args: object, may_finish_later: bool = False) -> None:
        super().__init__(*args)
        self.may_finish_later = may_finish_later


class Accepted(Exception):
    """The provider has taken the write, and will finish it later. It is never sent again.

    The command must declare `completes_within`. A lookup raises this to say "not yet".

    Args:
        reference: The provider's name for the write, by which its later word is matched. It
            is stored as plain text, of up to 255 characters.
    """

    # The seconds to wait if the command declares no `completes_within`.
    default_within: float | None = None

    def __init__(self, reference: str | int | None = None) -> None:
        super().__init__(reference)
        self.reference = None if reference is None else str(reference).strip()


class NotFound(Exception):
    """Raised by a lookup to say that the provider has no trace of the write."""
