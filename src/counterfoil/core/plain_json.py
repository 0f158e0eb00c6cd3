"""A payload of plain JSON as its bare data, which is much quicker to pass on than a `Payload`."""

from collections.abc import Sequence
from functools import lru_cache

from temporalio.api.common.v1 import Payload

Arguments = Sequence[Payload] | bytes
"""The payloads of a command's arguments, or the data of the only one if that is plain JSON."""

JsonOutput = tuple[str, bytes]
"""The id and the output's JSON of a write that has just succeeded, at its first attempt."""

_NO_DATA = Payload(metadata={"encoding": b"json/plain"}).SerializeToString()
_SIZES_KEPT = 4096


def json_payload_of(data: bytes) -> Payload:
    """A payload of plain JSON. Parsing one takes less than half the time of constructing it."""
    payload = Payload.FromString(_NO_DATA)
    payload.data = data
    return payload


def as_payloads(arguments: Arguments) -> Sequence[Payload]:
    return [json_payload_of(arguments)] if isinstance(arguments, bytes) else arguments


@lru_cache(_SIZES_KEPT)
def head_for(size: int) -> bytes:
    """What comes before `size` bytes of data, in a serialized payload of plain JSON."""
    return _NO_DATA + _field_head(2, size)


def serialized_list(payloads: Sequence[Payload]) -> bytes:
    """The bytes of a `Payloads` message, which would copy each payload if it were made."""
    whole = b""
    for payload in payloads:
        one = payload.SerializeToString()
        whole += _field_head(1, len(one)) + one
    return whole


@lru_cache(_SIZES_KEPT)
def _field_head(number: int, size: int) -> bytes:
    """The tag of a protobuf field of bytes, and its size with seven bits in each byte."""
    groups = [size >> shift & 0x7F for shift in range(0, size.bit_length() or 1, 7)]
    return bytes([number << 3 | 2, *(group | 0x80 for group in groups[:-1]), groups[-1]])


def json_in(serialized: bytes) -> bytes | None:
    """The data of a serialized payload, if it is plain JSON and the payload holds nothing else."""
    head = _head_within(len(serialized))
    return serialized[len(head) :] if head and serialized.startswith(head) else None


@lru_cache(_SIZES_KEPT)
def _head_within(total: int) -> bytes | None:
    # The data has a tag of one byte, and a size of one to five bytes.
    sizes = (total - len(_NO_DATA) - extra for extra in range(2, 7))
    heads = (head_for(size) for size in sizes if size > 0 and size + len(head_for(size)) == total)
    return next(heads, None)
