"""Takes answers to awaits, however they arrive: check, write, and only then wake."""

import asyncio
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.service import RPCError

from counterfoil.awaits import rules
from counterfoil.awaits.envelope import Envelope, beyond_limits, is_await_id
from counterfoil.awaits.rules import (
    AnswerResult,
    Await,
    AwaitState,
    Correlation,
    Stamp,
    Via,
    Waiter,
)
from counterfoil.awaits.tagged_schemas import takes_tag
from counterfoil.awaits.tokens import BadToken, Tokens
from counterfoil.common.logs import describe, log
from counterfoil.common.loops import poll_forever
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.core.waiters import Postponed, Wake
from counterfoil.engine.engine import Engine
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import client_for

if TYPE_CHECKING:
    from counterfoil.awaits.table import AwaitStore

_TRAILING_ZEROS = re.compile(r"((?<=:)-?\d+\.\d*?)0+(?=:|$)")
_ASK_FOR = timedelta(seconds=3)
_SWEEP_EVERY = 1.0
_LEASE = 10.0
_PAGE = 100


@dataclass(frozen=True)
class Completion:
    """What became of one answer: its await's `id` if known, the `result`, and a `message`."""

    id: str | None
    result: AnswerResult
    message: str


class AwaitService:
    """Checks and stores answers, and wakes their workflows. With no client, a sweep wakes them."""

    def __init__(self, client: Client | None, engine: Engine, tokens: Tokens) -> None:
        self.client = client
        self.engine = engine
        self.store = engine.store
        self.codec = engine.codec
        self.tokens = tokens

    @cached_property
    def table(self) -> "AwaitStore":
        # Imported here, so that a workflow file loads no SQLAlchemy.
        from counterfoil.awaits.table import AwaitStore
        from counterfoil.store.sql.store import SqlStore

        if not isinstance(self.store, SqlStore):
            raise InvalidCommand("Awaits need the SQL store, and this is another kind, or None.")
        return AwaitStore(self.store)

    async def complete(
        self, envelope: Envelope, via: Via, *, reader: Waiter | None = None
    ) -> Completion:
        """Returns once the outcome is durable. `reader` is the workflow that got it as a signal."""
        id, expires = envelope.id, None
        if envelope.token is not None:
            try:
                named, expires = self.tokens.read(envelope.token)
            except BadToken:
                return Completion(id, AnswerResult.BAD_TOKEN, "The token is not valid.")
            if id not in (None, named):
                return Completion(id, AnswerResult.BAD_TOKEN, "The token is for another await.")
            id, via = named, Via.TOKEN
        if id is None or not is_await_id(id):
            return Completion(
                None, AnswerResult.UNKNOWN, "That is not an await's id, which is step:key."
            )
        if why := beyond_limits(envelope.payload):
            return Completion(id, AnswerResult.INVALID, f"The answer to {id} was refused: {why}.")
        ref = f"{secrets.token_hex(8)}:{envelope.class_name}"
        while True:
            record, now = await self.table.read(id)
            if expires is not None and expires <= now:
                return Completion(id, AnswerResult.BAD_TOKEN, "The token has expired.")
            stamp = Stamp(ref, via, envelope.by, now)
            result = rules.verdict(record, stamp, envelope.by_key, reader is not None)
            taking = record if result is AnswerResult.COMPLETED else None
            if taking and (why := await self._problem(taking, stamp, envelope.payload, reader)):
                return Completion(id, AnswerResult.INVALID, f"{id} is still open: {why}.")
            encoded = await self._encode(record, envelope.payload)
            if rules.answer(id, record, result, encoded, stamp) is record:
                return Completion(id, result, _message(id, result, record))
            verdict = partial(
                rules.verdict, stamp=stamp, by_key=envelope.by_key, signalled=reader is not None
            )
            rule = partial(_answer_if_checked, id, record, verdict, encoded, stamp)
            before, after, _ = await self.table.apply(id, rule)
            if not rules.same_terms(before, record):
                continue  # The await was opened meanwhile, so the answer must be checked again.
            if after is not None and after is not before:
                await self.wake([after], reader)
            message = _message(id, verdict(before), after)
            hint = await self._spelling_hint(id) if before is None else ""
            return Completion(id, verdict(before), message + hint)

    async def _spelling_hint(self, id: str) -> str:
        """Names the open await that an early answer's key would be, if it is a decimal."""
        # It is not answered in this one's place, since 1.10 and 1.1 may be two keys of text.
        other = _TRAILING_ZEROS.sub(lambda found: found[1].rstrip("."), id)
        record = (await self.table.read(other))[0] if other != id else None
        if record is None or record.state is not AwaitState.OPEN:
            return ""
        return f" But {other} is open. Decimal keys have no trailing zeros: was it meant?"

    async def _encode(self, record: Await | None, value: Any) -> str:
        nobody = (self.client.namespace if self.client else "default", None)
        return await self.codec.encode([value], (record and record.opener) or nobody)

    async def _problem(
        self, record: Await, stamp: Stamp, value: Any, reader: Waiter | None
    ) -> str | None:
        """Why the await refuses `value`. A `reader` has made the type's own checks already."""
        assert record.terms is not None
        value = await tagged_if_needed(record.terms.schema, stamp, value)
        if why := await problem_with_answer(record.terms.schema, value):
            return why
        if reader or not (record.terms.asks and record.waiters and self.client):
            return None
        namespace, workflow_id = record.waiters[-1]
        handle = client_for(self.client, namespace).get_workflow_handle(workflow_id)
        try:
            asked = handle.query(wire.CHECK_QUERY, args=[record.id, value], rpc_timeout=_ASK_FOR)
            said: str | None = await asyncio.wait_for(asked, _ASK_FOR.total_seconds())
        except (RPCError, WorkflowQueryFailedError, TimeoutError):
            return None  # An answer must stand while no worker runs.
        return said

    async def wake(self, records: list[Await], awake: Waiter | None = None) -> None:
        """Signal each waiter but `awake`, once for all its awaits. A sweep repeats what fails."""
        if (notifier := self.engine.notifier) is None:
            return
        owed = [record for record in records if record.wake_at is not None]
        ids: dict[Waiter, list[str]] = {}
        for record in owed:
            for waiter in record.waiters:
                if waiter != awake:
                    ids.setdefault(waiter, []).append(record.id)
        sent = await asyncio.gather(*(notifier.wake(waiter, ids[waiter]) for waiter in ids))
        results = dict(zip(ids, sent, strict=True))
        await asyncio.gather(*(self._note_wake_ups(record, results) for record in owed))

    async def _note_wake_ups(self, record: Await, results: dict[Waiter, Wake | Postponed]) -> None:
        own = {waiter: results[waiter] for waiter in record.waiters if waiter in results}
        if Wake.FAILED in own.values():
            return
        if waits := [result.seconds for result in own.values() if isinstance(result, Postponed)]:
            rule = partial(rules.postponed, record, min(waits))
        else:
            gone = {waiter for waiter, result in own.items() if result is Wake.GONE}
            rule = partial(rules.woken, record, gone)
        try:
            await self.table.update(record.id, rule)
        except StoreError as error:
            log.warning("The waiters of %s may be woken twice: %s", record.id, describe(error))

    async def sweep(self) -> None:
        """Deliver lost and postponed wake-ups, until cancelled."""
        try:
            table = self.table
        except InvalidCommand:
            return

        async def wake_a_page() -> bool:
            owed = await table.lease_unwoken(_SWEEP_EVERY, _LEASE, _PAGE)
            await self.wake(owed)
            return len(owed) == _PAGE

        await poll_forever("The sweep of awaits", wake_a_page, _SWEEP_EVERY)


def _answer_if_checked(
    id: str,
    checked: Await | None,
    verdict: Callable[[Await | None], AnswerResult],
    encoded: str,
    stamp: Stamp,
    record: Await | None,
    now: float,
) -> Await | None:
    if not rules.same_terms(record, checked):
        return record
    return rules.answer(id, record, verdict(record), encoded, stamp)


async def problem_with_answer(schema: dict[str, Any], value: Any) -> str | None:
    def check() -> str | None:
        # It is slow to load, and few workers need it.
        from counterfoil.awaits.schema_check import answer_problem

        return answer_problem(schema, value)

    return await asyncio.to_thread(check)


async def tagged_if_needed(schema: dict[str, Any], stamp: Stamp, value: Any) -> Any:
    """`value` under the name of the class that it was sent as, if it cannot be read without it."""
    if takes_tag(schema, stamp.class_name) and await problem_with_answer(schema, value):
        return {stamp.class_name: value}
    return value


def forbidden(record: Await) -> str:
    assert record.terms is not None
    if record.terms.correlation == Correlation.SIGNED_TOKEN:
        return "it takes an answer only with its resume token"
    return f"it takes an answer only by its transport, {record.terms.transport}"


def _message(id: str, result: AnswerResult, record: Await | None) -> str:
    match result:
        case AnswerResult.COMPLETED:
            return f"{id} is completed."
        case AnswerResult.EARLY:
            return f"No workflow waits for {id} yet. The answer is kept, and checked when one does."
        case AnswerResult.DUPLICATE if record is not None and record.terms is None:
            return f"{id} already has an early answer. This one is used only if that does not fit."
        case AnswerResult.DUPLICATE:
            return f"{id} already has an answer, which stands."
        case AnswerResult.TIMED_OUT:
            return f"{id} timed out before this answer came."
        case AnswerResult.CANCELLED:
            return f"{id} was cancelled before this answer came."
        case AnswerResult.FORBIDDEN if record is not None:
            return f"{id} is unchanged: {forbidden(record)}."
    return f"There is no await {id}. To answer before it opens, give its step and key."
