"""Chooses between the user's converter and the typed JSON in which pipelines send their values."""

from collections.abc import Sequence
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.core import typed_json
from counterfoil.core.decoding import decode


def is_typed(payloads: Sequence[Payload]) -> bool:
    """Whether `payloads` came from a pipeline's step. Its output then has that form."""
    first_is = bool(payloads) and typed_json.is_typed(payloads[0])
    return first_is and all(map(typed_json.is_typed, payloads))


def decode_values(
    converter: PayloadConverter, payloads: Sequence[Payload], types: Sequence[Any]
) -> list[Any]:
    """Each payload as the type in its place. Raises `DecodeError`."""
    if is_typed(payloads) and len(payloads) <= len(types):
        return list(map(typed_json.from_payload, payloads, types))
    return decode(converter, payloads, types)
