"""Sends every activity that is a command through dispatch."""

import asyncio
import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any

from temporalio import activity
from temporalio.worker import (
    ActivityInboundInterceptor,
    ActivityOutboundInterceptor,
    ExecuteActivityInput,
)

from counterfoil.core.definition import Definition, find_definition
from counterfoil.core.errors import CommandFailed
from counterfoil.engine.job import Invoke, typed
from counterfoil.temporal import wire
from counterfoil.temporal.worker.runtime import HEADER, WorkerRuntime, raise_if_cancelled


class CommandInterceptor(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, runtime: WorkerRuntime) -> None:
        super().__init__(next)
        self._runtime = runtime

    def init(self, outbound: ActivityOutboundInterceptor) -> None:
        self._heartbeats = _Heartbeats(outbound)
        super().init(self._heartbeats)

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        HEADER.set(wire.read_header(input.headers))
        definition = find_definition(input.fn)
        if definition is None:
            return await self.next.execute_activity(input)

        def invoke(args: Sequence[Any]) -> Any:
            given = input if args is input.args else dataclasses.replace(input, args=args)
            return self.next.execute_activity(given)

        return await run_as_activity(
            self._runtime, input.fn, definition, input.args, invoke, self._heartbeats.pulse
        )


async def run_as_activity(
    runtime: WorkerRuntime,
    fn: Callable[..., Any],
    definition: Definition,
    args: Sequence[Any],
    invoke: Invoke | None = None,
    pulse: Callable[[], None] | None = None,
) -> Any:
    """Run a command as the whole of the current activity, and return the activity's result."""
    info, header = activity.info(), HEADER.get()
    caller = runtime.caller(info, header)
    converter = runtime.services.codec.converter((caller.namespace, caller.workflow_id))
    if len(args) < len(definition.parameters):
        args = typed(definition, args, converter)
    try:
        result = await runtime.dispatcher.run(
            fn,
            args,
            caller,
            timeout=header.get("timeout") or _timeout(info),
            definition=definition,
            invoke=invoke,
            pulse=pulse,
            outlast_cancel=True,
        )
    except CommandFailed as error:
        if not header.get("parks"):
            raise
        # `execute` keeps the time itself, so that a signal can cut the wait short.
        final = CommandFailed(error.message, error.facts | {"indexed": runtime.indexed})
        raise final from error.__cause__
    if not header.get("detailed"):
        return result.output
    head = [result.command_id, result.attempt, result.recorded]
    return wire.pack(head, converter.to_payloads([result.output]))


def _timeout(info: activity.Info) -> float:
    limit = info.start_to_close_timeout or info.schedule_to_close_timeout
    return limit.total_seconds() if limit else wire.DEFAULT_TIMEOUT


class _Heartbeats(ActivityOutboundInterceptor):
    """Keeps the user's latest details, and takes heartbeats from the threads of a batch."""

    def __init__(self, next: ActivityOutboundInterceptor) -> None:
        super().__init__(next)
        self._details: Sequence[Any] | None = None
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()

    def heartbeat(self, *details: Any) -> None:
        self._details = details
        if threading.get_ident() == self._thread:
            self.next.heartbeat(*details)
        else:
            self._loop.call_soon_threadsafe(self.next.heartbeat, *details)

    def pulse(self) -> None:
        raise_if_cancelled()
        info = activity.info()
        if info.heartbeat_timeout:
            self.heartbeat(*(info.heartbeat_details if self._details is None else self._details))
