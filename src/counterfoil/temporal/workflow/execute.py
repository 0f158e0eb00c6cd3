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
from counterfoil.core.errors import CommandFailed, rebuild
from counterfoil.core.values import seconds
from counterfoil.temporal import wire
from counterfoil.temporal.messages import Receipt, StepHeader
from counterfoil.temporal.workflow.details import summary
from counterfoil.temporal.workflow.interceptor import likely_id
from counterfoil.temporal.workflow.parking import Again, Parking
from counterfoil.temporal.workflow.scope import join
from counterfoil.temporal.workflow.steps import ActivityStart, OpenSteps

R = TypeVar("R")
Args = TypeVarTuple("Args")


@dataclass(frozen=True)
class Execution(Generic[R]):
    """What `execute_detailed` returns.

    Attributes:
        output: What the command returned.
        command_id: The write's id, `name:key`.
        attempt: The attempt that succeeded.
        recorded: Whether the output came from the store, with no call made for it just now.
    """

    output: R
    command_id: str
    attempt: int
    recorded: bool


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
        cmd: A function that `@command` has declared.
        args: Its arguments.
        timeout: The limit on one call. It defaults to `start_to_close_timeout`, or else 60 s.
        park_for: How long to wait for a person before raising `CommandFailed`. It defaults to
            for ever. Time that a `Backoff`, a resend or a lookup takes does not count.
        local: Run it as a local activity.
        options: As for `workflow.execute_activity`.

    Returns:
        The command's output. If the write was already made, it is the recorded output.

    Raises:
        CommandFailed: The write was refused for good, or `park_for` ran out. Its `state` says what
            is known of the write.
        CommandUndone: The write, or an earlier one of its saga, has been undone.
        CommandConflict: The command id is on record with another input. Nothing was sent.
        DuplicateCommand: Another step made the write, and the command has `OnDuplicate.FAIL`.
        InvalidCommand: The input or its key is wrong, or the plugin is missing. Nothing was sent.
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
    """Run a command as `execute` does, with the same arguments and errors.

    Returns:
        An `Execution`: the output, the command id, the attempt, and whether it was a repeat.
    """
    return await _command(cmd, args, True, options)


def _command(
    cmd: Callable[..., Any], args: Sequence[Any], detailed: bool, options: dict[str, Any]
) -> Awaitable[Any]:
    # This comes first, since without the plugin the sandbox has its own copy of the library, to
    # which nothing is a command.
    OpenSteps.current()
    definition = definition_of(cmd)
    definition.require_not_an_undo()
    return run_step(
        definition.activity_name,
        args,
        name=definition.name,
        label=likely_id(definition, args),
        result_type=definition.output_type,
        detailed=detailed,
        undo=definition.undo and definition.undo.name,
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
    undo: str | None = None,
    label_is_id: bool = False,
    **options: Any,
) -> Any:
    """Run the activity of the command `name`, whose id is `label` if that is known, and park.

    `undo` names the command's undo. With `label_is_id`, a worker has worked the label out.
    """
    steps = OpenSteps.current()
    limit, park_seconds = limits(timeout or options.get("start_to_close_timeout"), park_for)
    # The activity outlives the call, so that it can report an overrun itself.
    outer = timedelta(seconds=limit + min(max(limit / 4, 1.0), 10.0))
    options["start_to_close_timeout"] = options.get("start_to_close_timeout") or outer
    options["summary"] = summary(label or name, options.get("summary"))
    header = step_header(steps, label or name, limit, park_seconds)
    with join(name, undo, header, local, options.get("task_queue")) as member:
        # A saga needs the id that the worker made of the input.
        needs_id = member is not None and not label_is_id
        if member is not None:
            header = member.header
            await member.check_earlier()
            member.sending_one(args, label, label_is_id)
        start = ActivityStart(header._replace(detailed=detailed or needs_id or None))
        runner = _OneCommand(steps, activity, args, name, label, result_type, start, local, options)
        [answer] = await Parking(steps, runner, 1, park_seconds).finish()
        if member is not None:
            member.answered(None, answer)
    if isinstance(answer, FailureError):
        raise answer
    return answer.output if needs_id and not detailed else answer


def limits(timeout: timedelta | None, park_for: timedelta | None) -> tuple[float, float | None]:
    """The options `timeout` and `park_for`, in seconds."""
    return (
        wire.DEFAULT_TIMEOUT if timeout is None else seconds("timeout", timeout),
        None if park_for is None else seconds("park_for", park_for, zero=True),
    )


def step_header(steps: OpenSteps, subject: str, limit: float, park_for: float | None) -> StepHeader:
    return StepHeader(steps.name_step(subject), limit, parks=True, waits=park_for != 0)


def worker_was_lost(error: FailureError) -> bool:
    """Whether the retry policy gave up on a try that timed out. The record knows what it did."""
    cause = error.cause if isinstance(error, ActivityError) else error
    return (
        isinstance(cause, TimeoutError)
        and cause.type in (TimeoutType.START_TO_CLOSE, TimeoutType.HEARTBEAT)
        and getattr(error, "retry_state", None) is not RetryState.TIMEOUT
    )


@dataclass
class _OneCommand:
    """The `Runner` of a step that has one item."""

    steps: OpenSteps
    activity: str
    args: Sequence[Any]
    name: str
    label: str | None
    result_type: Any
    start: ActivityStart
    local: bool
    options: dict[str, Any]
    started: bool = False

    @property
    def task_queue(self) -> str | None:
        return self.options.get("task_queue")

    async def run(self, ready: deque[int]) -> Sequence[tuple[int, Any]]:
        index = ready.popleft()
        if not self.started:
            self.started = True
            return [(index, await self._run())]
        # Many steps may be woken at once, though the workflow started them one by one.
        async with self.steps.budget.own_activity():
            await self.steps.budget.reserve(
                sum(a.payload.ByteSize() for a in self.start.sent or ())
            )
            return [(index, await self._run())]

    async def _run(self) -> Any:
        detailed = self.start.header.detailed
        start: Any = workflow.start_local_activity if self.local else workflow.start_activity
        kind = RawValue if detailed else self.result_type
        with self.steps.start_with(self.start):
            handle = start(self.activity, args=self.args, result_type=kind, **self.options)
        try:
            result = await handle
        except FailureError as error:
            answer = _answer(error)
            if isinstance(answer, CommandFailed) and "progress" in answer.facts:
                self.start.header = self.start.header._replace(progress=answer.facts["progress"])
            return answer
        return self._execution(result) if detailed else result

    def _execution(self, result: RawValue) -> Execution[Any]:
        if wire.is_packed(result):
            receipt, [payload] = wire.unpack(result)
        else:
            # This history is from when the step was a plain activity, or `execute`.
            receipt, payload = Receipt(self.label or self.name, 1, False), result.payload
        output = workflow.payload_converter().from_payload(payload, self.result_type)
        return Execution(output, *receipt)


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
