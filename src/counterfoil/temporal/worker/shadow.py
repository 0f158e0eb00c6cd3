"""Runs a command in shadow mode: as the plain activity that it was, with a record on the side."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from temporalio import activity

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
    runtime: WorkerRuntime, job: Job, call: Callable[[], Awaitable[Any]]
) -> Any:
    """What `call` returns or raises, or `OBEY` if the record is not shadow mode's to ignore."""
    assert runtime.shadow is not None
    heartbeat = activity.info().heartbeat_timeout
    limit = min(job.timeout, heartbeat.total_seconds()) if heartbeat else job.timeout
    command_id = own_key = None
    # The recorder meets the same error, and reports it.
    with suppress(Exception):
        command_id, _, own_key = job.input.identify()
    attempt = unclaimed.UnclaimedCall(job.input.definition.name, command_id, own_key, job.timeout)
    one = await runtime.shadow.begin(job, min(_PATIENCE, limit * _SHARE))
    if one is None:
        return OBEY
    allow_direct_calls(runtime.shadow)
    try:
        with unclaimed.calling(attempt):
            output = await call()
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
