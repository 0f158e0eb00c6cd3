"""Decides whether two inputs with different fingerprints still mean the same write."""

import json
from contextlib import suppress
from itertools import islice
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.common.text import printable, trimmed
from counterfoil.core import typed_json
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import Definition
from counterfoil.core.errors import CommandConflict, InvalidCommand
from counterfoil.core.fingerprint import differences
from counterfoil.core.nested import children, fields_of, part_at, set_part
from counterfoil.core.record import Record
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.inputs import defaults
from counterfoil.engine.inputs.legacy import is_faithful, is_legacy, legacy_fingerprint
from counterfoil.engine.inputs.reading import CommandInput, meaning
from counterfoil.engine.values import is_typed

_MAX_NAMED = 10


async def stored_input(codec: StorageCodec, definition: Definition, record: Record) -> CommandInput:
    """The input of `record`, as its first call got it. Raises `DecodeError` otherwise."""
    if record.input is None:
        raise DecodeError("it has been erased")
    payloads, converter = await codec.decode_payloads(record.input)
    stored = CommandInput(definition, converter, payloads)
    if not is_faithful(record, stored):
        raise DecodeError(
            "release 0.1 stored a copy of it in which an alias, a secret or a validator has "
            "changed a value"
        )
    return stored


def differing_fields(old: CommandInput, new: CommandInput, *, legacy: bool = False) -> list[str]:
    """The first few fields in which two inputs differ in meaning, read as today's types.

    With `legacy`, `old` is a copy from release 0.1, in which a default looks as if it was sent.

    Raises:
        DecodeError: One of them does not fit the command's types.
        InvalidCommand: One of them has no fingerprint.
    """
    # The same request is no conflict, even if a validator gives another result each time.
    if list(map(_content, old.payloads)) == list(map(_content, new.payloads)):
        return []
    definition = new.definition
    compares_variants = definition.fingerprint is None and is_typed(new.payloads)
    if compares_variants and typed_json.variants_differ(
        old.payloads[0], new.payloads[0], definition.arg_types[0]
    ):
        return ["the variant"]
    new_args, old_args, new_again = new.decode(), old.decode(), new.decode()
    unsent = defaults.generated(old.payloads, old_args)
    for path, value in defaults.generated(new.payloads, new_args).items():
        # A default that changes with each decoding, such as a UUID, says nothing of the request.
        with suppress(LookupError):
            if (legacy or path in unsent) and part_at(new_again, path) != value:
                set_part(new_args, path, part_at(old_args, path))
    if definition.fingerprint is None and not legacy and _other_variant(old_args, new_args):
        return ["the variant"]
    was, now = (
        _by_name(definition, meaning(definition, definition.complete(args)))
        for args in (old_args, new_args)
    )
    paths = islice(differences(was, now), _MAX_NAMED)
    return [trimmed(printable(path), 100) or "the input" for path in paths]


async def matching_fingerprint(codec: StorageCodec, given: CommandInput, record: Record) -> str:
    """The fingerprint under which `record` knows `given`. Raises `CommandConflict` if none."""
    # The same bytes are the same request, whatever defaults or validators made of them.
    if record.fingerprint.endswith(given.bytes_hash()):
        return record.fingerprint
    known = (record.fingerprint, *record.earlier)
    if any(one.startswith("v1:") for one in known) and (old := legacy_fingerprint(given)) in known:
        return str(old)
    fields: list[str] = []
    try:
        stored = await stored_input(codec, given.definition, record)
        if not (fields := differing_fields(stored, given, legacy=is_legacy(record))):
            return record.fingerprint
        detail = f"it differs in {', '.join(fields)}"
    except (DecodeError, InvalidCommand) as error:
        why = error if isinstance(error, DecodeError) else "the command no longer takes it"
        detail = f"the two cannot be compared, since {why}"
    raise CommandConflict(
        f"{record.id} is on record with another input: {detail}. Nothing was sent. A new key "
        "would make a second write, so first check whether this is the same write. If it is, send "
        "the same input, or say with fingerprint= which part must match. Only if it is a different "
        "write, give it a new key.",
        {"command_id": record.id, "fields": fields},
    )


def _other_variant(old: Any, new: Any) -> bool:
    """Whether the two hold objects of different classes in one place, even with equal fields."""
    if fields_of(old.__class__) and fields_of(new.__class__) and type(old) is not type(new):
        return True
    parts = dict(children(old))
    return any(_other_variant(parts[key], part) for key, part in children(new) if key in parts)


def _content(payload: Payload) -> Any:
    """What was sent, without the order of its keys but with every digit of its numbers."""
    encoding = payload.metadata.get("encoding", b"")
    with suppress(ValueError):
        if encoding.startswith(b"json/"):
            # As plain floats, two long amounts could be equal, and 1.0 would equal `true`.
            return json.loads(payload.data, parse_float=str.encode, parse_int=str.encode)
    return encoding, payload.data


def _by_name(definition: Definition, part: Any) -> Any:
    """`part` under the names that the user knows it by, so that a conflict can name its fields."""
    selector = definition.fingerprint
    if isinstance(selector, str):
        return {selector: part}
    if isinstance(selector, tuple):
        return dict(zip(selector, part, strict=True))
    if selector is not None:
        return part
    if len(part) == 1 and isinstance(part[0], dict):
        return part[0]
    values = definition.by_parameter(part)
    return {p.name: value for p, value in zip(definition.parameters, values, strict=True)}
