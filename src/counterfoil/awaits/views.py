"""Awaits as the people who answer them see them."""

from dataclasses import dataclass, is_dataclass, replace
from datetime import UTC, datetime
from enum import Enum
from typing import Any

from pydantic import BaseModel

from counterfoil.awaits.answer_type import as_answer
from counterfoil.awaits.envelope import is_await_id, read_envelope
from counterfoil.awaits.rules import AnswerResult, Await, AwaitState, Via, state_at
from counterfoil.awaits.service import AwaitService, Completion
from counterfoil.common.text import trimmed
from counterfoil.core import ids
from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import RefusalCode, Refused

KEPT = (AnswerResult.COMPLETED, AnswerResult.EARLY, AnswerResult.DUPLICATE)
_CODES = {AnswerResult.UNKNOWN: RefusalCode.NOT_FOUND, AnswerResult.INVALID: RefusalCode.BAD_VALUE}


class AnswerRefused(Refused):
    """An answer was not taken, and the await is unchanged. `completion.result` says why."""

    def __init__(self, completion: Completion) -> None:
        super().__init__(
            completion.message, code=_CODES.get(completion.result, RefusalCode.WRONG_STATE)
        )
        self.completion = completion


@dataclass(frozen=True)
class AwaitView:
    """An await, without its resume token. An early answer has no schema or deadline yet."""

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
    refused: str | None  # It says why an answer that had been kept was set aside.


async def complete(
    service: AwaitService, step: str, key: object, payload: Any, by: str
) -> Completion:
    named = {"id": step} if key is None else {"step": step, "key": key}
    try:
        value = as_answer(payload, service.codec.data_converter.payload_converter)
        envelope = read_envelope(named | {"payload": value, "by": by})
    except ValueError as error:
        done = Completion(None, AnswerResult.INVALID, f"The answer was refused: {error}.")
    else:
        if isinstance(payload, BaseModel | Enum) or is_dataclass(payload):
            envelope = replace(envelope, class_name=type(payload).__name__)
        done = await service.complete(envelope, Via.OPERATOR)
    if done.result not in KEPT:
        raise AnswerRefused(done)
    return done


async def find_open(
    service: AwaitService, after: str | None, limit: int, **equal: str | None
) -> list[AwaitView]:
    if limit < 1:
        raise ValueError("limit must be 1 or more")
    if any(text != trimmed(text) for text in (after, *equal.values()) if text):
        raise ValueError("a filter is too long, or holds a character that no await can")
    found = await service.table.find_open(after, limit, **equal)
    return [await _view(service, record, record.state) for record in found]


async def get_await(service: AwaitService, id: str) -> AwaitView | None:
    if not is_await_id(id):
        return None
    record, now = await service.table.read(id)
    return None if record is None else await _view(service, record, state_at(record, now))


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


async def _shown(service: AwaitService, encoded: str | None) -> Any:
    try:
        return None if encoded is None else (await service.codec.decode(encoded))[0]
    except DecodeError as error:
        return f"<not shown: {error}>"
    except Exception as error:
        return f"<not shown: the codec raised {type(error).__name__}>"


async def _view(service: AwaitService, record: Await, state: AwaitState) -> AwaitView:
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
        created_at=_time(record.created_at),
        deadline=None if record.deadline is None else _time(record.deadline),
        payload=await _shown(service, record.payload),
        schema=terms.schema if terms else None,
        answer=await _shown(service, record.answer),
        answered_by=stamp.by if stamp else None,
        answered_via=stamp.via if stamp else None,
        answered_at=_time(stamp.at) if stamp else None,
        refused=record.refused,
    )
