"""The operations that a command can ask for. Each validates its fields when it is created."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from types import MappingProxyType
from typing import Any, ClassVar

from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.ids import check_name
from counterfoil.delay.model.times import check_time, from_micros, to_micros

DEFAULT_TENANT = "default"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _check_window(deliver_at: datetime, expire_at: datetime | None) -> None:
    deliver_at = check_time("at", deliver_at)
    if expire_at is not None and check_time("expire_at", expire_at) <= deliver_at:
        raise InvalidCommand(
            f"INVALID_DELIVERY_WINDOW: expire_at ({expire_at.isoformat()}) must be later than"
            f" the delivery time ({deliver_at.isoformat()})"
        )


def _check_count(what: str, value: object) -> None:
    if type(value) is not int or not 0 < value < 2**31:
        raise InvalidCommand(f"{what} must be a whole number from 1, not {value!r:.40}")


@dataclass(frozen=True, slots=True)
class Schedule:
    """Creates a message. `body` holds its arguments, encoded by the converter and codec."""

    name: ClassVar[str] = "schedule"
    route: str
    body: str
    deliver_at: datetime
    expire_at: datetime | None = None
    tenant: str = DEFAULT_TENANT

    def __post_init__(self) -> None:
        check_name("the command's name", self.route)
        check_name("tenant", self.tenant)
        if not isinstance(self.body, str) or _UNSTORABLE.search(self.body):
            raise InvalidCommand("The body is not encoded text.")
        _check_window(self.deliver_at, self.expire_at)


@dataclass(frozen=True, slots=True)
class Cancel:
    """The operation that cancels a waiting message, or discards a dead letter.

    Args:
        expected_version: Act only if the message has this version.

    Raises:
        InvalidCommand: `expected_version` is not a positive whole number.
    """

    name: ClassVar[str] = "cancel"
    expected_version: int | None = None

    def __post_init__(self) -> None:
        if self.expected_version is not None:
            _check_count("expected_version", self.expected_version)


@dataclass(frozen=True, slots=True)
class Reschedule:
    """The operation that gives a waiting message a new delivery time.

    Args:
        deliver_at: The new delivery time, with a time zone.
        expire_at: The new expiry. By default, the message keeps the one that it has.
        expected_version: Act only if the message has this version.

    Raises:
        InvalidCommand: A time or the version is invalid, or `expire_at` is not after `deliver_at`.
    """

    name: ClassVar[str] = "reschedule"
    deliver_at: datetime
    expire_at: datetime | None = None
    expected_version: int | None = None

    def __post_init__(self) -> None:
        _check_window(self.deliver_at, self.expire_at)
        if self.expected_version is not None:
            _check_count("expected_version", self.expected_version)


@dataclass(frozen=True, slots=True)
class Replay:
    """Sends a dead letter again. It names the failed generation, so a repeat does nothing."""

    name: ClassVar[str] = "replay"
    generation: int
    expire_at: datetime | None = None

    def __post_init__(self) -> None:
        _check_count("generation", self.generation)
        if self.expire_at is not None:
            check_time("expire_at", self.expire_at)


@dataclass(frozen=True, slots=True)
class Custom:
    """An operation that the workers register with `DelayOptions(operations=...)`.

    Args:
        name: The name under which the operation is registered.
        fields: The operation's parameters, which are passed to its function.

    Raises:
        InvalidCommand: The name is invalid or built in, or a field has an unsupported type.
    """

    name: str
    fields: Mapping[str, str | int | bool | None]

    def __post_init__(self) -> None:
        if check_name("the operation's name", self.name) in _BUILT_IN:
            raise InvalidCommand(f"{self.name!r} is a built-in operation; choose another name.")
        if not isinstance(self.fields, Mapping) or not all(
            isinstance(key, str) and isinstance(value, str | int | None)
            for key, value in self.fields.items()
        ):
            raise InvalidCommand(
                "The fields of an operation are text, whole numbers, booleans or None, by name."
            )


Operation = Schedule | Cancel | Reschedule | Replay | Custom

_BUILT_IN: Mapping[str, type[Schedule | Cancel | Reschedule | Replay]] = MappingProxyType(
    {"schedule": Schedule, "cancel": Cancel, "reschedule": Reschedule, "replay": Replay}
)
_TIMES = ("deliver_at", "expire_at")


def to_fields(operation: Operation) -> dict[str, Any]:
    if isinstance(operation, Custom):
        return dict(operation.fields)
    fields = {}
    for name in operation.__slots__:
        if (value := getattr(operation, name)) is not None:
            fields[name] = to_micros(value) if name in _TIMES else value
    return fields


def from_fields(name: str, fields: dict[str, Any]) -> Operation:
    if name not in _BUILT_IN:
        return Custom(name, fields)
    values = dict(fields)
    for key in _TIMES:
        if key in values:
            values[key] = from_micros(values[key])
    return _BUILT_IN[name](**values)
