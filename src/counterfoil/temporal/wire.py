"""The names and the payload format that histories hold. None of them may ever change."""

import json
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, cast

from google.protobuf import descriptor_pb2, message_factory
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from counterfoil.core.plain_json import head_for, json_in

HEADER = "counterfoil"

RETRY_SIGNAL = "counterfoil.retry"
RESOLVE_SIGNAL = "counterfoil.resolve"
WAKE_SIGNAL = "counterfoil.wake"
COMPLETE_SIGNAL = "counterfoil.complete"
STEPS_QUERY = "counterfoil.steps"
CHECK_QUERY = "counterfoil.check"

AWAITING = "AWAITING"

BATCH_ACTIVITY = "counterfoil.batch"
DECIDE_ACTIVITY = "counterfoil.decide"
AWAIT_ACTIVITY = "counterfoil.await"
HANDOFF = "counterfoil.handoff"
SEND = "counterfoil.send"
CONVERT = "counterfoil.convert"

STATE_ATTRIBUTE = "CounterfoilState"
COMMAND_ATTRIBUTE = "CounterfoilCommand"

DEFAULT_TIMEOUT = 60.0
# A chunk claims nothing more than this many seconds after its workflow has cancelled it.
CANCEL_CHECK_SECONDS = 0.5

_encode = json.JSONEncoder(separators=(",", ":")).encode
# This head marks a compressed payload. Release 0.1 fails on it, and never misreads it.
_COMPRESSED = 0
_WORTH_COMPRESSING = 16_000
_PACKED = {"encoding": b"binary/protobuf", "messageType": b"temporal.api.common.v1.Payloads"}


def _parts_class() -> Any:
    """A message with the same bytes as `Payloads`, which leaves each payload serialized."""
    file = descriptor_pb2.FileDescriptorProto(name="counterfoil/parts.proto", package="counterfoil")
    field = file.message_type.add(name="Parts").field.add(name="parts", number=1)
    field.type, field.label = field.TYPE_BYTES, field.LABEL_REPEATED
    return message_factory.GetMessages([file])["counterfoil.Parts"]


_Parts = _parts_class()


def system_queue(task_queue: str) -> str:
    """Where the library's own workflows run, so that they never land on a user's queue."""
    return f"counterfoil.{task_queue}"


def json_payload(value: Any) -> Payload:
    payload = Payload(data=_encode(value).encode())
    # This is quicker than passing the metadata to the constructor.
    payload.metadata["encoding"] = b"json/plain"
    return payload


def pack(head: Any, payloads: Iterable[Payload | bytes]) -> RawValue:
    """A JSON `head` and the user's payloads as one payload, which the codec then encodes whole.

    Bytes stand for a payload of plain JSON.
    """
    parts = [
        head_for(len(one)) + one if type(one) is bytes else one.SerializeToString()  # type: ignore[union-attr]
        for one in [json_payload(head), *payloads]
    ]
    return RawValue(Payload(metadata=_PACKED, data=_Parts(parts=parts).SerializeToString()))


def pack_lines(head: Any, texts: Sequence[object]) -> RawValue | None:
    """Many payloads of plain JSON as one, with a line for each. None if any does not allow that."""
    if set(map(type, texts)) != {bytes}:
        return None
    data = b"\n".join(cast(Sequence[bytes], texts))
    return compress(pack(head, [data])) if data.count(b"\n") == len(texts) - 1 else None


def lines_in(parts: Sequence[Payload | bytes]) -> list[bytes]:
    """The texts that `pack_lines` was given, from the parts that `unpack_json` gave."""
    return cast(bytes, parts[0]).split(b"\n")


def compress(packed: RawValue) -> RawValue:
    """A payload that `unpack` reads as it would `packed`. A small one stays as 0.1 can read it."""
    if len(packed.payload.data) < _WORTH_COMPRESSING:
        return packed
    return pack(_COMPRESSED, [Payload(data=zlib.compress(packed.payload.data, level=1))])


def unpack(packed: RawValue) -> tuple[Any, list[Payload]]:
    head, parts = _unpack(packed)
    return head, [Payload.FromString(part) for part in parts]


def unpack_json(packed: RawValue) -> tuple[Any, list[Payload | bytes]]:
    """As `unpack`, but it gives only the data of each payload that is plain JSON."""
    head, parts = _unpack(packed)
    return head, [json_in(part) or Payload.FromString(part) for part in parts]


def _unpack(packed: RawValue) -> tuple[Any, list[bytes]]:
    head, *parts = _Parts.FromString(packed.payload.data).parts
    if (content := json.loads(Payload.FromString(head).data)) == _COMPRESSED:
        return _unpack(RawValue(Payload(data=zlib.decompress(Payload.FromString(parts[0]).data))))
    return content, parts


def is_packed(value: RawValue) -> bool:
    return dict(value.payload.metadata) == _PACKED
