"""Takes answers to awaits, however they arrive: check, write, and only then wake."""

import asyncio
import secrets
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.service import RPCError

from counterfoil.awaits import rules
from counterfoil.awaits.envelope import Envelope, beyond_limits, is_await_id
from counterfoil.awaits.rules import AnswerResult, Await, Correlation, Stamp, Via, Waiter
from counterfoil.awaits.tokens import BadToken, Tokens
from counterfoil.common.logs import describe, log
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.core.waiters import Wake
from counterfoil.engine.engine import Engine
from counterfoil.temporal import wire
from counterfoil.temporal.worker.notifier import client_for

if TYPE_CHECKING:
    from counterfoil.awaits.table import AwaitStore

_ASK_FOR = timedelta(seconds=3)
_SWEEP_EVERY = 1.0
_LEASE = 10.0
_PAGE = 100


@dataclass(frozen=True)
class Completion:
    """What became of one answer."""

    id: str | None
    result: AnswerResult
    message: str


class AwaitService:
    """With no client, the workers' sweep wakes the workflows."""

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
        from counterfoil.store.sql import SqlStore

        if not isinstance(self.store, SqlStore):
            raise InvalidCommand("Awaits need the SQL store, and this store is another kind.")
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
        ref = secrets.token_hex(8)
        while True:
            record, now = await self.table.read(id)
            if expires is not None and expires <= now:
                return Completion(id, AnswerResult.BAD_TOKEN, "The token has expired.")
            stamp = Stamp(ref, via, envelope.by, now)
            result = rules.verdict(record, stamp, envelope.by_key, reader is not None)
            taking = record if result is AnswerResult.COMPLETED else None
            if taking and (why := await self._misfit(taking, envelope.payload, reader is None)):
                return Completion(id, AnswerResult.INVALID, f"{id} is still open: {why}.")
            sealed = await self._seal(record, envelope.payload)
            new = rules.answer(id, record, result, sealed, stamp)
            if new is not None and new is not record:
                if (record := await self.table.swap(record, new)) is None:
                    continue
                await self.wake(record, reader)
            return Completion(id, result, _message(id, result, record))

    async def _seal(self, record: Await | None, value: Any) -> str:
        nobody = (self.client.namespace if self.client else "default", None)
        return await self.codec.encode([value], (record and record.opener) or nobody)

    async def _misfit(self, record: Await, value: Any, ask: bool) -> str | None:
        assert record.terms is not None
        if why := await schema_misfit(record.terms.schema, value):
            return why
        if not (ask and record.terms.asks and record.waiters and self.client):
            return None
        namespace, workflow_id = record.waiters[-1]
        handle = client_for(self.client, namespace).get_workflow_handle(workflow_id)
        try:
            asked = handle.query(wire.CHECK_QUERY, args=[record.id, value], rpc_timeout=_ASK_FOR)
            said: str | None = await asyncio.wait_for(asked, _ASK_FOR.total_seconds())
        except (RPCError, WorkflowQueryFailedError, TimeoutError):
            return None  # an answer must stand while no worker runs
        return said

    async def wake(self, record: Await, awake: Waiter | None = None) -> None:
        """Signal the waiters. What fails here stays owed in the store, for a sweep."""
        if record.wake_at is None or (notifier := self.engine.notifier) is None:
            return
        asleep = [waiter for waiter in record.waiters if waiter != awake]
        results = await asyncio.gather(*(notifier.wake(waiter, [record.id]) for waiter in asleep))
        if all(result in (Wake.SENT, Wake.GONE) for result in results):
            gone = {w for w, result in zip(asleep, results, strict=True) if result is Wake.GONE}
            try:
                await self.table.update(record.id, partial(rules.woken, record, gone))
            except StoreError as error:
                log.warning("The waiters of %s may be woken twice: %s", record.id, describe(error))

    async def sweep(self) -> None:
        """Deliver lost wake-ups, until cancelled."""
        try:
            table = self.table
        except InvalidCommand:
            return
        failing = False
        while True:
            owed = []
            try:
                owed = await table.lease_unwoken(_SWEEP_EVERY, _LEASE, _PAGE)
                await asyncio.gather(*map(self.wake, owed))
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("The sweep of awaits failed, and goes on: %s", describe(error))
                failing = True
            await asyncio.sleep(0 if len(owed) == _PAGE else _SWEEP_EVERY)


async def schema_misfit(schema: dict[str, Any], value: Any) -> str | None:
    def check() -> str | None:
        from counterfoil.awaits.schema_check import misfit  # slow to load, and few workers need it

        return misfit(schema, value)

    return await asyncio.to_thread(check)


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
