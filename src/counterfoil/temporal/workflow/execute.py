"""`execute` and `execute_detailed`: one command, as its own activity."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar, TypeVarTuple, Unpack, overload

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    FailureError,
    RetryState,
    TimeoutError,
    TimeoutType,
)
from temporalio.workflow import ActivityConfig

from counterfoil.core.definition import definition_of
from counterfoil.core.errors import rebuild
from counterfoil.core.values import seconds
from counterfoil.temporal import wire
from counterfoil.temporal.workflow import parking
from counterfoil.temporal.workflow.details import summary
from counterfoil.temporal.workflow.interceptor import likely_id
from counterfoil.temporal.workflow.parking import Again, Parking
from counterfoil.temporal.workflow.steps import OpenSteps

R = TypeVar("R")
Args = TypeVarTuple("Args")


@dataclass(frozen=True)
class Execution(Generic[R]):
    """What `execute_detailed` returns."""

    output: R
    command_id: str
    attempt: int
    recorded: bool  # the output came from the store, and no call was made for it just now


@overload
async def execute(
    cmd: Callable[[*Args], Awaitable[R]] | Callable[[Any, *Args], Awaitable[R]],
    *args: *Args,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    local: bool = False,
    **options: Unpack[ActivityConfig],
) -> R: ...


@overload
async def execute(
    cmd: Callable[[*Args], R] | Callable[[Any, *Args], R],
    *args: *Args,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    local: bool = False,
    **options: Unpack[ActivityConfig],
) -> R: ...


async def execute(cmd: Any, *args: Any, **options: Any) -> Any:  # type: ignore[misc]
    """Run a command from a workflow, and park while it needs a person.

    Args:
        timeout: The limit on one call. It defaults to `start_to_close_timeout`, or else 60 s.
        park_for: How long to wait for a person before raising `CommandFailed`. It defaults to
            for ever. Time that a `Backoff`, a resend or a lookup takes does not count.
        local: Run it as a local activity.
        options: As for `workflow.execute_activity`.
    """
    return await _command(cmd, args, False, options)


@overload
async def execute_detailed(
    cmd: Callable[[*Args], Awaitable[R]] | Callable[[Any, *Args], Awaitable[R]],
    *args: *Args,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    local: bool = False,
    **options: Unpack[ActivityConfig],
) -> Execution[R]: ...


@overload
async def execute_detailed(
    cmd: Callable[[*Args], R] | Callable[[Any, *Args], R],
    *args: *Args,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    local: bool = False,
    **options: Unpack[ActivityConfig],
) -> Execution[R]: ...


async def execute_detailed(cmd: Any, *args: Any, **options: Any) -> Any:  # type: ignore[misc]
    """As `execute`, and also tell the id, the attempt and whether the output was recorded."""
    return await _command(cmd, args, True, options)


def _command(
    cmd: Callable[..., Any], args: Sequence[Any], detailed: bool, options: dict[str, Any]
) -> Awaitable[Any]:
    definition = definition_of(cmd)
    return run_step(
        definition.activity_name,
        args,
        name=definition.name,
        label=likely_id(definition, args),
        result_type=definition.output_type,
        detailed=detailed,
        **options,
    )


async def run_step(
    activity: str,
    args: Sequence[Any],
    *,
    name: str,
    label: str | None = None,
    result_type: Any = None,
    detailed: bool = False,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    local: bool = False,
    **options: Any,
) -> Any:
    """Run the activity of the command `name`, whose id is `label` if that is known, and park."""
    steps = OpenSteps.current()
    limit, patience = limits(timeout or options.get("start_to_close_timeout"), park_for)
    # The activity outlives the call, so that it can report an overrun itself.
    outer = timedelta(seconds=limit + min(max(limit / 4, 1.0), 10.0))
    options["start_to_close_timeout"] = options.get("start_to_close_timeout") or outer
    options["summary"] = summary(label or name, options.get("summary"))
    header = step_header(steps, label or name, limit, patience)
    if detailed:
        header["detailed"] = True
    runner = _Single(steps, activity, args, name, label, result_type, header, local, options)
    [answer] = await Parking(steps, runner, 1, patience).finish()
    if isinstance(answer, FailureError):
        raise answer
    return answer


def limits(timeout: timedelta | None, park_for: timedelta | None) -> tuple[float, float | None]:
    return (
        wire.DEFAULT_TIMEOUT if timeout is None else seconds("timeout", timeout),
        None if park_for is None else seconds("park_for", park_for, zero=True),
    )


def step_header(
    steps: OpenSteps, subject: str, limit: float, patience: float | None
) -> dict[str, Any]:
    step = steps.name_step(subject)
    return {"step": step, "timeout": limit, "parks": True, "waits": patience != 0}


def worker_was_lost(error: FailureError) -> bool:
    """The retry policy gave up on a try that timed out. Only the record knows what it did."""
    cause = error.cause if isinstance(error, ActivityError) else error
    return (
        isinstance(cause, TimeoutError)
        and cause.type in (TimeoutType.START_TO_CLOSE, TimeoutType.HEARTBEAT)
        and getattr(error, "retry_state", None) is not RetryState.TIMEOUT
    )


@dataclass
class _Single:
    steps: OpenSteps
    activity: str
    args: Sequence[Any]
    name: str
    label: str | None
    result_type: Any
    header: dict[str, Any]
    local: bool
    options: dict[str, Any]

    async def run(self, ready: deque[int]) -> Sequence[tuple[int, Any]]:
        index = ready.popleft()
        detailed = "detailed" in self.header
        start: Any = workflow.start_local_activity if self.local else workflow.start_activity
        kind = RawValue if detailed else self.result_type
        self.steps.header = self.header
        try:
            handle = start(self.activity, args=self.args, result_type=kind, **self.options)
        finally:
            self.steps.header = None
        try:
            result = await handle
        except FailureError as error:
            return [(index, _answer(error))]
        return [(index, self._execution(result) if detailed else result)]

    def _execution(self, result: RawValue) -> Execution[Any]:
        converter = workflow.payload_converter()
        if wire.is_packed(result):
            head, [payload] = wire.unpack(result)
        else:  # a history from when this step was a plain activity, or `execute`
            head, payload = [self.label or self.name, 1, False], result.payload
        return Execution(converter.from_payload(payload, self.result_type), *head)

    async def decide(self, orders: list[dict[str, Any]]) -> Any:
        return await parking.decide(orders, self.options.get("task_queue"), self.local)


def _answer(error: FailureError) -> FailureError | Again:
    cause = error.cause if isinstance(error, ActivityError) else error
    if isinstance(cause, ApplicationError):
        ours = rebuild(cause.type, cause.message, cause.details[0] if cause.details else None)
        if ours is not None:
            ours.__cause__ = cause.__cause__
            return ours
    if worker_was_lost(error):
        return Again()
    raise error
