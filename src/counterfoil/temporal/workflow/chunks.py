"""Sends the items of `execute_many` to the batch activity, a chunk at a time."""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from typing import Any, NamedTuple

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from counterfoil.core.decoding import DecodeError, decode, explain
from counterfoil.core.definition import Definition
from counterfoil.core.errors import CommandFailed, InvalidCommand, rebuild
from counterfoil.core.plain_json import Arguments, as_payloads, head_for, json_payload_of
from counterfoil.core.typed_converter import QuickConverter, quickened
from counterfoil.core.values import State
from counterfoil.temporal import wire
from counterfoil.temporal.messages import (
    Chunk,
    ItemError,
    ItemOutput,
    ItemReply,
    Receipt,
    StepHeader,
    Unanswered,
    Undelivered,
    unpack_replies,
)
from counterfoil.temporal.workflow.budget import history_is_full
from counterfoil.temporal.workflow.details import summary
from counterfoil.temporal.workflow.execute import Execution, worker_was_lost
from counterfoil.temporal.workflow.interceptor import likely_id
from counterfoil.temporal.workflow.parking import Again, GiveUp
from counterfoil.temporal.workflow.scope import Member
from counterfoil.temporal.workflow.steps import ActivityStart, OpenSteps

# Temporal refuses a payload over 2 MB, and a payload codec needs some of that room.
CHUNK_ITEMS = 1000
CHUNK_BYTES = 400_000
MAX_ITEM_BYTES = 1_500_000
_LONG_LIST = 4000
_WRITTEN_AHEAD = 64

Answers = list[tuple[int, Any]]


class Converted(NamedTuple):
    """An item that is sent as it is."""

    arguments: Arguments


class ChunkRunner:
    """The `Runner` of a step that has many items. `under_way` counts chunks with no reply yet."""

    label: str | None = None
    local = False
    member: Member | None = None

    def __init__(
        self,
        steps: OpenSteps,
        definition: Definition,
        items: list[Any],
        concurrency: int,
        header: StepHeader,
        options: dict[str, Any],
    ) -> None:
        self.name = definition.name
        self.task_queue: str | None = options.get("task_queue")
        self.under_way = 0
        self._steps = steps
        self._definition = definition
        self._items = items
        self._concurrency = concurrency
        self._header = header
        self._options = options
        self._size = self._largest = CHUNK_ITEMS
        # Each chunk costs Temporal as much as hundreds of items, so a long list has larger ones.
        self._is_long = len(items) > _LONG_LIST and workflow.patched("counterfoil-long-list")
        if self._is_long:
            self._largest = min(math.ceil(len(items) / 3), _LONG_LIST)
            # The first is half as large, so that the two chunks under way do not end together.
            self._size = math.ceil(self._largest / 2)
        self._is_first = True
        self._converter = quickened(workflow.payload_converter())
        self._write: Callable[[Any], bytes | None] | None = None
        self._read: Callable[[bytes], Any] | None = None
        if type(self._converter) is QuickConverter:
            self._write = None if definition.takes_several else self._converter.write
            with suppress(Exception):  # `_execution` then says that it cannot read the type.
                self._read = self._converter.reader(definition.output_type)
        # An item is converted once, so that each try sends the same bytes.
        self._payloads: dict[int, Arguments] = {}
        # For items that were sent and have not ended, the last reply, or None if it was lost.
        self._last_reply: dict[int, ItemReply | None] = {}
        self._written_here: set[int] = set()

    async def run(self, ready: deque[int]) -> Answers:
        if history_is_full():
            return [(index, GiveUp(self._out_of_room(index))) for index in _drained(ready)]
        indexes, size, refused = self._take(ready)
        if not indexes:
            return refused
        if self._is_first:
            self._is_first, self._size = False, self._largest
        await self._steps.budget.reserve(size)
        self.under_way += 1
        try:
            replies = unpack_replies(await self._send(indexes))
        except FailureError as error:
            if not worker_was_lost(error):
                raise
            self.under_way -= 1
            self._last_reply |= {index: self._last_reply.get(index) for index in indexes}
            return [*refused, *((index, Again()) for index in indexes)]
        self.under_way -= 1
        # A reply that had no room for every item shows how many the next chunk should have.
        left = sum([_did_not_fit(r) for r in replies if type(r) is not tuple])
        self._size = max(len(replies) - left, 1) if left else min(self._size * 2, self._largest)
        answers = [(i, self._answer(i, r)) for i, r in zip(indexes, replies, strict=True)]
        if self.member is not None:
            for index, answer in answers:
                self.member.answered(index, answer)
        return [*refused, *answers]

    def _take(self, ready: deque[int]) -> tuple[list[int], int, Answers]:
        """The items of the next chunk, their size in bytes, and the items that cannot be sent."""
        indexes: list[int] = []
        refused: Answers = []
        total = 0
        while ready and len(indexes) < self._size and total < CHUNK_BYTES:
            if (len(indexes) + len(refused)) % _WRITTEN_AHEAD == 0:
                self._write_ahead(ready)
            index = ready.popleft()
            problem = None
            try:
                if (sent := self._payloads.get(index)) is None:
                    sent = self._payloads[index] = self._convert(index)
                if type(sent) is bytes:
                    size = len(head_for(len(sent))) + len(sent)
                else:
                    size = sum([payload.ByteSize() for payload in as_payloads(sent)])
            except Exception as error:
                size, problem = -1, f"cannot be serialised ({type(error).__name__})"
            if not 0 <= size <= MAX_ITEM_BYTES:
                problem = problem or f"is over {MAX_ITEM_BYTES:,} bytes"
                message = f"{self.name} was not run for item {index}, which {problem}."
                refused.append((index, InvalidCommand(message)))
            elif indexes and total + size > MAX_ITEM_BYTES:
                ready.appendleft(index)
                break
            else:
                total += size
                indexes.append(index)
        return indexes, total, refused

    def _write_ahead(self, ready: deque[int]) -> None:
        """Convert the next few new items together, if they allow it."""
        if self._write is not None and type(self._converter) is QuickConverter:
            indexes = [i for i in islice(ready, _WRITTEN_AHEAD) if i not in self._payloads]
            written = self._converter.write_all([self._items[index] for index in indexes])
            self._payloads.update(zip(indexes, written or (), strict=False))

    def _convert(self, index: int) -> Arguments:
        if type(item := self._items[index]) is Converted:
            return item.arguments
        data = self._write(item) if self._write else None
        return data or self._converter.to_payloads(self._args(index))

    def _args(self, index: int) -> Sequence[Any]:
        item = self._items[index]
        several = self._definition.takes_several
        return item if several and isinstance(item, tuple | list) else [item]

    def _send(self, indexes: list[int]) -> Awaitable[RawValue]:
        limit = self._header.timeout or wire.DEFAULT_TIMEOUT
        rounds = math.ceil(len(indexes) / self._concurrency)
        options: dict[str, Any] = {
            "start_to_close_timeout": timedelta(seconds=(limit + 10) * rounds + 10),
            "heartbeat_timeout": timedelta(seconds=min(max(limit, 5), 20)),
        } | self._options
        # The user's own timeouts were chosen for a chunk of the usual size.
        for name in ("start_to_close_timeout", "schedule_to_close_timeout"):
            if len(indexes) > CHUNK_ITEMS and self._options.get(name):
                options[name] *= len(indexes) / CHUNK_ITEMS
        options["summary"] = summary(f"{self.name}: {len(indexes)} items", options.get("summary"))
        items = [(index, self._payloads[index]) for index in indexes]
        if self.member is not None:
            self.member.sending([(index, as_payloads(sent)) for index, sent in items])
        chunk = Chunk(self.name, self._concurrency, items, compact=True, dense=self._is_long)
        chunk = chunk._replace(
            was_held=all(_held_by_group(self._last_reply.get(i)) for i in indexes)
        )
        # Items that park are sent again and again, which would soon fill the history.
        packed = chunk.pack(compressed=indexes[0] in self._last_reply)
        header = self.member.header if self.member else self._header
        with self._steps.start_with(ActivityStart(header, [packed])):
            return workflow.start_activity(
                wire.BATCH_ACTIVITY, packed, result_type=RawValue, **options
            )

    def _answer(self, index: int, reply: Any) -> Any:
        # In the sandbox, `isinstance` is many times slower than this.
        if (kind := type(reply)) is tuple or kind is ItemOutput:
            del self._payloads[index]
            self._last_reply.pop(index, None)
            return self._first_execution(*reply) if kind is tuple else self._execution(index, reply)
        if isinstance(reply, Unanswered):
            self._written_here.update([index] if reply.sent else [])
            self._last_reply.update(
                {} if reply.untried or index in self._last_reply else {index: None}
            )
            return Again()
        self._last_reply[index] = reply
        if isinstance(reply, Undelivered):
            self._written_here.update([] if reply.receipt.recorded else [index])
            return Again()
        assert isinstance(reply, ItemError)
        return rebuild(*reply)

    def _first_execution(self, command_id: str, data: bytes) -> Execution[Any] | CommandFailed:
        kind = self._definition.output_type
        try:
            if self._read is None:
                [output] = self._converter.from_payloads([json_payload_of(data)], [kind])
            else:
                output = self._read(data)
        except Exception as error:
            reason = f"its output cannot be read, since {explain(error, [kind])}"
            return _written(Receipt(command_id, 1, False), reason)
        return Execution(output, command_id, 1, False)

    def _execution(self, index: int, reply: ItemOutput) -> Execution[Any] | CommandFailed:
        command_id, attempt, recorded = reply.receipt
        try:
            kinds = [self._definition.output_type]
            [output] = decode(self._converter, [reply.payload], kinds)
        except DecodeError as error:
            return _written(reply.receipt, f"its output cannot be read, since {error}")
        return Execution(output, command_id, attempt, recorded and index not in self._written_here)

    def _out_of_room(self, index: int) -> Exception:
        """The error for an item that the history has no room for. It says what is known of it."""
        reason = "this workflow's history is near Temporal's limit"
        advice = (
            "Run the items again in smaller groups, each in its own workflow or after "
            "continue-as-new. Under the same keys, those that were made are not sent again."
        )
        if index not in self._last_reply or not workflow.patched("counterfoil-history-full"):
            message = f"{self.name} was not run for item {index}, since {reason}. {advice}"
            return InvalidCommand(message)
        reply = self._last_reply[index]
        if isinstance(reply, Undelivered):
            return _written(reply.receipt, f"there is no room for its output, as {reason}", advice)
        command_id = likely_id(self._definition, self._args(index)) or self.name
        facts = {"command_id": command_id, "state": str(State.AMBIGUOUS), "attempt": 1}
        if isinstance(reply, ItemError):
            facts = reply.facts
        return CommandFailed(
            f"{facts['command_id']} may have been written, and is no longer waited for, as "
            f"{reason}. {advice}",
            facts | {"reason": reason, "next": advice, "retry_in": None},
        )


def _held_by_group(reply: ItemReply | None) -> bool:
    return isinstance(reply, ItemError) and "held_group" in reply.facts


def _did_not_fit(reply: object) -> bool:
    return isinstance(reply, Undelivered) or (isinstance(reply, Unanswered) and not reply.untried)


def _drained(ready: deque[int]) -> list[int]:
    return [ready.popleft() for _ in range(len(ready))]


def _written(receipt: Receipt, reason: str, advice: str = "") -> CommandFailed:
    facts = {"command_id": receipt.command_id, "state": "SUCCEEDED", "attempt": receipt.attempt}
    message = f"{receipt.command_id} succeeded and will not be sent again, but {reason}. {advice}"
    return CommandFailed(message.rstrip(), facts | {"reason": reason})
