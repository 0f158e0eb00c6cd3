"""Publish to Kafka, through librdkafka."""

import asyncio
import logging
import re
import threading
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from counterfoil.connectors.framework.config import ConfigError, Connection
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

if TYPE_CHECKING:
    from confluent_kafka import Producer

__all__ = ["Kafka", "KafkaMessage", "KafkaReceipt"]

# The errors in these two sets come before a broker appends the batch. After any other, the
# outcome is unknown.
_RETRYABLE = frozenset(
    {
        "_QUEUE_FULL",
        "_INVALID_DIFFERENT_RECORD",
        "NOT_ENOUGH_REPLICAS",
        "TOPIC_AUTHORIZATION_FAILED",
        "CLUSTER_AUTHORIZATION_FAILED",
        # These refuse a whole batch, so the message may be accepted in another batch.
        "INVALID_MSG",
        "MSG_SIZE_TOO_LARGE",
        "RECORD_LIST_TOO_LARGE",
    }
)
_TERMINAL = frozenset({"INVALID_RECORD", "TOPIC_EXCEPTION"})

_LONGEST_BACKOFF_MS = 300_000
_SEND_ONCE = {
    "acks": "all",
    "enable.idempotence": False,
    "retries": 0,
    # After NOT_LEADER, which can follow an append, librdkafka resends whatever `retries` says.
    # A backoff that outlasts the message makes it expire instead.
    "retry.backoff.ms": _LONGEST_BACKOFF_MS,
    "retry.backoff.max.ms": _LONGEST_BACKOFF_MS,
    "topic.metadata.refresh.fast.interval.ms": 100,
}
_RESERVED = frozenset(
    {
        *_SEND_ONCE,
        "bootstrap.servers",
        "delivery.report.only.error",
        "delivery.timeout.ms",
        "message.send.max.retries",
        "message.timeout.ms",
        "metadata.broker.list",
        "request.required.acks",
        "test.mock.num.brokers",
        "transactional.id",
    }
)
_SENSITIVE = re.compile(r"password|passphrase|secret|key\.pem|oauthbearer\.config")
_TOPIC_CHECK_SECONDS = 1.0


@dataclass(frozen=True)
class KafkaMessage:
    """A message to publish.

    Attributes:
        value: Text, JSON data, or None for a tombstone. The config's `format` makes it bytes.
        topic: By default, the config's.
        key: Picks the partition.
        headers: The names `counterfoil-key` and `counterfoil-id` are reserved.
        id: Your name for the message. It is sent as the header `counterfoil-id`.
    """

    value: Any
    topic: str | None = None
    key: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True)
class KafkaReceipt:
    """Where Kafka stored a message."""

    topic: str
    partition: int
    offset: int


class KafkaConnection(Connection):
    """A cluster's address, and settings for librdkafka."""

    bootstrap_servers: str = Field(pattern=r"\S", description="host:port, with commas between")
    settings: dict[str, str | bool | int | float] = Field(
        default_factory=dict, description="librdkafka's settings, such as security.protocol"
    )
    secrets: dict[str, Secret] = Field(
        default_factory=dict, description="Settings that are secret, such as sasl.password"
    )
    timeout: float = Field(30, ge=0.1, le=200, description="Seconds that one call may take")
    max_concurrency: int = Field(1000, ge=1, le=10_000, description="Calls in flight at once")

    @model_validator(mode="after")
    def _settings_are_safe(self) -> Self:
        for name in (*self.settings, *self.secrets):
            if name.removeprefix("topic.") in _RESERVED or name in _RESERVED:
                raise ValueError(f"the connector sets {name} itself, to send once; remove it")
            if name in self.settings and _SENSITIVE.search(name):
                raise ValueError(f"move {name} to `secrets`, as env:NAME or file:PATH")
        return self


def client_settings(connection: KafkaConnection) -> dict[str, Any]:
    """What any librdkafka client needs to reach the cluster. It holds the secrets' values."""
    revealed = {name: secret.reveal() for name, secret in connection.secrets.items()}
    return {**connection.settings, **revealed, "bootstrap.servers": connection.bootstrap_servers}


class Kafka(Provider):
    """Apache Kafka, and brokers that speak its protocol."""

    name = "kafka"
    connection_type = KafkaConnection
    requires = ("confluent_kafka",)
    install = "counterfoil[kafka]"

    connection: KafkaConnection
    _producer: "Producer"

    def start(self) -> None:
        """Create the producer. Raises `ConfigError` if librdkafka refuses a setting."""
        from confluent_kafka import KafkaException, Producer

        self._topic_checks: dict[str, asyncio.Task[str | None]] = {}
        self._checked_until: dict[str, float] = {}
        self._stopping = threading.Event()
        settings = client_settings(self.connection)
        try:
            self._producer = Producer(
                {
                    # By default, a producer has the broker create a mistyped topic.
                    "allow.auto.create.topics": False,
                    **settings,
                    **_SEND_ONCE,
                    "message.timeout.ms": int(self.connection.timeout * 1000),
                    "logger": logging.getLogger("counterfoil.kafka"),
                }
            )
        except KafkaException as error:
            cause = error.args[0].str()
            for name in self.connection.secrets:
                cause = cause.replace(settings[name], "***")
            raise ConfigError(f"librdkafka refused the connection's settings: {cause}") from None
        self._poller = threading.Thread(target=self._poll, name="counterfoil-kafka", daemon=True)
        self._poller.start()

    async def close(self) -> None:
        """Stop the producer, and drop the messages that it has not sent."""
        await asyncio.gather(*self._topic_checks.values(), return_exceptions=True)
        await asyncio.to_thread(self._stop)

    @operation("publish", proves=publish_guarantees)
    async def publish(self, input: KafkaMessage, config: PublishConfig, call: Call) -> KafkaReceipt:
        """Publish one message, and wait until all in-sync replicas have it."""
        from confluent_kafka import KafkaException

        topic = topic_of(input.topic, config)
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic) or topic in (".", ".."):
            raise TerminalFailure(
                "nothing was sent: a Kafka topic is 1 to 249 letters, digits, '.', '_' and '-'"
            )
        value = payload_of(input.value, config)
        key = None if input.key is None else utf8(input.key, "the key")
        headers = headers_of(input.headers, input.id, call)
        await self._require_topic(topic, call)

        loop = asyncio.get_running_loop()
        report: asyncio.Future[tuple[Any, Any]] = loop.create_future()
        try:
            self._producer.produce(
                topic,
                value,
                key,
                headers=[(name, text.encode()) for name, text in headers.items()],
                on_delivery=lambda error, sent: resolve_from_thread(report, (error, sent)),
            )
        except BufferError:
            raise RetryableFailure("nothing was sent: the producer's queue is full") from None
        except KafkaException as error:
            name = error.args[0].name()
            if name == "MSG_SIZE_TOO_LARGE":
                raise TerminalFailure(
                    "nothing was sent: the message is over the setting message.max.bytes"
                ) from None
            raise RetryableFailure(f"nothing was sent: the producer answered {name}") from None

        # A message must not be sent after its deadline, even if this task is cancelled.
        seconds = call.time_left(self.connection.timeout + 5) * 0.95
        purge = loop.call_later(seconds, self._purge_queue)
        report.add_done_callback(lambda _: purge.cancel())
        await asyncio.wait([report], timeout=seconds)
        if not report.done():
            self._checked_until.clear()
            raise AmbiguousOutcome("Kafka did not acknowledge the message before the deadline")
        failure, sent = report.result()
        if failure is not None:
            self._checked_until.clear()
            raise _failure(failure.name())
        return KafkaReceipt(topic, sent.partition(), sent.offset())

    async def _require_topic(self, topic: str, call: Call) -> None:
        """Check the topic first, because a message that expires in the queue is left unknown."""
        if time.monotonic() < self._checked_until.get(topic, 0):
            return
        if topic not in self._topic_checks:
            self._topic_checks[topic] = asyncio.create_task(self._topic_problem(topic))
        check = self._topic_checks[topic]
        await asyncio.wait([check], timeout=call.time_left(1e9) / 2)
        if problem := check.result() if check.done() else "no answer in time":
            raise RetryableFailure(
                f"nothing was sent: cannot reach topic {topic} ({problem}); "
                "check the connection, and that the topic exists"
            )

    async def _topic_problem(self, topic: str) -> str | None:
        from confluent_kafka import KafkaException

        try:
            cluster = await asyncio.to_thread(
                self._producer.list_topics, topic, self.connection.timeout / 2
            )
        except KafkaException as error:
            return str(error.args[0].name())
        finally:
            del self._topic_checks[topic]
        if refusal := cluster.topics[topic].error:
            return str(refusal.name())
        self._checked_until[topic] = time.monotonic() + _TOPIC_CHECK_SECONDS
        return None

    def _purge_queue(self) -> None:
        # librdkafka cannot take back one message, so all that are queued become unknown.
        if not self._stopping.is_set():
            self._producer.purge(in_queue=True, in_flight=False, blocking=False)

    def _poll(self) -> None:
        while not self._stopping.is_set():
            self._producer.poll(0.1)

    def _stop(self) -> None:
        self._stopping.set()
        self._poller.join()
        self._producer.purge()
        self._producer.flush(0)
        del self._producer  # Its destructor blocks, so let it run in this thread.


def _failure(name: str) -> Exception:
    if name in _TERMINAL:
        return TerminalFailure(f"Kafka refused the message: {name}")
    if name in _RETRYABLE:
        return RetryableFailure(f"Kafka did not take the message: {name}")
    return AmbiguousOutcome(f"Kafka may have the message: {name}")
