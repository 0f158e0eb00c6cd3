"""Routes and ids. Each id contains its shard's name, so a cancel needs only the message id."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from counterfoil.core import ids
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import InvalidCommand

MAX_NAME = 200
MAX_ID = 800
MAX_PARTITIONS = 64
NATIVE = "native"

_PLAIN = re.compile(r"[A-Za-z0-9_.~@-]+")
_PART = r"[A-Za-z0-9_.~%:@-]+"
_ID = re.compile(rf"({_PART})/(0|[1-9][0-9]?|{NATIVE})/{_PART}")


class NotManaged(InvalidCommand):
    """The id belongs to a native delivery, which cannot be cancelled, rescheduled or read."""


def check_name(what: str, value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME or not value.isprintable():
        raise InvalidCommand(
            f"{what} must be printable text of 1 to {MAX_NAME} characters, not {value!r:.60}"
        )
    return value


def escape(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else quote(text, safe="@")


def split_id(value: object) -> tuple[str, str]:
    """The escaped task queue and the partition of a message id or a command id."""
    found = _ID.fullmatch(value) if isinstance(value, str) and len(value) <= MAX_ID else None
    if found is None:
        raise InvalidCommand(
            f"{value!r:.80} is not an id of a delayed message or command. One looks like"
            f" orders/0/send-reminder:A-1001 and has at most {MAX_ID} characters."
        )
    return found[1], found[2]


def is_native(any_id: str) -> bool:
    return split_id(any_id)[1] == NATIVE


def shard_of(any_id: str) -> str:
    queue, partition = split_id(any_id)
    if partition == NATIVE:
        raise NotManaged(
            f"{any_id} is a native delivery, so cancel, reschedule and queries do not apply"
            " to it. Schedule without AUTO_FAST to keep them."
        )
    return f"{queue}/{partition}"


def id_range(task_queue: str) -> tuple[str, str]:
    """The bounds between which every id and shard of `task_queue` sorts."""
    return f"{escape(task_queue)}/", f"{escape(task_queue)}0"


def task_queue_of(shard_or_id: str) -> str:
    return unquote(shard_or_id.partition("/")[0])


@dataclass(frozen=True, slots=True, init=False)
class Route:
    """The destination of messages: a command, and the task queue of the workers that have it.

    Args:
        command: The command, or its name.
        task_queue: The task queue of the workers that have the command.
        partitions: How many shards share the route's messages. It affects `message_id`, so use the
            same number wherever an id is made from a key.
        broker_delay: Declares that the command is a Pulsar publish, and that every subscription of
            its topic is shared or key-shared. `AUTO_FAST` may then let Pulsar hold the message.

    Raises:
        InvalidCommand: A name is invalid, or `partitions` is not 1 to 64.
    """

    command: str
    task_queue: str
    partitions: int
    broker_delay: bool

    def __init__(
        self,
        command: Callable[..., Any] | str,
        task_queue: str,
        *,
        partitions: int = 1,
        broker_delay: bool = False,
    ) -> None:
        if not isinstance(command, str):
            command = definition_of(command).name
        try:
            ids.check_name(command)
        except ValueError as error:
            raise InvalidCommand(str(error)) from None
        if type(partitions) is not int or not 1 <= partitions <= MAX_PARTITIONS:
            raise InvalidCommand(f"partitions must be 1 to {MAX_PARTITIONS}, not {partitions!r}")
        object.__setattr__(self, "command", command)
        object.__setattr__(self, "task_queue", check_name("task_queue", task_queue))
        object.__setattr__(self, "partitions", partitions)
        object.__setattr__(self, "broker_delay", broker_delay)

    def message_id(self, key: str) -> str:
        """Return the id that a message gets when it is scheduled on this route with `key`.

        Args:
            key: The `key` that is passed to `schedule`.

        Raises:
            InvalidCommand: The key is empty, too long or not printable text.
        """
        name = f"{self.command}:{escape(check_name('key', key))}"
        partition = 0
        if self.partitions > 1:
            partition = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % self.partitions
        message_id = f"{escape(self.task_queue)}/{partition}/{name}"
        if len(message_id) > MAX_ID:
            raise InvalidCommand(f"The key makes an id of over {MAX_ID} characters: hash it.")
        return message_id


def to_route(destination: Route | Callable[..., Any] | str, task_queue: str | None) -> Route:
    if isinstance(destination, Route):
        if task_queue not in (None, destination.task_queue):
            raise InvalidCommand("task_queue= differs from the route's own. Leave it out.")
        return destination
    if task_queue is None:
        raise InvalidCommand("Give task_queue=: that of the workers that have this command.")
    return Route(destination, task_queue)
