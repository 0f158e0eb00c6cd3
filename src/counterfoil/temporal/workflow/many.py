"""`execute_many`: many inputs of one command, in few activities."""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal, TypeVar, Unpack, overload

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import FailureError
from temporalio.workflow import ActivityConfig

from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import CommandFailed, InvalidCommand, rebuild
from counterfoil.temporal import wire
from counterfoil.temporal.workflow import parking
from counterfoil.temporal.workflow.details import summary
from counterfoil.temporal.workflow.execute import Execution, limits, step_header, worker_was_lost
from counterfoil.temporal.workflow.parking import Again, Parking
from counterfoil.temporal.workflow.steps import OpenSteps

R = TypeVar("R")

DEFAULT_CONCURRENCY = 16
# Temporal refuses a payload over 2 MB, and ends a history at 50 MB or 51,200 events.
CHUNK_ITEMS = 1000
CHUNK_BYTES = 400_000
MAX_ITEM_BYTES = 1_500_000
MAX_HISTORY_BYTES = 40 * 1024 * 1024
MAX_HISTORY_EVENTS = 45_000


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
        concurrency: The most calls in flight at once.
        timeout: The limit on each call.
        return_exceptions: Return each error in its item's place.
    """
    answers = await run_many(definition_of(cmd), items, **options)
    if not return_exceptions:
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
    return [answer if isinstance(answer, Exception) else answer.output for answer in answers]


async def run_many(
    definition: Definition,
    items: Iterable[Any],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: timedelta | None = None,
    park_for: timedelta | None = None,
    **options: Any,
) -> list[Execution[Any] | Exception]:
    if type(concurrency) is not int or concurrency < 1:
        raise ValueError("concurrency must be a whole number, 1 or more")
    steps, items = OpenSteps.current(), list(items)
    limit, patience = limits(timeout, park_for)
    # With two chunks under way, calls go on while Temporal turns one round or an item is slow.
    lanes = 2 if concurrency > 1 and len(items) > CHUNK_ITEMS else 1
    header = step_header(steps, f"{definition.name} *", limit, patience)
    runner = _Chunks(steps, definition, items, concurrency // lanes, header, options)
    return await Parking(steps, runner, len(items), patience).finish(lanes)


class _Chunks:
    label: str | None = None

    def __init__(
        self,
        steps: OpenSteps,
        definition: Definition,
        items: list[Any],
        concurrency: int,
        header: dict[str, Any],
        options: dict[str, Any],
    ) -> None:
        self.name = definition.name
        self._steps = steps
        self._definition = definition
        self._items = items
        self._concurrency = concurrency
        self._header = header
        self._options = options
        self._size = CHUNK_ITEMS
        self._sent: set[int] = set()  # their outputs did not fit in the reply

    async def run(self, ready: deque[int]) -> Sequence[tuple[int, Any]]:
        info = workflow.info()
        if (
            info.get_current_history_size() > MAX_HISTORY_BYTES
            or info.get_current_history_length() > MAX_HISTORY_EVENTS
        ):
            full = InvalidCommand(
                f"{self.name} stopped, since this workflow's history is near Temporal's limit. Run "
                "the items again in smaller groups, each in its own workflow or after "
                "continue-as-new: those that were sent are answered from the store."
            )
            return [(ready.popleft(), full) for _ in range(len(ready))]
        chunk, payloads, refused = self._take(ready)
        if not chunk:
            return refused
        try:
            reply = await self._start(chunk, payloads)
        except FailureError as error:
            if not worker_was_lost(error):
                raise
            return [*refused, *((index, Again()) for index, _ in chunk)]
        return [*refused, *self._read([index for index, _ in chunk], reply)]

    def _take(
        self, ready: deque[int]
    ) -> tuple[list[tuple[int, int]], list[Payload], list[tuple[int, Any]]]:
        converter, several = workflow.payload_converter(), len(self._definition.parameters) != 1
        chunk: list[tuple[int, int]] = []
        payloads: list[Payload] = []
        refused: list[tuple[int, Any]] = []
        total = 0
        while ready and len(chunk) < self._size and total < CHUNK_BYTES:
            index = ready.popleft()
            item = self._items[index]
            problem = f"is over {MAX_ITEM_BYTES:,} bytes"
            try:
                args = item if several and isinstance(item, tuple | list) else [item]
                converted = converter.to_payloads(args)
                size = sum([payload.ByteSize() for payload in converted])
            except Exception as error:
                size, problem = -1, f"cannot be serialised ({type(error).__name__})"
            if not 0 <= size <= MAX_ITEM_BYTES:
                message = f"{self.name} was not run for item {index}, which {problem}."
                refused.append((index, InvalidCommand(message)))
                continue
            if chunk and total + size > MAX_ITEM_BYTES:
                ready.appendleft(index)  # a codec needs the room that is left
                break
            total += size
            chunk.append((index, len(converted)))
            payloads += converted
        return chunk, payloads, refused

    def _start(self, chunk: list[tuple[int, int]], payloads: list[Payload]) -> Awaitable[RawValue]:
        limit = self._header["timeout"]
        rounds = math.ceil(len(chunk) / self._concurrency)
        options: dict[str, Any] = {
            "start_to_close_timeout": timedelta(seconds=(limit + 10) * rounds + 10),
            "heartbeat_timeout": timedelta(seconds=min(max(limit, 5), 20)),
        } | self._options
        options["summary"] = summary(f"{self.name}: {len(chunk)} items", options.get("summary"))
        head = {"command": self.name, "concurrency": self._concurrency, "items": chunk}
        self._steps.header = self._header
        try:
            return workflow.start_activity(
                wire.BATCH_ACTIVITY, wire.pack(head, payloads), result_type=RawValue, **options
            )
        finally:
            self._steps.header = None

    def _read(self, indexes: list[int], reply: RawValue) -> list[tuple[int, Any]]:
        entries, payloads = wire.unpack(reply)
        outputs = iter(payloads)
        answers: list[tuple[int, Any]] = []
        for index, entry in zip(indexes, entries, strict=True):
            answer: Any
            if isinstance(entry, list):
                answer = self._execution(index, next(outputs), *entry)
            elif isinstance(entry, dict):
                answer = rebuild(entry["type"], entry["message"], entry["facts"])
            else:
                answer = Again()
                self._sent.update([index] if entry else [])
            answers.append((index, answer))
        if unanswered := sum(isinstance(entry, bool) for entry in entries):
            self._size = len(entries) - unanswered
        else:
            self._size = min(self._size * 2, CHUNK_ITEMS)
        return answers

    def _execution(
        self, index: int, payload: Payload, command_id: str, attempt: int, recorded: bool
    ) -> Execution[Any] | CommandFailed:
        try:
            kinds = [self._definition.output_type]
            [output] = decode(workflow.payload_converter(), [payload], kinds)
        except DecodeError as misfit:
            reason = f"its output cannot be read, since {misfit}"
            facts = {"command_id": command_id, "state": "SUCCEEDED", "attempt": attempt}
            return CommandFailed(
                f"{command_id} succeeded, but {reason}.", facts | {"reason": reason}
            )
        return Execution(output, command_id, attempt, recorded and index not in self._sent)

    async def decide(self, orders: list[dict[str, Any]]) -> Any:
        return await parking.decide(orders, self._options.get("task_queue"), False)
