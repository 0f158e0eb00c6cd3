"""One run of a command, as a caller asks for it, and the result that the caller gets."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload

from counterfoil.core.admission import Caller, ClaimRequest
from counterfoil.core.reports import CallSuccess
from counterfoil.engine.attempt import ActiveCall
from counterfoil.engine.codec import Context
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.recorder import ClaimTransaction

Invoke = Callable[[Sequence[Any]], Awaitable[Any]]


class Begun(NamedTuple):
    """A call that `run_many` has begun. `encoded` gives its output, once it has one."""

    active: ActiveCall
    attempting: AbstractContextManager[str | None]
    encoded: Callable[[], tuple[CallSuccess, Payload | None] | None]


@dataclass(slots=True)
class Job:
    """What `Engine.run` is asked to do.

    Attributes:
        fn: The command's function.
        input: What was sent to it, with the definition that applies to this run.
        timeout: The seconds that one call may take.
        command_id: The record's id, if it is not to be made from the input's key.
        context: What the input's payloads were converted for, if not for the caller's workflow.
        invoke: Calls `fn` with the arguments that it is given, as through Temporal's interceptors.
        executor: Where a sync `fn` runs, if there is no `invoke`.
        transaction: Applies each rule that may claim the record.
        heartbeat: Is called now and then while the job waits for another caller's outcome.
        may_wait: Is asked whether to go on waiting for that outcome, with the seconds so far. If
            it says no, the job fails with a time at which to ask again.
        outlast_cancel: A cancellation in mid-call always waits for the outcome. With this, the
            outcome is then returned or raised in place of the cancellation.
        cancel_ends_call: Whether a cancellation stops an async call before its deadline.
        only_paused: Is asked whether a cancellation is only a pause, which stops no call.
        check_output: Whether a recorded output must fit the command's return annotation.
        max_output_bytes: The largest output that can reach the caller.
        returns_within: The seconds within which the caller can come back after a failure.
        in_list: Whether it is an item of a list, which waits longer for a limit, and after others.
        was_held: Whether it was held back before, and so is sent after the rest of its list.
        patience: The seconds that it waits for a limit, if not those usual for its kind.
        still_wanted: Is asked after a wait for a limit. After a no, nothing is claimed.
        shared_call: One dict for the jobs of one batch call, through which they share a permit.
        prepared: What `Engine.request_for` gave, if `run_many` has asked it already.
        begun: The call, if `run_many` has made it. `invoke` then only waits for its end.
    """

    fn: Callable[..., Any]
    input: CommandInput
    caller: Caller
    timeout: float
    command_id: str | None = None
    context: Context | None = None
    invoke: Invoke | None = None
    executor: Executor | None = None
    transaction: ClaimTransaction | None = None
    heartbeat: Callable[[], None] | None = None
    may_wait: Callable[[float], bool] | None = None
    outlast_cancel: bool = False
    cancel_ends_call: bool = True
    only_paused: Callable[[], bool] | None = None
    check_output: bool = True
    max_output_bytes: int | None = None
    returns_within: float = float("inf")
    in_list: bool = False
    was_held: bool = False
    patience: float | None = None
    still_wanted: Callable[[], Awaitable[bool]] | None = None
    shared_call: dict[object, list[asyncio.Future[object]]] | None = None
    prepared: tuple[ClaimRequest, bool] | None = None
    begun: Begun | None = None

    @property
    def caller_context(self) -> Context:
        return self.caller.namespace, self.caller.workflow_id

    def copy(self) -> "Job":
        return Job(*_values_of(self))

    def call(self, args: Sequence[Any]) -> Awaitable[Any]:
        if self.invoke is not None:
            return self.invoke(args)
        if self.input.definition.is_async:
            result: Awaitable[Any] = self.fn(*args)
            return result
        return in_thread(self.fn, args, self.executor)


_values_of = attrgetter(*(field.name for field in fields(Job)))


class CommandResult(NamedTuple):
    """A command's output, as the payload that it was first converted to.

    `output` is the object that the function returned, or the recorded one as it was decoded to be
    checked. Pass `payload` on to other callers, since converting `output` again may change it.
    `recorded` is true if the output came from the store, and this run made no call.
    """

    payload: Payload
    output: Any
    command_id: str
    attempt: int
    recorded: bool


def in_thread(
    fn: Callable[..., Any], args: Sequence[Any], executor: Executor | None = None
) -> Awaitable[Any]:
    """Run `fn` in `executor`, or else in a thread of its own.

    The event loop's default pool is never used. A provider that hangs would fill it, and hold up
    the store and DNS.
    """
    pool = executor or ThreadPoolExecutor(1, thread_name_prefix="counterfoil-call")
    run = contextvars.copy_context().run
    try:
        return asyncio.get_running_loop().run_in_executor(pool, run, fn, *args)
    finally:
        if executor is None:
            pool.shutdown(wait=False)
