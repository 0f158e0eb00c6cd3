"""`execute_many`: many inputs of one command, in few activities."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta
from typing import Any, Literal, TypeVar, Unpack, overload

from temporalio import workflow
from temporalio.exceptions import ActivityError
from temporalio.workflow import ActivityConfig

from counterfoil.core.definition import Definition, definition_of
from counterfoil.temporal import wire
from counterfoil.temporal.workflow import chunks
from counterfoil.temporal.workflow.execute import Execution, limits, step_header
from counterfoil.temporal.workflow.parking import Parking
from counterfoil.temporal.workflow.scope import join
from counterfoil.temporal.workflow.steps import OpenSteps

R = TypeVar("R")

DEFAULT_CONCURRENCY = 16
_TIME_TO_STOP = 3 * wire.CANCEL_CHECK_SECONDS


@overload
async def execute_many(
    cmd: Callable[..., Awaitable[R]],
    items: Iterable[Any],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    return_exceptions: Literal[False] = False,
    **options: Unpack[ActivityConfig],
) -> list[R]: ...


@overload
async def execute_many(
    cmd: Callable[..., Awaitable[R]],
    items: Iterable[Any],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    return_exceptions: bool,
    **options: Unpack[ActivityConfig],
) -> list[R | Exception]: ...


@overload
async def execute_many(
    cmd: Callable[..., R],
    items: Iterable[Any],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    return_exceptions: Literal[False] = False,
    **options: Unpack[ActivityConfig],
) -> list[R]: ...


@overload
async def execute_many(
    cmd: Callable[..., R],
    items: Iterable[Any],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    return_exceptions: bool,
    **options: Unpack[ActivityConfig],
) -> list[R | Exception]: ...


async def execute_many(
    cmd: Callable[..., Any],
    items: Iterable[Any],
    *,
    return_exceptions: bool = False,
    **options: Any,
) -> Any:
    """Run a command once for each item, and return the outputs in the same order.

    An item is the command's argument, or a tuple of them if it has several. Items park as in
    `execute`. The first error is raised only once every other item has ended.

    Args:
        cmd: A function that `@command` has declared.
        items: The inputs.
        concurrency: The most calls in flight at once.
        timeout: The limit on each call. It defaults to 60 s.
        park_for: As for `execute`.
        return_exceptions: Return each error in its item's place, and raise none.
        options: As for `workflow.execute_activity`. They apply to each chunk of items. A chunk of
            over 1,000 gets proportionally longer timeouts.

    Raises:
        CommandFailed: An item has no output. Its `state` says what is known of its write.
        CommandUndone: An item's write, or an earlier one of its saga, has been undone.
        CommandConflict: An item's id is on record with another input. That item was not sent.
        DuplicateCommand: Another step made an item's write, under `OnDuplicate.FAIL`.
        InvalidCommand: An item is wrong or too large, and was not sent.
        ValueError: `concurrency`, `timeout` or `park_for` is out of range.
    """
    # Without the plugin nothing is a command, so that must be reported first.
    OpenSteps.current()
    answers = await run_many(definition_of(cmd), items, **options)
    for answer in () if return_exceptions else answers:
        if type(answer) is not Execution and isinstance(answer, Exception):
            raise answer
    return [answer.output if type(answer) is Execution else answer for answer in answers]


async def run_many(
    definition: Definition,
    items: Iterable[Any],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    **options: Any,
) -> list[Execution[Any] | Exception]:
    """As `execute_many`, but it returns an `Execution` or an error for each item."""
    if type(concurrency) is not int or concurrency < 1:
        raise ValueError("concurrency must be a whole number, 1 or more")
    steps, items = OpenSteps.current(), list(items)
    limit, park_seconds = limits(timeout, park_for)
    # With two chunks under way, calls go on while Temporal turns one round or an item is slow.
    at_once = 2 if concurrency > 1 and len(items) > chunks.CHUNK_ITEMS else 1
    header = step_header(steps, f"{definition.name} *", limit, park_seconds)
    definition.require_not_an_undo()
    header = header._replace(activity=definition.activity_name)
    runner = chunks.ChunkRunner(steps, definition, items, concurrency // at_once, header, options)
    undo = definition.undo and definition.undo.name
    try:
        with join(definition.name, undo, header, False, runner.task_queue, many=True) as member:
            runner.member = member
            if member is not None and items:
                await member.check_earlier()
            return await Parking(steps, runner, len(items), park_seconds).finish(at_once)
    except (asyncio.CancelledError, ActivityError):
        # The workflow must not close while a chunk that it has cancelled may still claim items.
        if runner.under_way and workflow.patched("counterfoil-chunks-stop"):
            await workflow.sleep(_TIME_TO_STOP, summary=f"Stopping {definition.name}")
        raise
