"""Runs every activity that is a command through the engine."""

import dataclasses
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from temporalio import activity
from temporalio.worker import (
    ActivityInboundInterceptor,
    ActivityOutboundInterceptor,
    ExecuteActivityInput,
    Interceptor,
)

from counterfoil.core.definition import as_function, find_definition
from counterfoil.core.errors import CommandFailed
from counterfoil.core.values import FINAL
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import CommandResult, Invoke, Job
from counterfoil.temporal import wire
from counterfoil.temporal.messages import Receipt, StepHeader
from counterfoil.temporal.worker import shadow
from counterfoil.temporal.worker.heartbeats import Heartbeats
from counterfoil.temporal.worker.payloads import as_result, payloads_of
from counterfoil.temporal.worker.runtime import WorkerRuntime

# The header of the activity that is running, for the library's own activities to read.
HEADER: ContextVar[StepHeader] = ContextVar("counterfoil_header")


class CommandInterceptor(Interceptor):
    def __init__(self, runtime: WorkerRuntime) -> None:
        self._runtime = runtime

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self._runtime)


class _Inbound(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, runtime: WorkerRuntime) -> None:
        super().__init__(next)
        self._runtime = runtime

    def init(self, outbound: ActivityOutboundInterceptor) -> None:
        self._heartbeats = Heartbeats(outbound)
        super().init(self._heartbeats)

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        HEADER.set(header := StepHeader.read(input.headers))
        definition = find_definition(input.fn)
        if definition is None:
            if self._runtime.shadow:
                shadow.allow_direct_calls(self._runtime.shadow)
            return await self.next.execute_activity(input)

        def invoke(args: Sequence[Any]) -> Any:
            given = input if args is input.args else dataclasses.replace(input, args=args)
            return self.next.execute_activity(given)

        info, codec = activity.info(), self._runtime.engine.codec
        converter = codec.converter((info.namespace, info.workflow_id))
        # The SDK decodes without the types if the caller left out arguments that have defaults.
        complete = len(input.args) == len(definition.parameters) and not definition.is_variadic
        typed = input.args if complete else None

        def read() -> CommandInput:
            return CommandInput(definition, converter, payloads_of(input.args, converter), typed)

        if self._runtime.shadow and not header.parks and shadow.can_shadow(definition):
            caller = self._runtime.caller(header)
            output = await shadow.run_in_shadow(
                self._runtime,
                lambda: Job(input.fn, read(), caller, _timeout(info)),
                self.next,
                input,
            )
            if output is not shadow.OBEY:
                return output
        given = read()
        if header.progress:
            await self._heartbeats.resume(codec, header.progress)
        result = await run_as_activity(
            self._runtime, as_function(input.fn), given, invoke=invoke, heartbeats=self._heartbeats
        )
        if header.detailed:
            receipt = Receipt(result.command_id, result.attempt, result.recorded)
            return wire.pack(receipt, [result.payload])
        return as_result(result.output, result.payload) if codec.is_portable else result.output


async def run_as_activity(
    runtime: WorkerRuntime,
    fn: Callable[..., Any],
    given: CommandInput,
    *,
    command_id: str | None = None,
    invoke: Invoke | None = None,
    heartbeats: Heartbeats | None = None,
) -> CommandResult:
    """Run a command as the whole of the current activity. The options are those of `Job`."""
    info, header = activity.info(), HEADER.get()
    returns_within = float("inf") if header.parks else _time_for_retries(info)
    with runtime.limited_waiting() as may_wait:
        job = Job(
            fn,
            given,
            runtime.caller(header),
            header.timeout or _timeout(info),
            command_id=command_id,
            invoke=invoke,
            heartbeat=heartbeats.keep_alive if heartbeats else None,
            # A caller that cannot come back waits in its slot, as that is its only chance.
            may_wait=may_wait if returns_within > 0 else None,
            outlast_cancel=True,
            # The SDK lets the timer of an earlier try cancel a local activity's later one.
            cancel_ends_call=not info.is_local,
            only_paused=_only_paused,
            check_output=not header.untyped,
            max_output_bytes=runtime.max_output_bytes,
            returns_within=returns_within,
        )
        try:
            return await runtime.engine.run(job)
        except CommandFailed as error:
            if not header.parks:
                raise
            failure = error
    facts = failure.facts | {"indexed": runtime.indexed}
    if heartbeats and failure.state not in FINAL:
        codec, context = runtime.engine.codec, job.caller_context
        if progress := await heartbeats.progress(codec, context, failure.attempt):
            facts["progress"] = progress
    # The workflow times the next try itself, so that a signal can cut the wait short.
    final = CommandFailed(failure.message, facts)
    final.__cause__, final.__context__ = failure.__cause__, failure.__context__
    final.__suppress_context__ = failure.__cause__ is None or failure.__suppress_context__
    raise final


def _only_paused() -> bool:
    """A pause or a reset still wants the write, and cutting it off would leave it unknown."""
    details = activity.cancellation_details()
    return bool(details and (details.paused or details.reset) and not details.cancel_requested)


def _timeout(info: activity.Info) -> float:
    limit = info.start_to_close_timeout or info.schedule_to_close_timeout
    return limit.total_seconds() if limit else wire.DEFAULT_TIMEOUT


def _time_for_retries(info: activity.Info) -> float:
    """The seconds within which Temporal would run this activity again after a `CommandFailed`."""
    if (policy := info.retry_policy) and (
        0 < policy.maximum_attempts <= info.attempt
        or CommandFailed.__name__ in (policy.non_retryable_error_types or ())
    ):
        return 0.0
    if info.schedule_to_close_timeout is None:
        return float("inf")
    closes_at = info.scheduled_time + info.schedule_to_close_timeout
    return (closes_at - datetime.now(UTC)).total_seconds()
