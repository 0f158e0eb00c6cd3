"""Gets an activity's arguments as the payloads that were sent, and sends its result as a payload.

The SDK decodes the arguments before any interceptor runs, and encodes the result after the last.
Converting either a second time can change it, so the worker's converter notes the payloads as it
passes them. The user's own interceptors still see the decoded values.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

from temporalio import activity
from temporalio.api.common.v1 import Payload
from temporalio.client import Client, ClientConfig
from temporalio.common import RawValue
from temporalio.converter import PayloadConverter, SerializationContext, WithSerializationContext

from counterfoil.core.typed_converter import quickened
from counterfoil.temporal.sdk_internals import with_payload_converter


@dataclass(slots=True)
class _Conversions:
    args: Sequence[Any]
    payloads: Sequence[Payload]
    result: tuple[Any, Payload] | None = None


# Each activity runs in a task of its own, whose first decoding is that of its arguments.
_CONVERSIONS: ContextVar[_Conversions | None] = ContextVar("counterfoil_payloads", default=None)


def forget_conversions() -> None:
    """Call this before a worker runs, so that its activities inherit nothing from its starter."""
    _CONVERSIONS.set(None)


def payloads_of(args: Sequence[Any], converter: PayloadConverter) -> list[Payload]:
    """The payloads that `args` came from. An argument that an interceptor replaced is converted."""
    noted = _CONVERSIONS.get()
    sent = list(zip(noted.args, noted.payloads, strict=False)) if noted else []
    return [
        sent[i][1] if i < len(sent) and sent[i][0] is arg else converter.to_payloads([arg])[0]
        for i, arg in enumerate(args)
    ]


def as_result(output: Any, payload: Payload) -> Any:
    """What the activity must return for the SDK to send `payload`."""
    if (noted := _CONVERSIONS.get()) is None:
        return RawValue(payload)
    noted.result = (output, payload)
    return output


class _NotingConverter(PayloadConverter, WithSerializationContext):
    def __init__(self, converter: PayloadConverter) -> None:
        self._converter = converter

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        values = self._converter.from_payloads(payloads, type_hints)
        if _CONVERSIONS.get() is None and not activity.in_activity():
            _CONVERSIONS.set(_Conversions(tuple(values), payloads))
        return values

    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        noted = _CONVERSIONS.get()
        if noted and noted.result and len(values) == 1 and values[0] is noted.result[0]:
            return [noted.result[1]]
        return self._converter.to_payloads(values)

    def with_context(self, context: SerializationContext) -> Self:
        # It wraps only converters that give the same payloads in every context.
        return self


class NotingClient(Client):
    """The user's client, but a worker that is made from it gets the noting converter."""

    def __init__(self, client: Client) -> None:
        config = client.config(active_config=True)
        config["plugins"] = []
        super().__init__(**config)
        self._original = client
        converter = _NotingConverter(quickened(client.data_converter.payload_converter))
        self._noting = with_payload_converter(client.data_converter, converter)

    def config(self, *, active_config: bool = False) -> ClientConfig:
        config = self._original.config(active_config=active_config)
        if active_config:
            config["data_converter"] = self._noting
        return config
