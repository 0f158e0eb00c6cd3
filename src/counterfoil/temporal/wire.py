"""What workflows and activities say to each other. Histories hold it, so it only ever grows."""

import json
from collections.abc import Mapping, Sequence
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

_encode = json.JSONEncoder(separators=(",", ":")).encode
_PACKED = {"encoding": b"binary/protobuf", "messageType": b"temporal.api.common.v1.Payloads"}


def system_queue(task_queue: str) -> str:
    """Where the library's own workflows run, so that they never land on a user's queue."""
    return f"counterfoil.{task_queue}"


def json_payload(value: Any) -> Payload:
    payload = Payload(data=_encode(value).encode())
    payload.metadata["encoding"] = b"json/plain"  # quicker than through the constructor
    return payload


def read_header(headers: Mapping[str, Payload]) -> dict[str, Any]:
    payload = headers.get(HEADER)
    return {} if payload is None else dict(json.loads(payload.data.decode()))


def pack(head: Any, payloads: Sequence[Payload]) -> RawValue:
    """A JSON `head` and the user's payloads as one payload, which the codec then encodes whole."""
    data = Payloads(payloads=[json_payload(head), *payloads]).SerializeToString()
    return RawValue(Payload(metadata=_PACKED, data=data))


def unpack(packed: RawValue) -> tuple[Any, list[Payload]]:
    head, *payloads = Payloads.FromString(packed.payload.data).payloads
    return json.loads(head.data), payloads


def is_packed(value: RawValue) -> bool:
    return dict(value.payload.metadata) == _PACKED
