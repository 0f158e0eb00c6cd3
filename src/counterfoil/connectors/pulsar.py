"""Publish to Pulsar, now or with `deliver_at`, through the official client."""

import asyncio
import math
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field, field_validator

from counterfoil.common.logs import log
from counterfoil.connectors.framework.config import Connection
from counterfoil.connectors.framework.provider import Call, Provider, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.brokers import (
    PublishConfig,
    headers_of,
    payload_of,
    publish_guarantees,
    resolve_from_thread,
    topic_of,
    utf8,
)
from counterfoil.core.outcomes import AmbiguousOutcome, RetryableFailure, TerminalFailure

__all__ = ["Pulsar", "PulsarMessage", "PulsarReceipt"]

_TOPIC = r"(persistent://)?([\w.=:-]+/[\w.=:-]+/)?[\w.=:-]{1,255}"
# After a dropped connection, the client waits about 100 ms before it reconnects and resends.
_WATCH_SECONDS = 0.01


@dataclass(frozen=True)
class PulsarMessage:
    """A message to publish.

    Attributes:
        value: Text, JSON data, or None for a tombstone. The config's `format` makes it bytes.
        topic: By default, the config's.
        key: Picks the partition. Pulsar's client treats an empty key as none.
        properties: The names `counterfoil-key` and `counterfoil-id` are reserved.
        deliver_at: A time with a time zone, before which shared and key-shared subscriptions
            do not get the message. Other subscriptions get it at once.
        id: Your name for the message. It is sent as the property `counterfoil-id`.
    """

    value: Any
    topic: str | None = None
    key: str | None = None
    properties: dict[str, str] = field(default_factory=dict)
    deliver_at: datetime | None = None
    id: str | None = None


@dataclass(frozen=True)
class PulsarReceipt:
    """Where Pulsar stored a message. `message_id` has the form `ledger:entry:partition`."""

    topic: str
    message_id: str


class PulsarConnection(Connection):
    """A broker's address and credentials, and how it is configured."""

    _tuning = (*Connection._tuning, "delivery_tick")

    url: str = Field(description="pulsar://host:6650 or pulsar+ssl://host:6651")
    token: Secret | None = None
    ca_file: str | None = Field(None, description="Certificates to trust, for pulsar+ssl")
    deduplication: bool = Field(
        False, description="The broker deduplicates these topics. If not, it may store two copies"
    )
    delivery_tick: timedelta = Field(
        timedelta(seconds=1),
        ge=timedelta(0),
        description="How early the broker may deliver. It is added to deliver_at",
    )
    max_concurrency: int = Field(1000, ge=1, le=1000, description="Calls in flight at once")

    @field_validator("url")
    @classmethod
    def _is_a_broker(cls, url: str) -> str:
        if not re.fullmatch(r"pulsar(\+ssl)?://[\w.:,\[\]-]+/?", url):
            raise ValueError("write pulsar://host:port or pulsar+ssl://host:port, with no password")
        return url


class Pulsar(Provider):
    """Apache Pulsar. Its client can resend by itself, so the broker should deduplicate."""

    name = "pulsar"
    connection_type = PulsarConnection
    requires = ("pulsar",)
    install = "counterfoil[pulsar]"

    connection: PulsarConnection

    def start(self) -> None:
        """Create the client, and warn if the broker is not declared to deduplicate."""
        import pulsar

        if not self.connection.deduplication:
            log.warning(
                "Pulsar's client resends when a topic moves, so one publish can store two copies. "
                "Turn on the broker's deduplication, then set `deduplication` on the connection."
            )
        token, level = self.connection.token, pulsar.LoggerLevel.Error
        self._producers: dict[str, asyncio.Task[Any]] = {}
        self._watchers: set[asyncio.Task[None]] = set()
        self._client = pulsar.Client(
            self.connection.url,
            authentication=pulsar.AuthenticationToken(token.reveal()) if token else None,
            operation_timeout_seconds=math.ceil(self.connection.timeout / 2),
            connection_timeout_ms=math.ceil(self.connection.timeout * 500),
            tls_trust_certs_file_path=self.connection.ca_file,
            tls_validate_hostname=True,
            # The client logs to stdout by default. A Python logger in its place can crash the
            # interpreter at exit.
            logger=pulsar.FileLogger(level, "/dev/stderr")
            if os.name == "posix"
            else pulsar.ConsoleLogger(level),
        )

    async def close(self) -> None:
        """Close the client and its producers."""
        import pulsar

        await asyncio.gather(*self._producers.values(), return_exceptions=True)
        with suppress(pulsar.PulsarException):
            await asyncio.to_thread(self._client.close)
        await asyncio.gather(*self._watchers)

    @operation("publish", proves=publish_guarantees)
    async def publish(
        self, input: PulsarMessage, config: PublishConfig, call: Call
    ) -> PulsarReceipt:
        """Publish one message, and wait until the broker has stored it."""
        topic = topic_of(input.topic, config)
        if not re.fullmatch(_TOPIC, topic, re.ASCII):
            raise TerminalFailure(
                "nothing was sent: write the topic as name or persistent://tenant/namespace/name"
            )
        payload = payload_of(input.value, config)
        if input.key is not None:
            utf8(input.key, "the key")
        options = {
            "properties": headers_of(input.properties, input.id, call),
            "partition_key": input.key,
            "deliver_at": _milliseconds(input.deliver_at, self.connection.delivery_tick),
        }
        producer = await self._producer(topic, call)

        report: asyncio.Future[tuple[str, str]] = asyncio.get_running_loop().create_future()

        def sent(result: Any, at: Any) -> None:
            place = f"{at.ledger_id()}:{at.entry_id()}:{at.partition()}"
            resolve_from_thread(report, (result.name, place))

        producer.send_async(payload, sent, **options)
        # The watcher is a task of its own, so that it goes on if this one is cancelled.
        deadline = time.monotonic() + call.time_left(self.connection.timeout) * 0.95
        watcher = asyncio.create_task(self._close_if_disconnected(producer, report, deadline))
        self._watchers.add(watcher)
        watcher.add_done_callback(self._watchers.discard)
        await asyncio.wait([report], timeout=deadline - time.monotonic())

        result, message_id = report.result() if report.done() else ("Timeout", "")
        if result == "Ok":
            return PulsarReceipt(topic, message_id)
        if result == "MessageTooBig":
            raise TerminalFailure("nothing was sent: the message is over the broker's size limit")
        if result in ("ProducerQueueIsFull", "MemoryBufferIsFull"):
            raise RetryableFailure("nothing was sent: the producer's queue is full")
        cause = "the connection dropped" if result == "AlreadyClosed" else result
        raise AmbiguousOutcome(f"Pulsar may have the message: no receipt came ({cause})")

    async def _producer(self, topic: str, call: Call) -> Any:
        """Return the topic's producer, and open a new one if it is not connected."""
        import pulsar

        opening = self._producers.get(topic)
        if opening is None or (opening.done() and not _connected(opening)):
            opening = asyncio.create_task(asyncio.to_thread(self._open, topic, opening))
            # Read the task's error, or asyncio logs it when every caller has stopped waiting.
            opening.add_done_callback(_connected)
            self._producers[topic] = opening
        if not opening.done():
            await asyncio.wait([opening], timeout=call.time_left(1e9) / 2)
        error = opening.exception() if opening.done() else TimeoutError()
        if error is None:
            return opening.result()
        message = f"nothing was sent: cannot publish to {topic} ({type(error).__name__})"
        if isinstance(error, pulsar.InvalidTopicName | pulsar.TopicTerminated):
            raise TerminalFailure(message)
        raise RetryableFailure(f"{message}; check the connection, and that the topic exists")

    def _open(self, topic: str, earlier: "asyncio.Task[Any] | None") -> Any:
        if earlier and not earlier.cancelled() and not earlier.exception():
            _close(earlier.result())
        # Batching is off because a batch would ignore `deliver_at`.
        return self._client.create_producer(
            topic,
            send_timeout_millis=math.ceil(self.connection.timeout * 1000),
            batching_enabled=False,
            block_if_queue_full=False,
        )

    async def _close_if_disconnected(
        self, producer: Any, report: "asyncio.Future[Any]", deadline: float
    ) -> None:
        """Close the producer at the deadline, or when it disconnects and would resend.

        The client has no setting that stops a resend. This cannot catch every one: when a
        broker hands a topic over to another, the client reconnects with no delay.
        """
        while time.monotonic() < deadline:
            await asyncio.wait([report], timeout=_WATCH_SECONDS)
            if report.done():
                return
            if not (self.connection.deduplication or producer.is_connected()):
                break
        await asyncio.to_thread(_close, producer)


def _connected(opening: "asyncio.Task[Any]") -> bool:
    return not opening.cancelled() and not opening.exception() and opening.result().is_connected()


def _close(producer: Any) -> None:
    import pulsar

    with suppress(pulsar.PulsarException):
        producer.close()


def _milliseconds(moment: datetime | None, tick: timedelta) -> int | None:
    """`moment` plus `tick` in epoch milliseconds, rounded up so that it is never early."""
    if moment is None:
        return None
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise TerminalFailure("nothing was sent: deliver_at must be a datetime with a time zone")
    since_epoch = moment - datetime(1970, 1, 1, tzinfo=UTC) + tick
    return max(1, -(-since_epoch // timedelta(milliseconds=1)))
