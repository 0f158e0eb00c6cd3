"""Turns a message's body into the arguments of its destination command."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any

from counterfoil.core.definition import Definition
from counterfoil.engine.inputs.reading import CommandInput

_LONGEST_KEY = 160


def keyed(definition: Definition, args: Sequence[Any], message_id: str) -> Sequence[Any]:
    """A broker publish is keyed by its `id` field. One that has none takes the message id."""
    first: Any = args[0] if args else None
    if definition.key != "id" or not has_field(first, "id") or first.id is not None:
        return args
    if len(message_id) > _LONGEST_KEY or message_id.count("%") > 20:
        message_id = hashlib.sha256(message_id.encode()).hexdigest()
    return [dataclasses.replace(first, id=message_id), *args[1:]]


def with_key(given: CommandInput, message_id: str) -> CommandInput:
    """`given` with its key filled in as by `keyed`. Raises `InvalidCommand` if it is wrong."""
    args = keyed(given.definition, given.checked_args(), message_id)
    if args is given.args:
        return given
    return CommandInput(given.definition, given.converter, given.converter.to_payloads(args), args)


def has_field(value: Any, name: str) -> bool:
    return name in getattr(value, "__dataclass_fields__", ())
