"""Settles a command's record when its activity is completed through a client."""

import asyncio
from collections.abc import Awaitable
from functools import partial
from typing import Any

from temporalio.client import (
    AsyncActivityIDReference,
    CompleteAsyncActivityInput,
    FailAsyncActivityInput,
    HeartbeatAsyncActivityInput,
    Interceptor,
    OutboundInterceptor,
    ReportCancellationAsyncActivityInput,
)
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from counterfoil.common.logs import describe, log
from counterfoil.control.control import Control
from counterfoil.control.deciding import UNSET
from counterfoil.core import accepted
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import RefusalCode, Refused, StoreError
from counterfoil.core.observations import FAILED, HAPPENED, ObservationCode
from counterfoil.core.outcomes import TerminalFailure
from counterfoil.core.record import Flag, Record
from counterfoil.core.values import State
from counterfoil.engine.classify import classify
from counterfoil.engine.outcome_codec import encode_error
from counterfoil.store import Filter
from counterfoil.temporal import sdk_internals
from counterfoil.temporal.async_completion import WriteName, split
from counterfoil.temporal.worker.installation import Installation

_SOURCE = "async completion"
_PAGE = 500
_SHADOW_WAIT = 2.0


class CompletionInterceptor(Interceptor):
    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
        return _Outbound(next, self._installation)


class _Outbound(OutboundInterceptor):
    """The record comes first. Temporal is told only if the activity is still open."""

    def __init__(self, next: OutboundInterceptor, installation: Installation) -> None:
        super().__init__(next)
        self._installation = installation

    async def complete_async_activity(self, input: CompleteAsyncActivityInput) -> None:
        if (write := await self._write_of(input)) is None:
            return await self.next.complete_async_activity(input)
        output = UNSET if sdk_internals.is_unset(input.result) else input.result
        said = await self._control().observe(HAPPENED, output=output, **_names(write))
        if said.code == ObservationCode.BAD_OUTPUT:
            raise Refused(said.message, code=RefusalCode.BAD_VALUE)
        if write.holds_activity and Flag.CONTRADICTED not in said.flags:
            await _unless_closed(self.next.complete_async_activity(input))

    async def fail_async_activity(self, input: FailAsyncActivityInput) -> None:
        if (write := await self._write_of(input)) is None:
            return await self.next.fail_async_activity(input)
        if self._is_final(write, input.error):
            await self._control().observe(FAILED, **_names(write))
        else:
            await self._give_up(write, input.error)
        if write.holds_activity:
            await _unless_closed(self.next.fail_async_activity(input))

    async def report_cancellation_async_activity(
        self, input: ReportCancellationAsyncActivityInput
    ) -> None:
        if (write := await self._write_of(input)) is None:
            return await self.next.report_cancellation_async_activity(input)
        await self._give_up(write, None)
        if write.holds_activity:
            await _unless_closed(self.next.report_cancellation_async_activity(input))

    async def heartbeat_async_activity(self, input: HeartbeatAsyncActivityInput) -> None:
        handle = input.id_or_token
        try:
            await self.next.heartbeat_async_activity(input)
        except RPCError as error:
            # The activity of `execute` has ended, while its write is still wanted.
            write = error.status == RPCStatusCode.NOT_FOUND and await self._write_of(input)
            if not write or (write.holds_activity and isinstance(handle, bytes)):
                raise

    def _control(self) -> Control:
        return Control(sdk_internals.client_behind(self))

    def _is_final(self, write: WriteName, error: Exception) -> bool:
        if fn := self._installation.commands.get(write.id.partition(":")[0]):
            return classify(error, definition_of(fn)).state is State.DLQ
        refused = isinstance(error, ApplicationError) and error.non_retryable
        return refused or isinstance(error, TerminalFailure)

    async def _give_up(self, write: WriteName, error: Exception | None) -> None:
        """An error that proves nothing leaves the outcome unknown."""
        engine = self._installation.engine(sdk_internals.client_behind(self))
        stored = await encode_error(engine.codec, error, ("", None)) if error else None
        async with self._control():
            rule = partial(accepted.given_up, write.reference, stored)
            applied = await engine.update(write.id, rule, wake=False)
            await engine.deliver([applied.record] if applied.record else [])

    async def _write_of(self, input: Any) -> WriteName | None:
        """The write that the handle of `input` stands for, or None for any other activity."""
        handle: AsyncActivityIDReference | bytes = input.id_or_token
        if isinstance(handle, bytes):
            input.id_or_token, write = split(handle)
            return write
        if not handle.workflow_id:
            return None
        search = asyncio.create_task(self._search(handle))
        # The search is left to end by itself, since closing a store that hangs would hang too.
        search.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            patience = _SHADOW_WAIT if self._installation.shadow else None
            return await asyncio.wait_for(asyncio.shield(search), patience)
        except (StoreError, TimeoutError) as error:
            # An activity that is no command must not depend on the store.
            log.warning("An activity was completed without asking the store: %s", describe(error))
            return None

    async def _search(self, handle: AsyncActivityIDReference) -> WriteName | None:
        states = (State.DISPATCHING, State.ACCEPTED, State.AMBIGUOUS)
        where, after = Filter(states, workflow_id=handle.workflow_id), None
        found: list[WriteName] = []
        async with self._control():
            while page := await self._installation.store.find(where, after, _PAGE):
                after = page[-1].id
                found += filter(None, (_claimed_by(handle, record) for record in page))
        if len(found) > 1:
            raise Refused(
                "That activity made several writes, so nothing was changed. Complete each by the "
                "task token that its command got.",
                code=RefusalCode.BAD_REQUEST,
            )
        return found[0] if found else None


def _claimed_by(handle: AsyncActivityIDReference, record: Record) -> WriteName | None:
    # A shadow worker leaves its activities to Temporal.
    if record.claim is None or record.claim.in_shadow:
        return None
    run, _, activity = record.claim.activity.partition("/")
    if activity != handle.activity_id or handle.run_id not in (None, "", run):
        return None
    # With no waiter it may be a plain activity, and telling one that has ended does no harm.
    return WriteName.of(record, holds_activity=not record.waiters)


def _names(write: WriteName) -> dict[str, Any]:
    names = {"id": write.id, "provider_key": write.provider_key, "reference": write.reference}
    return names | {"source": _SOURCE}


async def _unless_closed(telling: Awaitable[None]) -> None:
    """If the activity has timed out, its next try gets the outcome from the record."""
    try:
        await telling
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
