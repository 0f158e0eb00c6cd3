"""Reads a command's input from its payloads, and works out which write it stands for."""

import copyreg
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from counterfoil.core.decoding import DecodeError, decode, explain
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.fingerprint import (
    TooDeep,
    argument_fingerprints,
    canonical,
    fingerprint,
    hash_of,
)
from counterfoil.core.nested import MAX_DEPTH, Path, holds_iterator
from counterfoil.core.plain_json import head_for, json_in
from counterfoil.core.typed_converter import QuickConverter
from counterfoil.engine.inputs import defaults
from counterfoil.engine.values import decode_values, is_typed


class Identity(NamedTuple):
    """What the store needs to know of an input, apart from its payloads."""

    command_id: str
    fingerprint: str
    own_key: str | None


class _NotPlainData(Exception):
    pass


class CommandInput:
    """The payloads that a caller sent to a command, and the arguments that they decode to.

    The payloads are never made again from the arguments, since an alias, a secret or a validator
    would change them. Reading `args` raises `DecodeError` if they do not fit the command's types.

    Attributes:
        json: The data of the only payload, if that is plain JSON, as most inputs are.
    """

    __slots__ = (
        *("definition", "converter", "payloads", "json", "is_typed"),
        *("_serialized", "_args", "_generated", "_identity"),
    )

    def __init__(
        self,
        definition: Definition,
        converter: PayloadConverter,
        payloads: Sequence[Payload],
        args: Sequence[Any] | None = None,
    ) -> None:
        self.definition = definition
        self.converter = converter
        self.payloads = payloads
        self._serialized = self.json = None
        if len(payloads) == 1:
            self._serialized = serialized = payloads[0].SerializeToString(deterministic=True)
            self.json = json_in(serialized)
        self.is_typed = self.json is None and is_typed(payloads)
        self._args = args
        self._identity: Identity | None = None
        self._generated: dict[Path, Any] | None = None

    @property
    def args(self) -> Sequence[Any]:
        """The arguments for the command's function or its lookup. They are decoded once."""
        if self._args is None:
            self._args = self.decode()
            if self.json is None:
                defaults.restore(self.payloads, self._args)
        return self._args

    def decode(self) -> list[Any]:
        """A new copy of the arguments, which may be changed or used up."""
        converter, types = self.converter, self.definition.types_for(len(self.payloads))
        if self.json and types and type(converter) is QuickConverter:
            try:
                if (read_json := converter.reader(types[0])) is not None:
                    return [read_json(self.json)]
            except Exception as error:
                raise DecodeError(explain(error, types)) from None
        read = decode_values if self.is_typed else decode
        return read(converter, self.payloads, types)

    def identify(self, command_id: str | None = None) -> Identity:
        """The input's id, unless `command_id` gives it, and its fingerprint.

        Raises:
            InvalidCommand: The input does not fit the command's types, or has no usable key.
        """
        if self._identity is not None and command_id is None:
            return self._identity
        args = self.checked_args()
        return Identity(
            command_id or self._command_id(args), self._fingerprint(args), self._own_key()
        )

    def identify_by_key(self) -> Identity:
        """As `identify`, but the fingerprint is empty unless the user's own option selects it."""
        if self.definition.fingerprint is not None:
            return self.identify()
        return Identity(self._command_id(self.checked_args()), "", self._own_key())

    @staticmethod
    def identify_all(inputs: Sequence["CommandInput"]) -> None:
        """Do the work of `identify` ahead. A step for all, and then the next, saves a third of it.

        If an input is wrong, each is left to its own `identify`, which reports that.
        """
        with suppress(Exception):
            pairs = [(given, given.args) for given in inputs]
            for given in inputs:
                _ = given.generated
            ids = [given._command_id(args) for given, args in pairs]
            fingerprints = [given._fingerprint(args) for given, args in pairs]
            for given, command_id, hashes in zip(inputs, ids, fingerprints, strict=True):
                given._identity = Identity(command_id, hashes, given._own_key())

    def checked_args(self) -> Sequence[Any]:
        """`args`, for an input that a caller sent. Raises `InvalidCommand` if it does not fit."""
        try:
            return self.args
        except DecodeError as error:
            message = f"{self.definition.name} was not run: its input is wrong, since {error}."
            raise InvalidCommand(message) from None

    def bytes_hash(self) -> str:
        if self._serialized is not None:
            return hash_of(_framed(self._serialized))
        sent = [payload.SerializeToString(deterministic=True) for payload in self.payloads]
        return hash_of(b"".join(map(_framed, sent)))

    @property
    def generated(self) -> dict[Path, Any]:
        """The values in `args` that a default factory made, by their paths."""
        if self._generated is None:
            self._generated = defaults.generated(self.payloads, self.args)
        return self._generated

    def decodes_alike(self) -> bool:
        """Whether each decoding gives the same value, as it must for a lookup to prove anything."""
        one, other = (
            CommandInput(self.definition, self.converter, self.payloads) for _ in range(2)
        )
        return same_meaning(one.args, other.args)

    def _command_id(self, args: Sequence[Any]) -> str:
        definition, key = self.definition, self.definition.key
        command_id = definition.command_id(args if type(key) is str else self._args_for(key))
        generated = self.generated
        suspect = generated and any(str(value) in command_id for value in generated.values())
        if suspect and definition.command_id(self.decode()) != command_id:
            raise InvalidCommand(
                f"{definition.name} was not run: its key comes from a default that is new each "
                "time, so a retry would write again. Send the key with the input."
            )
        return command_id

    def _own_key(self) -> str | None:
        selector = self.definition.provider_key
        return (
            None if selector is None else self.definition.own_provider_key(self._args_for(selector))
        )

    def _args_for(self, selector: object) -> Sequence[Any]:
        """Arguments that `selector` may iterate, without leaving the command an empty iterator."""
        return self.decode() if callable(selector) and holds_iterator(self.args) else self.args

    def _fingerprint(self, args: Sequence[Any]) -> str:
        definition = self.definition
        if definition.fingerprint is not None:
            # A hash of the bytes would let someone guess what `fingerprint=` leaves out.
            args = self.decode() if holds_iterator(args) else args
            return fingerprint(meaning(definition, args), "v2")
        if self.is_typed:
            # The meaning leaves out class names, which are all that tells some variants apart.
            return f"v2:{self.bytes_hash()}"
        try:
            start = fingerprint(canonical(args, _secret_value), "v2")
        except _NotPlainData:
            start = "v2"
        except TooDeep as error:
            raise _no_fingerprint(definition, error) from None
        return f"{start}:{self.bytes_hash()}"


def _framed(serialized: bytes) -> bytes:
    """A serialized payload as it is hashed. Stored fingerprints depend on these bytes."""
    return b"%d:%b" % (len(serialized), serialized)


def json_reader(
    definition: Definition, converter: PayloadConverter
) -> Callable[[bytes], Any] | None:
    """What reads a command's only argument from plain JSON, unless it needs a `CommandInput`."""
    has_options = definition.fingerprint or definition.provider_key or definition.target
    if not (has_options or definition.takes_several) and type(converter) is QuickConverter:
        with suppress(Exception):
            return converter.reader(definition.arg_types[0])
    return None


def read_json(
    definition: Definition, converter: PayloadConverter, sent: Sequence[bytes]
) -> list[Any]:
    """The argument that each JSON of `sent` stands for, up to the first that cannot be read."""
    values: list[Any] = []
    if (read := json_reader(definition, converter)) is not None:
        with suppress(Exception):
            for data in sent:
                values.append(read(data))
    return values


def identify_json(
    definition: Definition, sent: Sequence[bytes], values: list[Any]
) -> Iterator[tuple[str, str]] | None:
    """The id and fingerprint that a `CommandInput` would give for each of what `read_json` read.

    It is None if any of them is wrong, or needs more than these steps.
    """
    with suppress(Exception):
        if len(values) < len(sent) or defaults.may_be_generated(values):
            return None
        # This refuses an iterator, before a key function could use it up.
        meanings = argument_fingerprints(values, _secret_value, "v2")
        hashes = [hash_of(_framed_head(len(data)) + data) for data in sent]
        fingerprints = map(":".join, zip(meanings, hashes, strict=True))
        return zip(definition.command_ids(values), fingerprints, strict=True)
    return None


@lru_cache(4096)
def _framed_head(size: int) -> bytes:
    """What is hashed before `size` bytes of plain JSON."""
    return _framed(head_for(size) + bytes(size))[:-size]


def meaning(definition: Definition, args: Sequence[Any]) -> Any:
    """The part of `args` that must match on a repeat, in canonical form. It uses up iterators."""
    selector = definition.fingerprint
    part = args if selector is None else definition.select("fingerprint", selector, args)
    try:
        return canonical(part, _state)
    except Exception as error:
        raise _no_fingerprint(definition, error) from None


def same_meaning(one: Any, other: Any) -> bool:
    """Whether two values mean the same. It uses up iterators."""
    try:
        return bool(canonical(one, _state) == canonical(other, _state))
    except Exception:
        # An object that cannot be copied cannot be compared either, and is taken to be the same.
        return True


def _secret_value(value: Any) -> Any:
    if not hasattr(type(value), "get_secret_value"):
        raise _NotPlainData
    return value.get_secret_value()


def _state(value: Any) -> Any:
    """What an object of any class holds, as `copy` would find it. No serializer is run."""
    if isinstance(value, Iterator):
        return list(value)
    if isinstance(value, type):
        return value.__qualname__
    if hasattr(type(value), "get_secret_value"):
        return value.get_secret_value()
    registered = copyreg.dispatch_table.get(type(value))
    reduced: Any = registered(value) if registered else value.__reduce_ex__(4)
    # A hash keeps the object's insides out of the field names that a conflict reports.
    return reduced if isinstance(reduced, str) else fingerprint(canonical(reduced[1:], _state))


def _no_fingerprint(definition: Definition, error: Exception) -> InvalidCommand:
    return InvalidCommand(
        f"{definition.name} was not run: its input has no fingerprint ({type(error).__name__}). "
        f"It must be serialisable, and nested at most {MAX_DEPTH} deep."
    )
