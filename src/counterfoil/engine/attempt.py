"""The attempt in progress, and the last check before a command's own code runs."""

import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from counterfoil.core.errors import InvalidCommand
from counterfoil.core.record import Record

# Linux's monotonic clock stands still while the machine is suspended. Its boot clock does not.
clock: Callable[[], float] = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic
)


@dataclass(frozen=True)
class CurrentAttempt:
    """What `current_attempt()` returns."""

    command_id: str
    number: int
    generation: int
    provider_key: str
    deadline: datetime
    first_sent_at: datetime  # no call for this command id was made before it, as far as is known


class TooLate(Exception):
    """The claim's deadline passed before the call could begin."""


class ActiveCall:
    """One claim, which lets the command's function be entered once, until `expires`."""

    __slots__ = ("entered", "expires", "record")

    def __init__(self, record: Record, expires: float) -> None:
        self.record = record
        self.expires = expires
        self.entered = False


ACTIVE_CALL: ContextVar[ActiveCall | None] = ContextVar("counterfoil_running", default=None)


def enter(name: str) -> None:
    running = ACTIVE_CALL.get()
    if running is None:
        raise InvalidCommand(
            f"{name} was not run: a command runs only as an activity, on a worker that has the "
            "plugin. Pass plugins=[CounterfoilPlugin(store)] to Client.connect. In a test, use "
            "counterfoil.testing."
        )
    if running.entered or running.record.command != name:
        raise InvalidCommand(
            f"{name} was not run: it was called from inside {running.record.id}, and one command "
            "makes one write. Run each from the workflow."
        )
    # Set before the check, so that a timer on another thread never sees a call as not begun.
    running.entered = True
    if clock() >= running.expires:
        running.entered = False
        raise TooLate("the deadline passed before the call began")


def current_attempt() -> CurrentAttempt:
    """Inside a command, the attempt being made. Inside a lookup, the one being asked about."""
    running = ACTIVE_CALL.get()
    if running is None:
        raise RuntimeError("current_attempt() works only inside a command or its lookup.")
    record = running.record
    assert record.claim is not None
    return CurrentAttempt(
        record.id,
        record.attempt,
        record.generation,
        record.provider_key,
        datetime.fromtimestamp(record.claim.deadline, UTC),
        datetime.fromtimestamp(record.created_at, UTC),
    )
