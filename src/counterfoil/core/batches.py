"""What `@cmd.batch` declared about a function that makes several writes in one call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Batch:
    """A batch function and its options, in seconds. It inherits none of them from its command.

    Attributes:
        fn: Takes a list of inputs, and returns an output or an exception in the place of each.
        size: The most inputs in one call.
        retryable: Exception types that prove, if `fn` raises one, that it wrote nothing at all.
        terminal: Exception types that prove, if `fn` raises one, that every item was refused.
        resend_within: For how long the provider drops repeats of each item's own provider key.
    """

    fn: Callable[..., Any]
    size: int
    retryable: tuple[type[BaseException] | str, ...] = ()
    terminal: tuple[type[BaseException] | str, ...] = ()
    resend_within: float | None = None
