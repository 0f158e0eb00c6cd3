"""Chooses between the user's converter and the typed JSON in which pipelines send their values."""

from collections.abc import Sequence
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.core import typed_json
from counterfoil.core.decoding import decode


def is_typed(payloads: Sequence[Payload]) -> bool:
    """Whether `payloads` is the one value of a pipeline's step. Its output then has that form."""
    return len(payloads) == 1 and typed_json.is_typed(payloads[0])


def decode_values(
    converter: PayloadConverter, payloads: Sequence[Payload], types: Sequence[Any]
) -> list[Any]:
    """Each payload as the type in its place. Raises `DecodeError`."""
    if types and is_typed(payloads):
        return [typed_json.from_payload(payloads[0], types[0])]
    return decode(converter, payloads, types)
