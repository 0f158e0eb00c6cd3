"""Runs a command in shadow mode: as the plain activity that it was, with a record on the side."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput

from counterfoil.common.logs import log
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.reports import CallFailure, CallSuccess
from counterfoil.core.shadow import LEFT_OPEN
from counterfoil.core.values import State
from counterfoil.engine import unclaimed
from counterfoil.engine.job import Job
from counterfoil.engine.shadow import Ending, ShadowRecorder
from counterfoil.temporal import sdk_internals
from counterfoil.temporal.worker.payloads import as_result
from counterfoil.temporal.worker.runtime import WorkerRuntime

# A try waits for the store for this many seconds, or for this share of its timeouts if less.
_PATIENCE, _SHARE = 2.0, 0.1

OBEY = object()


def can_shadow(definition: Definition) -> bool:
    """Whether the command can run as a plain activity. These options need an enforced record."""
    return not definition.transactional and definition.completes_within is None


def say_what_is_enforced(runtime: WorkerRuntime) -> None:
    log.warning("Shadow mode is on: repeats under execute_activity are recorded, and not stopped.")
    for name, fn in runtime.commands.items():
        if not can_shadow(definition_of(fn)):
            log.warning("%s is enforced: it has transactional= or completes_within=.", name)


def allow_direct_calls(shadow: ShadowRecorder) -> None:
    """Let the current activity call a command as a function, as it could before the decorator."""
    loop, caller = asyncio.get_running_loop(), activity.info().activity_type

    def count(name: str) -> None:
        why = f"the activity {caller} calls {name} directly. Run each from the workflow."
        loop.call_soon_threadsafe(shadow.refused, name, why)

    unclaimed.ON_DIRECT_CALL.set(count)


async def run_in_shadow(
    runtime: WorkerRuntime,
    make_job: Callable[[], Job],
    next: ActivityInboundInterceptor,
    input: ExecuteActivityInput,
) -> Any:
    """What the activity returns or raises, or `OBEY` if shadow mode may not ignore its record."""
    definition, recorder = definition_of(input.fn), runtime.shadow
    assert recorder is not None

    async def call(attempt: unclaimed.UnclaimedCall) -> Any:
        allow_direct_calls(recorder)
        if not (definition.is_async or definition.no_thread_cancel_exception):
            sdk_internals.interrupt_thread_on_cancel(next)
        with unclaimed.calling(attempt):
            return await next.execute_activity(input)

    try:
        job = make_job()
    except Exception as error:
        # An interceptor may have added an argument, such as a connection, that has no payload.
        why = f"an argument of {definition.name} cannot be serialised ({type(error).__name__})."
        recorder.refused(definition.name, why)
        return await call(unclaimed.UnclaimedCall.direct(definition, input.args))
    heartbeat = activity.info().heartbeat_timeout
    limit = min(job.timeout, heartbeat.total_seconds()) if heartbeat else job.timeout
    command_id = own_key = None
    # The recorder meets the same error, and reports it.
    with suppress(Exception):
        command_id, _, own_key = job.input.identify()
    attempt = unclaimed.UnclaimedCall(definition.name, command_id, own_key, job.timeout)
    one = await recorder.begin(job, min(_PATIENCE, limit * _SHARE))
    if one is None:
        return OBEY
    try:
        output = await call(attempt)
    except BaseException as error:
        one.ended.set_result(_ending(error, attempt.entered))
        raise
    try:
        # It is converted once, here, since a second conversion could give another result.
        [payload] = job.input.converter.to_payloads([output])
    except Exception as error:
        why = f"its output was not kept (it cannot be serialised: {type(error).__name__})"
        one.ended.set_result(CallSuccess(None, why))
        return output
    one.ended.set_result(payload)
    return as_result(output, payload) if runtime.engine.codec.is_portable else output


def _ending(error: BaseException, entered: bool) -> Ending:
    if isinstance(error, sdk_internals.CompleteAsync):
        return CallFailure(State.ACCEPTED, reason=LEFT_OPEN)
    return error if entered else CallFailure(State.FAILED_RETRYABLE)
