"""Turns a message's body into the arguments of its destination command."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import Definition
from counterfoil.engine.inputs.reading import CommandInput

_LONGEST_KEY = 160
_NEXT_TOKEN = re.compile(r"[^\s:,]")


class JsonText(NamedTuple):
    """An argument that a user wrote as JSON, and the value that it parses to."""

    text: str
    value: Any


def to_payloads(converter: PayloadConverter, args: Sequence[Any]) -> list[Payload]:
    """Serialise `args`. If the converter writes JSON, a `JsonText` is kept exactly as typed."""
    payloads = converter.to_payloads([a.value if isinstance(a, JsonText) else a for a in args])
    for arg, payload in zip(args, payloads, strict=False):
        if isinstance(arg, JsonText) and payload.metadata.get("encoding") == b"json/plain":
            payload.data = arg.text.encode()
    return payloads


def check_args(definition: Definition, converter: PayloadConverter, args: Sequence[Any]) -> None:
    """Raise `InvalidCommand` unless the command accepts `args` and they give it a valid id."""
    with_key(CommandInput(definition, converter, to_payloads(converter, args)), "any").identify()


def _lacks_key(definition: Definition, args: Sequence[Any]) -> bool:
    """Whether this is a broker publish with no `id`, which then takes the message id as its key."""
    first: Any = args[0] if args else None
    return definition.key == "id" and has_field(first, "id") and first.id is None


def keyed(definition: Definition, args: Sequence[Any], message_id: str) -> Sequence[Any]:
    """Return `args` with a missing key filled in. The result is for validation, and is not sent."""
    if not _lacks_key(definition, args):
        return args
    return [dataclasses.replace(args[0], id=_key_for(message_id)), *args[1:]]


def with_key(given: CommandInput, message_id: str) -> CommandInput:
    """Return `given` with a missing key filled in. Invalid input raises `InvalidCommand`."""
    if not _lacks_key(given.definition, given.checked_args()):
        return given
    return with_field(given, "id", _key_for(message_id))


def with_field(given: CommandInput, name: str, value: str | datetime) -> CommandInput:
    """`given` with one field of its first argument set. Other JSON fields keep their bytes."""
    definition, converter, (first, *rest) = given.definition, given.converter, given.payloads
    if first.metadata.get("encoding") == b"json/plain":
        members = _members(first.data.decode())
        members[name] = json.dumps(value, default=datetime.isoformat)
        text = ",".join(f"{json.dumps(key)}:{member}" for key, member in members.items())
        edited = Payload(metadata=first.metadata, data=f"{{{text}}}".encode())
        result = CommandInput(definition, converter, [edited, *rest])
        with suppress(DecodeError):
            if getattr(result.args[0], name) == value:
                return result
    # Only the converter knows where the field is in any other format.
    changed = dataclasses.replace(given.decode()[0], **{name: value})
    return CommandInput(definition, converter, [*converter.to_payloads([changed]), *rest])


def _members(text: str) -> dict[str, str]:
    """The source text of each value in a JSON object. Parsing would round its long numbers."""
    decoder, members, end = json.JSONDecoder(), {}, text.find("{") + 1
    while (token := _NEXT_TOKEN.search(text, end)) and token[0] == '"':
        name, end = decoder.raw_decode(text, token.start())
        if token := _NEXT_TOKEN.search(text, end):
            _, end = decoder.raw_decode(text, token.start())
            members[name] = text[token.start() : end]
    return members


def _key_for(message_id: str) -> str:
    if len(message_id) > _LONGEST_KEY or message_id.count("%") > 20:
        return hashlib.sha256(message_id.encode()).hexdigest()
    return message_id


def has_field(value: Any, name: str) -> bool:
    return name in getattr(value, "__dataclass_fields__", ())
