"""The messages between the library's workflow code and its activities.

Histories hold these, so a field can be added but never changed or removed.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self, cast

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from counterfoil.core.plain_json import Arguments, JsonOutput, json_payload_of
from counterfoil.core.undo_state import Held, InSaga
from counterfoil.temporal import wire

_FLAGS = ("compact", "was_held", "dense")


class StepHeader(NamedTuple):
    """What a workflow tells a command's activity. A field that is None is not sent.

    Attributes:
        step: Names the step, in a way that a retry, a wake-up or a reset does not change.
        timeout: The seconds that one call may take.
        parks: The workflow times its own retries, so a failure is final for the activity.
        waits: The workflow wants to be woken when the record changes.
        detailed: The result is to be a packed `Receipt` and output.
        untyped: The workflow does not read the output as the command's return type.
        saga: The fields of an `InSaga`, if the step is in a saga.
        progress: The heartbeat details of an earlier try, as its failure gave them.
        activity: For a chunk, the activity type of its command.
    """

    step: str | None = None
    timeout: float | None = None
    parks: bool | None = None
    waits: bool | None = None
    detailed: bool | None = None
    untyped: bool | None = None
    saga: Sequence[Any] | None = None
    progress: Any = None
    activity: str | None = None

    def in_saga(self) -> InSaga | None:
        if self.saga is None:
            return None
        return InSaga(tuple(Held(*pair) for pair in self.saga[0]), *self.saga[1:3])

    def added_to(self, headers: Mapping[str, Payload]) -> dict[str, Payload]:
        fields = {name: value for name, value in self._asdict().items() if value is not None}
        return {**headers, wire.HEADER: wire.json_payload(fields)}

    @classmethod
    def read(cls, headers: Mapping[str, Payload]) -> Self:
        payload = headers.get(wire.HEADER)
        fields = {} if payload is None else json.loads(payload.data.decode())
        return cls._make(map(fields.get, cls._fields))


class Receipt(NamedTuple):
    """Which write an output belongs to, and whether it came from the store."""

    command_id: str
    attempt: int
    recorded: bool


class Chunk(NamedTuple):
    """Some items of `execute_many`: each one's index in the whole, and its arguments.

    With `compact`, the workflow can read a compressed reply, and `Undelivered` entries in it.
    With `was_held`, every item has been held back for its value of a limit's `by`.
    With `dense`, it is part of a long list. Plain JSON then travels as lines, both ways.
    """

    command: str
    concurrency: int
    items: Sequence[tuple[int, Arguments]]
    compact: bool = False
    was_held: bool = False
    dense: bool = False

    def pack(self, *, compressed: bool = False) -> RawValue:
        head: dict[str, Any] = {"command": self.command, "concurrency": self.concurrency}
        flags = {name: True for name in _FLAGS if getattr(self, name)}
        if self.dense:
            indexes = [index for index, _ in self.items]
            lines = [sent for _, sent in self.items]
            if packed := wire.pack_lines(head | flags | {"indexes": indexes}, lines):
                return packed
        head["items"] = [(i, 1 if type(sent) is bytes else len(sent)) for i, sent in self.items]
        parts: list[Any] = []
        for _, sent in self.items:
            parts += (sent,) if type(sent) is bytes else sent
        packed = wire.pack(head | flags, parts)
        return wire.compress(packed) if compressed or self.dense else packed

    @classmethod
    def unpack(cls, packed: RawValue) -> Self:
        head, parts = wire.unpack_json(packed)
        source = iter(parts)
        items: Sequence[tuple[int, Arguments]]
        if "indexes" in head:
            items = list(zip(head["indexes"], wire.lines_in(parts), strict=True))
        else:
            items = [(index, take_arguments(source, count)) for index, count in head["items"]]
        flags = [head.get(name, False) for name in _FLAGS]
        return cls(head["command"], head["concurrency"], items, *flags)


def take_arguments(source: Iterator[Payload | bytes], count: int) -> Arguments:
    """The next `count` of what `wire.unpack_json` gave."""
    if count != 1:
        return [_payload(part) for part in islice(source, count)]
    only = next(source)
    return only if type(only) is bytes else [_payload(only)]


def _payload(part: Payload | bytes) -> Payload:
    return json_payload_of(part) if isinstance(part, bytes) else part


class ItemOutput(NamedTuple):
    receipt: Receipt
    payload: Payload


class ItemError(NamedTuple):
    """One of the library's errors, in the parts from which it is built again."""

    type: str | None
    message: str
    facts: dict[str, Any]


class Undelivered(NamedTuple):
    """The write was made, but its output did not fit in the reply."""

    receipt: Receipt


class Unanswered(NamedTuple):
    """The item must be asked for again.

    Attributes:
        sent: This activity made its write. A compact reply says `Undelivered` instead.
        untried: This activity stopped before it came to the item.
    """

    sent: bool = False
    untried: bool = False


ItemReply = ItemOutput | ItemError | Undelivered | Unanswered


def pack_replies(replies: Sequence[ItemReply | JsonOutput], chunk: Chunk) -> RawValue:
    """The reply to `chunk`: one entry for each item, and then the outputs."""
    if chunk.dense and set(map(type, replies)) == {tuple}:
        firsts = cast(Sequence[JsonOutput], replies)
        head = {"ids": [command_id for command_id, _ in firsts]}
        if packed := wire.pack_lines(head, [data for _, data in firsts]):
            return packed
    compact = chunk.compact
    entries: list[Any] = []
    outputs: list[Any] = []
    for reply in replies:
        if type(reply) is tuple:
            command_id, data = cast(JsonOutput, reply)
            entries.append((command_id, 1, False))
            outputs.append(data)
            continue
        match reply:
            case ItemOutput(receipt, payload):
                entries.append(receipt)
                outputs.append(payload)
            case ItemError():
                entries.append(reply._asdict())
            case Undelivered(receipt):
                entries.append({"undelivered": receipt} if compact else not receipt.recorded)
            case Unanswered(sent, untried):
                entries.append(None if compact and untried else sent)
    packed = wire.pack(entries, outputs)
    # In an outage every item has much the same long error, and those would fill the history.
    is_worth_it = chunk.dense or (compact and len(outputs) < len(replies))
    return wire.compress(packed) if is_worth_it else packed


def unpack_replies(packed: RawValue) -> list[ItemReply | JsonOutput]:
    entries, payloads = wire.unpack_json(packed)
    outputs = iter(payloads)
    if type(entries) is dict:
        return list(zip(entries["ids"], wire.lines_in(payloads), strict=True))

    def read(entry: Any) -> ItemReply | JsonOutput:
        if type(entry) is list:
            (command_id, attempt, recorded), output = entry, next(outputs)
            if type(output) is bytes and attempt == 1 and not recorded:
                return command_id, output
            return ItemOutput(Receipt(*entry), _payload(output))
        if entry is None or isinstance(entry, bool):
            return Unanswered(sent=bool(entry), untried=entry is None)
        if "undelivered" in entry:
            return Undelivered(Receipt(*entry["undelivered"]))
        return ItemError(entry["type"], entry["message"], entry["facts"])

    return [read(entry) for entry in entries]


class DecisionSignal(NamedTuple):
    """An operator's decision that came as a signal.

    With no `outcome` it is a retry. With no `command_id` it is about all that is parked.
    """

    command_id: str | None
    attempt: int | None
    outcome: str | None
    output: Any
    by: str
    reason: str
