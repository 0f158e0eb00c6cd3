"""What the store keeps for each command id. Times are epoch seconds on the store's clock.

These are named tuples, not dataclasses: a command copies its record several times, and a frozen
dataclass of this width takes about five times as long to copy. Add new fields at the end.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from counterfoil.core.shadow_tally import SHADOW, ShadowTally
from counterfoil.core.undo_state import UndoState
from counterfoil.core.values import State


class Cause(StrEnum):
    """Why an attempt exists."""

    FIRST = "first"
    RETRY = "retry"
    BACKOFF = "backoff"
    RESEND = "resend"
    REDO = "redo"


class Flag(StrEnum):
    """Marks a record that a person should look at, although it is not parked."""

    LATE_SUCCESS = "late-success"
    POSSIBLE_DUPLICATE = "possible-duplicate"
    CONTRADICTED = "contradicted"
    MISSING = "missing"
    DOUBLED = "doubled"
    DIFFERENT = "different"
    UNDO_BLOCKED = "undo-blocked"
    UNDO_FAILED = "undo-failed"


# Release 0.1 takes any other value of `Record.flag` for damage, so the rest go in `extra_flags`.
_FIRST_FLAGS = (Flag.LATE_SUCCESS, Flag.POSSIBLE_DUPLICATE)


class BackoffSchedule(NamedTuple):
    """A `Backoff` in seconds."""

    attempts: int
    initial: float
    factor: float
    maximum: float


class CallGuarantees(NamedTuple):
    """What the command had declared when it was called. A later deploy cannot add to this.

    Attributes:
        resend_within: For how long the provider drops repeats of the provider key.
        settle: How long after the call a lookup's "not found" starts to count. With None, there
            was no lookup, and "not found" never counts.
        target: A digest of where a connector sent the call.
    """

    resend_within: float | None = None
    settle: float | None = None
    backoff: BackoffSchedule | None = None
    target: str | None = None

    def hold_for(self, target: str | None) -> bool:
        """Whether a resend or a lookup that goes to `target` says anything about the call."""
        return self.target in (None, target)


# A token's prefix says this, since a field could outlive its claim under a worker of release 0.1.
TRANSACTIONAL = "tx-"


class Claim(NamedTuple):
    """One worker's right to make one call, from `at` until `deadline`.

    The last three fields say who holds it, as in `Caller`.
    """

    token: str
    at: float
    deadline: float
    step: str
    activity: str
    activity_try: int

    @property
    def transactional(self) -> bool:
        """Whether the call's write commits only together with the record."""
        return self.token.startswith(TRANSACTIONAL)

    @property
    def in_shadow(self) -> bool:
        """Whether shadow mode only noted the call, and would have made it in any case."""
        return self.token.startswith(SHADOW)


class AmbiguityState(NamedTuple):
    """The search for evidence about a call whose outcome is unknown.

    Attributes:
        since: When the first unknown call began. The resend window counts from here.
        quiet_at: When the latest call is taken to have ended.
        resend_after: No resend starts before this time.
        lookup_at: When the next lookup is due, or when the one in progress is given up on.
        lookups: How many lookups have been tried.
        looking: Whether a worker is running a lookup.
    """

    since: float
    quiet_at: float
    resend_after: float = 0.0
    lookup_at: float | None = None
    lookups: int = 0
    looking: bool = False


class Waiter(NamedTuple):
    """A workflow step to wake when the record's `stamp` is no longer the one that it has `seen`."""

    namespace: str
    workflow_id: str
    step: str
    seen: str = ""


class Observed(NamedTuple):
    """Evidence that came during `attempt`. It is `applied` once it has had its effect."""

    outcome: str
    attempt: int
    provider_key: str | None = None
    reference: str | None = None
    receipt: str | None = None
    applied: bool = False


class Record(NamedTuple):
    """One command id and its latest attempt. A store keeps every field as it is given.

    Attributes:
        generation: Grows each time that the write gets a new provider key.
        fingerprint: A hash of the input, which a repeat must match.
        input: The input, encoded as text through the user's payload codec. So are `output` and
            `error`.
        reason: Why the record is in its state, in the library's words. It holds no user data.
        workflow_id: The workflow that asked first. `namespace`, `task_queue`, `step` and `timeout`
            are that caller's too.
        updated_at: When the state or the attempt last changed.
        version: Counts the record's writes. The store sets it.
        terms: What the command had declared when it was called.
        chain: The attempt that the latest one resends, or else the latest attempt itself.
        redone: The attempt that the latest redo opened.
        tries: The automatic retries since the last decision.
        unknown: The search for evidence, while a call's outcome is unknown.
        retry_at: When an automatic retry is due.
        new_key: Whether the next attempt needs a new provider key.
        own_key: The user's own provider key, without a generation.
        earlier: The fingerprints of inputs that a redo replaced.
        settled_by: The token of the claim that reported success.
        detached: Whether an operator asked to send it although it has no caller.
        managed_by: The delayed message that alone may send it when no workflow does.
        rest_until: Sweeps skip this record until this time.
        trace: The W3C traceparent of the call that succeeded.
        may_finish_later: Whether the provider said that it may still make the write at any time.
        unread_until: Is set while no caller has got the output of a success that came late. The
            record is flagged at this time.
        extra_flags: The flags that release 0.1 does not know. `flags` gives them all.
        reference: The provider's name for a write that it has accepted.
        accepted_until: If the provider accepted the latest call, when it should have finished.
        confirmed: Whether the provider says that it was made, while its output is still lacking.
        unclaimed: Whether evidence made the record, and no caller has given its input yet.
        observed: The latest evidence from the provider.
        key_since: The first attempt that had the provider key.
        unwritten_through: The generations up to this one are known to have written nothing.
        undo: Who holds the write and how its undo stands, if it has one or a saga asked for it.
        shadow: The tries that shadow mode let through, if there were any.
    """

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
    reason: str | None
    flag: Flag | None
    workflow_id: str | None
    created_at: float
    updated_at: float
    version: int = 0
    waiters: tuple[Waiter, ...] = ()
    namespace: str = ""
    task_queue: str = ""
    step: str = ""
    timeout: float = 0.0
    claim: Claim | None = None
    terms: CallGuarantees = CallGuarantees()
    cause: Cause = Cause.FIRST
    chain: int = 1
    redone: int = 0
    tries: int = 0
    unknown: AmbiguityState | None = None
    retry_at: float | None = None
    new_key: bool = False
    own_key: str | None = None
    earlier: tuple[str, ...] = ()
    settled_by: str | None = None
    detached: bool = False
    managed_by: str | None = None
    rest_until: float = 0.0
    trace: str | None = None
    may_finish_later: bool = False
    unread_until: float | None = None
    extra_flags: tuple[Flag, ...] = ()
    reference: str | None = None
    accepted_until: float | None = None
    confirmed: bool = False
    unclaimed: bool = False
    observed: tuple[Observed, ...] = ()
    key_since: int = 1
    unwritten_through: int = 0
    undo: UndoState | None = None
    shadow: ShadowTally | None = None

    @property
    def flags(self) -> tuple[Flag, ...]:
        """Every flag that the record has."""
        return self.extra_flags if self.flag is None else (self.flag, *self.extra_flags)

    def with_flag(self, flag: Flag) -> "Record":
        """The record with `flag`. `possible-duplicate` takes the place of `late-success`."""
        if flag in self.flags or (flag is Flag.LATE_SUCCESS and self.flag is not None):
            return self
        if flag in _FIRST_FLAGS:
            return self._replace(flag=flag)
        return self._replace(extra_flags=(*self.extra_flags, flag))

    def without_flag(self, flag: Flag) -> "Record":
        """The record without `flag`."""
        rest = tuple(other for other in self.extra_flags if other is not flag)
        return self._replace(flag=None if self.flag is flag else self.flag, extra_flags=rest)

    @property
    def disputed(self) -> bool:
        """Whether the provider says that a write on record failed, and nobody has decided yet."""
        return Flag.CONTRADICTED in self.extra_flags

    @property
    def unwanted(self) -> bool:
        """Whether the write is no longer wanted. It is then never sent, or sent again."""
        return self.undo is not None and self.undo.unwanted_at is not None

    @property
    def reversed(self) -> bool:
        """Whether the write was made, and has been undone."""
        return self.undo is not None and self.undo.reversed

    @property
    def stamp(self) -> str:
        """The attempt and the state, which together change whenever a waiter should look again."""
        return f"{self.attempt}:{self.state}{'?' if self.disputed else ''}"

    @property
    def erased(self) -> bool:
        """Whether the user's data is gone. A record may lack only its input, if it was imported."""
        return self.input is None and self.output is None and not self.confirmed


def never_made(record: Record) -> bool:
    """Whether the record shows that none of its calls has written, or still may."""
    failed = record.state in (State.PENDING, State.FAILED_RETRYABLE, State.DLQ)
    return failed and record.unknown is None and record.flag is not Flag.POSSIBLE_DUPLICATE


def without_input(command_id: str, state: State, provider_key: str, now: float) -> Record:
    """A first record that no caller's claim has made, before anything is filled in."""
    return Record(
        id=command_id,
        command=command_id.partition(":")[0],
        state=state,
        attempt=1,
        generation=1,
        provider_key=provider_key,
        fingerprint="",
        input=None,
        output=None,
        error=None,
        reason=None,
        flag=None,
        workflow_id=None,
        created_at=now,
        updated_at=now,
    )


class Attempt(NamedTuple):
    """One attempt of the record `id`, as it stood when the next began. See `Record` for fields."""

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
    """What an operator, a lookup or a late worker said about an attempt of the record `id`.

    `data` is an input or an output that the decision replaced or could not apply, as stored text.
    """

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
    """The next record, and the attempts and decisions to append in the same transaction."""

    record: Record
    attempts: tuple[Attempt, ...] = ()
    decisions: tuple[Decision, ...] = ()


class Applied(NamedTuple):
    """A record before and after a rule (one object if nothing changed), and the store's time."""

    before: Record | None
    record: Record | None
    now: float


Step = Callable[[Record | None, Moment], Change | None]
"""A rule: a pure function that a store applies atomically, and runs again if it loses a race."""

# A user's own store may hold records that release 0.1 pickled under these class names.
Schedule, Terms, Unknown = BackoffSchedule, CallGuarantees, AmbiguityState
