"""Makes prepared commands. Nothing here touches the store, Temporal or a destination."""

import os
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict, Unpack

from counterfoil.core.definition import find_definition
from counterfoil.core.errors import InvalidCommand
from counterfoil.delay.model.destination import keyed, to_payloads
from counterfoil.delay.model.ids import NATIVE, Route, check_name, escape, shard_of, to_route
from counterfoil.delay.model.operations import (
    DEFAULT_TENANT,
    Cancel,
    Operation,
    Reschedule,
    Schedule,
)
from counterfoil.delay.model.prepared import (
    Mechanism,
    Mode,
    NativeDelivery,
    Prepared,
    PreparedCommand,
)
from counterfoil.delay.model.times import delivery_time
from counterfoil.engine.codec import StorageCodec
from counterfoil.engine.inputs.reading import CommandInput

RETRY_WINDOW = timedelta(days=7)

Destination = Route | Callable[..., Any] | str


class SubmitOptions(TypedDict, total=False):
    """The options of every command. `by` and `reason` are stored as plain text."""

    request_id: str | None
    retry_until: datetime | None
    by: str | None
    reason: str | None


class TimingOptions(SubmitOptions, total=False):
    at: datetime | None
    after: timedelta | None
    expire_at: datetime | None


class ScheduleOptions(TimingOptions, total=False):
    task_queue: str | None
    key: str | None
    tenant: str


class Preparer:
    """The `prepare` methods of `DelayClient`, which need no connection."""

    def __init__(self, codec: StorageCodec, namespace: str | None) -> None:
        self._codec = codec
        self._namespace = namespace

    async def prepare_schedule(
        self,
        destination: Destination,
        *args: Any,
        mode: Mode = Mode.MANAGED,
        **options: Unpack[ScheduleOptions],
    ) -> Prepared:
        """Prepare a message that runs `destination(*args)` at `at`, or `after` from now.

        With `key`, the message id is `Route(...).message_id(key)`. Without, it is random.

        Args:
            destination: A `Route`, a command or a command's name.
            args: The command's arguments.
            mode: Whether a native delivery may be chosen.
            options: `at` or `after`, `expire_at`, `task_queue`, `key`, `tenant`, `request_id`,
                `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
        """
        _check_options(options, ScheduleOptions)
        route, now = to_route(destination, options.get("task_queue")), datetime.now(UTC)
        name, key = _request_name(options), options.get("key")
        message_id = route.message_id(name if key is None else key)
        deliver_at = delivery_time(options.get("at"), options.get("after"), now)
        context = (self._namespace or "default", None)
        converter = self._codec.converter(context)
        try:
            payloads = to_payloads(converter, args)
        except Exception as error:
            raise InvalidCommand(
                f"The input of {route.command} cannot be serialised ({type(error).__name__})."
            ) from None
        if callable(destination) and (definition := find_definition(destination)):
            received: Sequence[Any] = args
            if callable(definition.key) or any(isinstance(arg, dict) for arg in args):
                # Check the arguments as the worker will decode them. Serialising may have consumed
                # an iterator, and a dict may use the serialised names of its fields.
                received = CommandInput(definition, converter, payloads).checked_args()
            definition.command_id(keyed(definition, received, message_id))
        schedule = Schedule(
            route.command,
            await self._codec.encode_payloads(payloads, context),
            deliver_at,
            options.get("expire_at"),
            options.get("tenant", DEFAULT_TENANT),
        )
        # Only managed messages support a key, an expiry or a tenant.
        can_be_native = (
            key is None and schedule.expire_at is None and schedule.tenant == DEFAULT_TENANT
        )
        if Mode(mode) is Mode.AUTO_FAST and can_be_native and self._namespace:
            queue, _, rest = message_id.split("/")
            return NativeDelivery(
                message_id=f"{queue}/{NATIVE}/{rest}",
                operation=schedule,
                mechanism=_mechanism(route, args),
                **_common_fields(f"{queue}/{NATIVE}", name, options),
            )
        return PreparedCommand(
            message_id=message_id,
            operation=schedule,
            **_common_fields(message_id.rpartition("/")[0], name, options),
        )

    async def prepare_cancel(
        self,
        message_id: str,
        *,
        expected_version: int | None = None,
        **options: Unpack[SubmitOptions],
    ) -> PreparedCommand:
        """Prepare a cancel. With `expected_version`, it applies only to that version.

        Args:
            message_id: The id of a managed message.
            expected_version: Act only if the message has this version.
            options: `request_id`, `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
        """
        return await self.prepare(message_id, Cancel(expected_version), **options)

    async def prepare_reschedule(
        self,
        message_id: str,
        *,
        expected_version: int | None = None,
        **options: Unpack[TimingOptions],
    ) -> PreparedCommand:
        """Prepare a command that changes a message's delivery time to `at`, or `after` from now.

        Args:
            message_id: The id of a managed message.
            expected_version: Act only if the message has this version.
            options: `at` or `after`, `expire_at`, `request_id`, `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
        """
        at = delivery_time(options.pop("at", None), options.pop("after", None), datetime.now(UTC))
        operation = Reschedule(at, options.pop("expire_at", None), expected_version)
        request: Any = options
        return await self.prepare(message_id, operation, **request)

    async def prepare(
        self, message_id: str, operation: Operation, **options: Unpack[SubmitOptions]
    ) -> PreparedCommand:
        """Prepare any operation on a message, such as a `Custom` one.

        Args:
            message_id: The id of a managed message.
            operation: What to do to the message.
            options: `request_id`, `retry_until`, `by` and `reason`.

        Raises:
            InvalidCommand: An argument is wrong, and nothing was queued.
        """
        _check_options(options, SubmitOptions)
        fields = _common_fields(shard_of(message_id), _request_name(options), options)
        return PreparedCommand(message_id=message_id, operation=operation, **fields)


def _check_options(options: SubmitOptions, allowed: Any) -> None:
    if not allowed.__optional_keys__.issuperset(options):
        unknown = options.keys() - allowed.__optional_keys__
        known = ", ".join(sorted(allowed.__optional_keys__))
        raise TypeError(f"Unknown option {min(unknown)}=. There are: {known}")


def _request_name(options: SubmitOptions) -> str:
    given = options.get("request_id")
    if given is not None:
        return check_name("request_id", given)
    # The id starts with the time, so that new ids are adjacent in the store's indexes.
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def _common_fields(shard: str, name: str, options: SubmitOptions) -> dict[str, Any]:
    return {
        "command_id": f"{shard}/{escape(name)}",
        "retry_until": options.get("retry_until") or datetime.now(UTC) + RETRY_WINDOW,
        "by": options.get("by"),
        "reason": options.get("reason"),
    }


def _mechanism(route: Route, args: tuple[Any, ...]) -> Mechanism:
    if not route.broker_delay:
        return Mechanism.TEMPORAL
    from counterfoil.connectors.pulsar import PulsarMessage

    if len(args) != 1 or not isinstance(args[0], PulsarMessage):
        raise InvalidCommand("A route with broker_delay=True takes one PulsarMessage.")
    return Mechanism.PULSAR
