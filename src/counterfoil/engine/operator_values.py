"""Checks an output or a corrected input that an operator gives, and encodes it for the store.

The value is stored as it was given, so that a caller decodes it as it would any other payload.
"""

from collections.abc import Sequence
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.core import typed_json
from counterfoil.core.decisions import NewInput
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand, RefusalCode, Refused
from counterfoil.core.record import Record
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.inputs import defaults
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.values import is_typed
from counterfoil.store.protocol import EffectStore

_JSON_NULL = Payload(metadata={"encoding": b"json/plain"}, data=b"null")


def require_history(store: EffectStore, command_id: str) -> None:
    if not store.keeps_history:
        raise Refused(
            f"{command_id} cannot have another attempt, since this store keeps no attempt history. "
            "Make the write by hand and resolve it as happened, or move to a store that keeps one.",
            code=RefusalCode.NO_HISTORY,
        )


async def checked_output(
    codec: StorageCodec, definition: Definition, record: Record, value: Any
) -> str:
    """`value` as stored text. Raises `Refused` if it cannot be read as the command's output."""
    try:
        payloads = await _payloads(codec, record, [value], [definition.output_type])
    except DecodeError as error:
        raise Refused(
            f"That is not an output of {record.command}: {error}.", code=RefusalCode.BAD_VALUE
        ) from None
    return await codec.encode_payloads(payloads, (record.namespace, record.workflow_id))


async def checked_input(
    codec: StorageCodec, definition: Definition, record: Record, value: Any
) -> NewInput:
    """`value`, or a list of the arguments if there are several, as the record's new input."""
    context = (record.namespace, record.workflow_id)
    several = definition.takes_several
    if several and not isinstance(value, list | tuple):
        raise Refused(
            f"{record.command} takes several arguments: give them as a list.",
            code=RefusalCode.BAD_VALUE,
        )
    try:
        values = value if several else [value]
        payloads = await _payloads(codec, record, values, definition.types_for(len(values)))
        given = CommandInput(definition, codec.converter(context), payloads)
        command_id, fingerprint, _ = given.identify()
    except (DecodeError, InvalidCommand) as error:
        why = getattr(error, "message", f"{error}.")
        raise Refused(
            f"That is not an input of {record.command}: {why}", code=RefusalCode.BAD_VALUE
        ) from None
    if command_id != record.id:
        raise Refused(
            f"That input belongs to {command_id}. A redo of {record.id} keeps its key.",
            code=RefusalCode.BAD_VALUE,
        )
    encoded = await codec.encode_payloads(defaults.keep(payloads, given.generated), context)
    return NewInput(encoded, fingerprint)


async def _payloads(
    codec: StorageCodec, record: Record, values: Sequence[Any], types: Sequence[Any]
) -> list[Payload]:
    sent, _ = await codec.decode_payloads(record.input or "")
    if is_typed(sent) and len(values) <= len(types):
        return list(map(typed_json.checked_payload, values, types))
    converter = codec.converter((record.namespace, record.workflow_id))
    try:
        payloads = converter.to_payloads(values)
    except Exception as error:
        raise DecodeError(f"it cannot be serialised ({type(error).__name__})") from None
    # Temporal's own form of None passes for any type, so JSON's null is checked in its place.
    checked = [_JSON_NULL if v is None else p for v, p in zip(values, payloads, strict=True)]
    decode(converter, checked, types)
    return payloads
