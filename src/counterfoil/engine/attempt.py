"""The attempt in progress, and the last check before a command's own code runs."""

import sys
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from counterfoil.core.errors import InvalidCommand
from counterfoil.core.record import Record

# Linux's monotonic clock stands still while the machine is suspended. Its boot clock does not.
clock: Callable[[], float] = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic
)


@dataclass(frozen=True)
class CurrentAttempt:
    """What `current_attempt()` returns.

    Attributes:
        command_id: The write's id, `name:key`.
        number: The attempt's number, from 1.
        generation: Starts at 1, and grows each time that the write gets a new provider key.
        provider_key: The idempotency key to send to the provider.
        deadline: When the call's timeout ends.
        first_sent_at: No call for this command id is known to have been made before this time.
        reference: In a lookup, what the command gave to `Accepted`, if it did.
    """

    command_id: str
    number: int
    generation: int
    provider_key: str
    deadline: datetime
    first_sent_at: datetime
    reference: str | None = None

    @property
    def connection(self) -> Any:
        """In a transactional command, the SQLAlchemy connection that also writes the record.

        It is a `Connection`, or in an async command an `AsyncConnection`. Do not commit it.

        Raises:
            RuntimeError: The command was not declared with `transactional=True`.
        """
        active = ACTIVE_CALL.get()
        if active is None or active.connection is None:
            raise RuntimeError("Only a command with transactional=True is given a connection.")
        return active.connection


class TooLate(Exception):
    """The claim's deadline passed before the call could begin."""


@dataclass(slots=True)
class ActiveCall:
    """A claim on `record`, which lets the command's function be entered once, until `expires`.

    Inside a batch function, `batch` has the claim of each item.
    """

    record: Record
    expires: float
    entered: bool = False
    batch: Sequence["ActiveCall"] = ()
    connection: Any = None

    @property
    def command(self) -> str:
        return self.record.command

    def attempt(self) -> CurrentAttempt:
        record = self.record
        assert record.claim is not None
        return CurrentAttempt(
            record.id,
            record.attempt,
            record.generation,
            record.provider_key,
            datetime.fromtimestamp(record.claim.deadline, UTC),
            datetime.fromtimestamp(record.created_at, UTC),
            None if record.accepted_until is None else record.reference,
        )


ACTIVE_CALL: ContextVar[ActiveCall | None] = ContextVar("counterfoil_active_call", default=None)


def enter(name: str) -> None:
    """Let the function of the command `name` begin, or raise if no claim allows that."""
    active = ACTIVE_CALL.get()
    if active is None:
        raise InvalidCommand(
            f"{name} was not run: a command runs only as an activity, on a worker that has the "
            "plugin. Pass plugins=[CounterfoilPlugin(store)] to Client.connect. In a test, use "
            "counterfoil.testing, or set counterfoil_direct_calls = true in pytest's settings."
        )
    if active.entered or active.command != name:
        raise InvalidCommand(
            f"{name} was not run: it was called from inside {active.record.id}, and one command "
            "makes one write. Run each from the workflow."
        )
    # This is set before the check, so that the deadline's timer never misses a call that began.
    active.entered = True
    if clock() >= active.expires:
        active.entered = False
        raise TooLate("the deadline passed before the call began")


def current_attempt() -> CurrentAttempt:
    """Inside a command, the attempt being made. Inside a lookup, the one being asked about.

    Raises:
        RuntimeError: It was called outside a command and its lookup, or in a batch function.
    """
    active = ACTIVE_CALL.get()
    if active is None:
        raise RuntimeError("current_attempt() works only inside a command or its lookup.")
    if active.batch:
        raise RuntimeError("A batch has an attempt for each item: use current_attempts().")
    return active.attempt()


def current_attempts() -> list[CurrentAttempt]:
    """Inside a batch function, the attempt of each item, in their order. In a command, its one.

    Raises:
        RuntimeError: It was called outside a command and its batch function.
    """
    active = ACTIVE_CALL.get()
    if active is None:
        raise RuntimeError("current_attempts() works only inside a command or its batch function.")
    return [call.attempt() for call in active.batch or [active]]
