"""The names and the payload format that histories hold. None of them may ever change."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

from temporalio.api.common.v1 import Payload, Payloads
from temporalio.common import RawValue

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


def system_queue(task_queue: str) -> str:
    """Where the library's own workflows run, so that they never land on a user's queue."""
    return f"counterfoil.{task_queue}"


def json_payload(value: Any) -> Payload:
    payload = Payload(data=_encode(value).encode())
    # This is quicker than passing the metadata to the constructor.
    payload.metadata["encoding"] = b"json/plain"
    return payload


def pack(head: Any, payloads: Sequence[Payload]) -> RawValue:
    """A JSON `head` and the user's payloads as one payload, which the codec then encodes whole."""
    data = Payloads(payloads=[json_payload(head), *payloads]).SerializeToString()
    return RawValue(Payload(metadata=_PACKED, data=data))


def compress(packed: RawValue) -> RawValue:
    """A payload that `unpack` reads as it would `packed`. A small one stays as 0.1 can read it."""
    if len(packed.payload.data) < _WORTH_COMPRESSING:
        return packed
    return pack(_COMPRESSED, [Payload(data=zlib.compress(packed.payload.data))])


def unpack(packed: RawValue) -> tuple[Any, list[Payload]]:
    head, *payloads = Payloads.FromString(packed.payload.data).payloads
    if (content := json.loads(head.data)) == _COMPRESSED:
        return unpack(RawValue(Payload(data=zlib.decompress(payloads[0].data))))
    return content, payloads


def is_packed(value: RawValue) -> bool:
    return dict(value.payload.metadata) == _PACKED
