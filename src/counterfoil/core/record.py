"""What the store keeps for each command id. Times are epoch seconds on the store's clock.

These are named tuples, not dataclasses: a command copies its record several times, and a frozen
dataclass of this width takes about five times as long to copy.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from counterfoil.core.values import State


class Cause(StrEnum):
    """Why an attempt exists."""

    FIRST = "first"
    RETRY = "retry"
    BACKOFF = "backoff"
    RESEND = "resend"
    REDO = "redo"


class Flag(StrEnum):
    """A worker that was given up on came back with news that a person should see."""

    LATE_SUCCESS = "late-success"
    POSSIBLE_DUPLICATE = "possible-duplicate"


class BackoffSchedule(NamedTuple):
    """A `Backoff` in seconds."""

    attempts: int
    initial: float
    factor: float
    maximum: float


class CallGuarantees(NamedTuple):
    """What the command promised when it called. A later deploy cannot add to them."""

    resend_within: float | None = None
    settle: float | None = None  # None: a lookup's "not found" proves nothing
    backoff: BackoffSchedule | None = None
    target: str | None = None  # a digest of where a connector sent the call

    def hold_for(self, target: str | None) -> bool:
        """Whether a resend or a lookup that goes to `target` says anything of the call."""
        return self.target in (None, target)


class Claim(NamedTuple):
    """The right to make one call."""

    token: str
    at: float
    deadline: float
    step: str
    activity: str
    activity_try: int


class AmbiguityState(NamedTuple):
    """The search for evidence about a call whose outcome is not known."""

    since: float
    quiet_at: float  # when the latest call is taken to have ended
    resend_after: float = 0.0
    lookup_at: float | None = None
    lookups: int = 0
    looking: bool = False


class Waiter(NamedTuple):
    """A workflow step to wake when the record is no longer as it was `seen`."""

    namespace: str
    workflow_id: str
    step: str
    seen: str = ""


class Record(NamedTuple):
    """One command id and its latest attempt. `input`, `output` and `error` are sealed text."""

    id: str
    command: str
    state: State
    attempt: int
    generation: int
    provider_key: str
    fingerprint: str
    input: str | None
    output: str | None
    error: str | None
    reason: str | None  # the library's own words, which hold no user data
    flag: Flag | None
    workflow_id: str | None
    created_at: float
    updated_at: float  # when the state or the attempt last changed
    version: int = 0  # set by the store
    waiters: tuple[Waiter, ...] = ()
    namespace: str = ""
    task_queue: str = ""
    step: str = ""  # the step that asked first
    timeout: float = 0.0  # what the first caller allowed for one call
    claim: Claim | None = None
    terms: CallGuarantees = CallGuarantees()
    cause: Cause = Cause.FIRST
    chain: int = 1  # the attempt that the latest one resends, or else itself
    redone: int = 0  # the attempt that the latest redo opened
    tries: int = 0  # automatic retries since the last decision
    unknown: AmbiguityState | None = None
    retry_at: float | None = None
    new_key: bool = False
    own_key: str | None = None  # the user's provider key, without a generation
    earlier: tuple[str, ...] = ()  # fingerprints from before a redo
    settled_by: str | None = None  # the token that reported success
    detached: bool = False  # an operator asked to send it with no caller
    managed_by: str | None = None  # the owner that alone may send it with no workflow
    rest_until: float = 0.0  # a sweep has it
    trace: str | None = None  # W3C traceparent of the call that succeeded

    @property
    def stamp(self) -> str:
        return f"{self.attempt}:{self.state}"

    @property
    def erased(self) -> bool:
        # A write may be imported without its input.
        return self.input is None and self.output is None


class Attempt(NamedTuple):
    """One attempt, as it stood when the next began."""

    id: str
    number: int
    generation: int
    cause: Cause
    state: State
    provider_key: str
    started_at: float | None
    ended_at: float | None
    reason: str | None
    error: str | None
    output: str | None

    @classmethod
    def latest(cls, record: Record) -> "Attempt":
        under_way = record.state in (State.PENDING, State.DISPATCHING)
        return cls(
            record.id,
            record.attempt,
            record.generation,
            record.cause,
            record.state,
            record.provider_key,
            record.claim.at if record.claim else None,
            None if under_way else record.updated_at,
            record.reason,
            record.error,
            record.output,
        )


class Decision(NamedTuple):
    """What an operator, a lookup or a late worker said of an attempt. `data` is sealed text."""

    id: str
    attempt: int
    kind: str
    by: str
    at: float
    reason: str
    data: str | None = None


class Moment(NamedTuple):
    """The store's clock, and when the hold after a restored backup began, if there is one."""

    now: float
    hold: float | None = None


class Change(NamedTuple):
    """The next record, and the history to append in the same transaction."""

    record: Record
    attempts: tuple[Attempt, ...] = ()
    decisions: tuple[Decision, ...] = ()


class Applied(NamedTuple):
    """A record before and after a step. They are the same object if nothing changed."""

    before: Record | None
    record: Record | None
    now: float


Step = Callable[[Record | None, Moment], Change | None]
"""A pure function that a store applies atomically, and may run again if it loses a race."""

# A user's own store may hold records that release 0.1 pickled under these class names.
Schedule, Terms, Unknown = BackoffSchedule, CallGuarantees, AmbiguityState
