"""Records as an operator sees them: decoded, with times as datetimes."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from counterfoil.core import advice
from counterfoil.core.decoding import DecodeError
from counterfoil.core.record import Attempt, Decision, Record
from counterfoil.core.undo_state import UNDO_STEP, undo_id
from counterfoil.core.values import State
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.outcome_codec import decode_error, reason_of
from counterfoil.store import History


@dataclass(frozen=True)
class RecordView:
    """A record in a list. `attempts` is also the number of the latest attempt."""

    id: str
    command: str
    state: State
    attempts: int
    generation: int
    reason: str
    flag: str | None
    workflow_id: str | None
    created_at: datetime
    updated_at: datetime

    @property
    def flags(self) -> tuple[str, ...]:
        """Each of the flags that `flag` lists."""
        return tuple(self.flag.split(", ")) if self.flag else ()


@dataclass(frozen=True)
class RecordValues(RecordView):
    """A record in a list, with its values. `input` is a list if there are several arguments."""

    provider_key: str
    reference: str | None
    input: Any
    output: Any


@dataclass(frozen=True)
class AttemptView:
    """One attempt to make a record's write."""

    number: int
    generation: int
    cause: str
    state: State
    provider_key: str
    started_at: datetime | None
    ended_at: datetime | None
    reason: str
    output: Any


@dataclass(frozen=True)
class DecisionView:
    """One decision. `data` is the input that a redo replaced, or a late success's output."""

    attempt: int
    kind: str
    by: str
    at: datetime
    reason: str
    data: Any


@dataclass(frozen=True)
class WaiterView:
    """A workflow that waits for a record."""

    namespace: str
    workflow_id: str


@dataclass(frozen=True)
class UndoView:
    """Who wants a write, and how its undo stands.

    Attributes:
        id: The id that the undo of the latest generation has or would have. None without an undo.
        holders: How many steps hold the write.
        kept: Whether some caller holds it for good.
        unwanted_at: Since when it is no longer wanted.
        blockers: The ids of later writes that have no undo, and can hold its undo back.
        reversed: Whether it was made, and has been undone.
    """

    id: str | None
    holders: int
    kept: bool
    unwanted_at: datetime | None
    blockers: tuple[str, ...]
    reversed: bool


@dataclass(frozen=True)
class RecordDetails(RecordView):
    """A record with its values and history. `input` is a list if there are several arguments.

    `undoes` is set on an undo's own record, to the id of the write that it reverses.
    """

    namespace: str
    task_queue: str
    provider_key: str
    input: Any
    output: Any
    erased: bool
    history: tuple[AttemptView, ...]
    decisions: tuple[DecisionView, ...]
    waiters: tuple[WaiterView, ...]
    orphan: bool
    next_step: str
    reference: str | None = None
    undo: UndoView | None = None
    undoes: str | None = None


@dataclass(frozen=True)
class Report:
    """What became of one decision. In a dry run, `applied` reads `would_apply`.

    Attributes:
        code: For a refusal, the stable name of its cause, as on `Refused`. Otherwise `result`.
        warning: A risk that the decision carries, such as a second write. Usually empty.
    """

    id: str
    command: str
    state: State
    attempts: int
    result: Literal["applied", "would_apply", "orphan", "refused"]
    message: str
    code: str = ""
    warning: str = ""


def report_on(
    record: Record, result: Any, message: str, *, code: str = "", warning: str = ""
) -> Report:
    about = (record.id, record.command, record.state, record.attempt)
    return Report(*about, result, message, str(code or result), warning)


async def view(codec: StorageCodec, record: Record) -> RecordView:
    return RecordView(
        record.id,
        record.command,
        record.state,
        record.attempt,
        record.generation,
        await _reason(codec, record),
        ", ".join(record.flags) or None,
        record.workflow_id,
        _datetime(record.created_at),
        _datetime(record.updated_at),
    )


async def with_values(codec: StorageCodec, record: Record) -> RecordValues:
    return RecordValues(
        **vars(await view(codec, record)),
        provider_key=record.provider_key,
        reference=record.reference,
        input=await decoded(codec, record.input),
        output=await decoded(codec, record.output),
    )


async def details(
    codec: StorageCodec, record: Record, history: History, waiters: list[WaiterView], orphan: bool
) -> RecordDetails:
    attempts = [a for a in history.attempts if a.number < record.attempt]
    return RecordDetails(
        **vars(await view(codec, record)),
        namespace=record.namespace,
        task_queue=record.task_queue,
        provider_key=record.provider_key,
        input=await decoded(codec, record.input),
        output=await decoded(codec, record.output),
        erased=record.erased,
        history=tuple([await _attempt(codec, a) for a in (*attempts, Attempt.latest(record))]),
        decisions=tuple([await _decision(codec, d) for d in history.decisions]),
        waiters=tuple(waiters),
        orphan=orphan,
        next_step=advice.next_step(record),
        reference=record.reference,
        undo=_undo(record),
        undoes=record.managed_by if record.step == UNDO_STEP else None,
    )


def _undo(record: Record) -> UndoView | None:
    if (undo := record.undo) is None:
        return None
    return UndoView(
        undo.command and undo_id(undo.command, record.id, record.generation),
        len(undo.holders),
        undo.kept,
        None if undo.unwanted_at is None else _datetime(undo.unwanted_at),
        tuple(dict.fromkeys(blocker.id for blocker in undo.blockers)),
        undo.reversed,
    )


async def _attempt(codec: StorageCodec, attempt: Attempt) -> AttemptView:
    return AttemptView(
        attempt.number,
        attempt.generation,
        str(attempt.cause),
        attempt.state,
        attempt.provider_key,
        None if attempt.started_at is None else _datetime(attempt.started_at),
        None if attempt.ended_at is None else _datetime(attempt.ended_at),
        await _reason(codec, attempt),
        await decoded(codec, attempt.output),
    )


async def _decision(codec: StorageCodec, decision: Decision) -> DecisionView:
    _, attempt, kind, by, at, reason, data = decision
    return DecisionView(attempt, kind, by, _datetime(at), reason, await decoded(codec, data))


async def _reason(codec: StorageCodec, source: Record | Attempt) -> str:
    return reason_of(source.reason, await decode_error(codec, source.error))


async def decoded(codec: StorageCodec, stored: str | None) -> Any:
    if stored is None:
        return None
    try:
        values = await codec.decode(stored)
    except Exception as error:
        why = (
            error if isinstance(error, DecodeError) else f"the codec raised {type(error).__name__}"
        )
        return f"<not shown: {why}>"
    return values[0] if len(values) == 1 else values


def _datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
