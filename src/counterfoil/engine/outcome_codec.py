"""Encodes what a call returned or raised. Nothing here raises, as an outcome must be saved."""

import asyncio
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from counterfoil.common.text import message_of, trimmed
from counterfoil.core import typed_json
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.plain_json import json_payload_of
from counterfoil.core.reports import CallSuccess
from counterfoil.engine.codec import Context, StorageCodec, as_line, size_of
from counterfoil.engine.inputs.reading import CommandInput

MAX_STORED_BYTES = 16 * 1024 * 1024
_MAX_ERROR_BYTES = 32 * 1024
_CODEC_WAITS = (0.0, 0.2, 1.0, 3.0)


def unserialisable(value: Any, error: Exception) -> CallSuccess:
    problem = f"{type(value).__name__} cannot be serialised: {type(error).__name__}"
    return CallSuccess(None, f"its output was not kept ({problem})")


async def encode_output(
    codec: StorageCodec, given: CommandInput, value: Any, context: Context
) -> tuple[CallSuccess, Payload | None]:
    """The success to record, and the output's payload if the output can be stored."""
    try:
        if given.is_typed:
            payload = typed_json.to_payload(value, given.definition.output_type)
        elif (data := codec.json_of(value)) is not None:
            payload = json_payload_of(data)
            if codec.stores_json and len(data) <= MAX_STORED_BYTES and (line := as_line(data)):
                return CallSuccess(line), payload
        else:
            [payload] = codec.converter(context).to_payloads([value])
    except Exception as error:
        return unserialisable(value, error), None
    return await encode_payload(codec, payload, context)


async def encode_payload(
    codec: StorageCodec, payload: Payload, context: Context
) -> tuple[CallSuccess, Payload | None]:
    """`encode_output`, for an output that has been converted."""
    # A payload codec may fail for a moment, if it calls a key service.
    for wait in _CODEC_WAITS:
        if wait:
            await asyncio.sleep(wait)
        try:
            encoded = await codec.encode_payloads([payload], context)
        except Exception as error:
            problem = f"the codec raised {type(error).__name__}"
            continue
        if size_of(encoded) <= MAX_STORED_BYTES:
            return CallSuccess(encoded), payload
        problem = f"it is over {MAX_STORED_BYTES >> 20} MB"
        break
    return CallSuccess(None, f"its output was not kept ({problem})"), None


async def encode_error(codec: StorageCodec, error: BaseException, context: Context) -> str | None:
    """The error's type and message, and the details of an `ApplicationError` if they are small."""
    kind = type(error).__name__
    words = [trimmed(kind, 200), message_of(error)]
    forms: list[list[Any]] = [words]
    if isinstance(error, ApplicationError):
        words[0] = trimmed(error.type or kind, 200)
        forms.insert(0, [*words, *error.details])
    for values in forms:
        try:
            encoded = await codec.encode(values, context)
        except Exception:
            continue
        if values is words or size_of(encoded) <= _MAX_ERROR_BYTES:
            return encoded
    return None


async def decode_error(codec: StorageCodec, encoded: str | None) -> ApplicationError | None:
    """The stored error, so that the first caller and every later one see the same cause."""
    if encoded is None:
        return None
    try:
        payloads, converter = await codec.decode_payloads(encoded)
        kind, message = decode(converter, payloads[:2], [str, str])
    except Exception as error:
        why = (
            error if isinstance(error, DecodeError) else f"the codec raised {type(error).__name__}"
        )
        return ApplicationError(f"the error cannot be read, since {why}")
    return ApplicationError(message, *map(RawValue, payloads[2:]), type=kind)


def reason_of(reason: str | None, error: ApplicationError | None) -> str:
    """The library's `reason` and the command's own error, joined in one phrase."""
    said = error and ": ".join(filter(None, (error.type, error.message)))
    return f"{reason} ({said})" if reason and said else reason or said or ""
