"""Awaits as the people who answer them see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from counterfoil.awaits.answer_type import as_json
from counterfoil.awaits.envelope import is_await_id, read_envelope
from counterfoil.awaits.rules import AnswerResult, Await, AwaitState, Via, state_at
from counterfoil.awaits.service import AwaitService, Completion
from counterfoil.common.text import trimmed
from counterfoil.control.views import time_of, value_of
from counterfoil.core import ids
from counterfoil.core.errors import Refused

KEPT = (AnswerResult.COMPLETED, AnswerResult.EARLY, AnswerResult.DUPLICATE)


class AnswerRefused(Refused):
    """An answer was not taken, and the await is unchanged. `completion.result` says why."""

    def __init__(self, completion: Completion) -> None:
        super().__init__(completion.message)
        self.completion = completion


@dataclass(frozen=True)
class AwaitView:
    """It never holds the resume token. An early answer has no terms or deadline yet."""

    id: str
    step: str
    key: tuple[str, ...]
    state: AwaitState
    assignee: str | None
    tenant: str | None
    workflow_id: str | None
    transport: str | None
    correlation: str | None
    created_at: datetime
    deadline: datetime | None
    payload: Any
    schema: dict[str, Any] | None
    answer: Any
    answered_by: str | None
    answered_via: str | None
    answered_at: datetime | None
    refused: str | None  # why an answer that had been kept was set aside


async def complete(desk: AwaitService, step: str, key: object, payload: Any, by: str) -> Completion:
    named = {"id": step} if key is None else {"step": step, "key": key}
    try:
        value = as_json(payload, desk.codec.data_converter.payload_converter)
        envelope = read_envelope(named | {"payload": value, "by": by})
    except ValueError as error:
        done = Completion(None, AnswerResult.INVALID, f"The answer was refused: {error}.")
    else:
        done = await desk.complete(envelope, Via.OPERATOR)
    if done.result not in KEPT:
        raise AnswerRefused(done)
    return done


async def find_open(
    desk: AwaitService, after: str | None, limit: int, **equal: str | None
) -> list[AwaitView]:
    if limit < 1:
        raise ValueError("limit must be 1 or more")
    if any(text != trimmed(text) for text in (after, *equal.values()) if text):
        raise ValueError("a filter is too long, or holds a character that no await can")
    found = await desk.table.find_open(after, limit, **equal)
    return [await _view(desk, record, record.state) for record in found]


async def get_await(desk: AwaitService, id: str) -> AwaitView | None:
    if not is_await_id(id):
        return None
    record, now = await desk.table.read(id)
    return None if record is None else await _view(desk, record, state_at(record, now))


async def _view(desk: AwaitService, record: Await, state: AwaitState) -> AwaitView:
    terms, stamp = record.terms, record.stamp
    return AwaitView(
        id=record.id,
        step=record.step,
        key=ids.key_of(record.id),
        state=state,
        assignee=record.assignee,
        tenant=record.tenant,
        workflow_id=record.opener[1] if record.opener else None,
        transport=terms.transport if terms else None,
        correlation=terms.correlation if terms else None,
        created_at=time_of(record.created_at),
        deadline=None if record.deadline is None else time_of(record.deadline),
        payload=await value_of(desk.codec, record.payload),
        schema=terms.schema if terms else None,
        answer=await value_of(desk.codec, record.answer),
        answered_by=stamp.by if stamp else None,
        answered_via=stamp.via if stamp else None,
        answered_at=time_of(stamp.at) if stamp else None,
        refused=record.refused,
    )
