"""Completes awaits from the replies on a Kafka topic."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from temporalio.client import Client

from counterfoil.awaits.envelope import MAX_ANSWER_BYTES, Envelope, parse_json, read_envelope
from counterfoil.awaits.feature import AwaitsFeature
from counterfoil.awaits.rules import Via
from counterfoil.awaits.service import AwaitService
from counterfoil.awaits.tokens import BadToken
from counterfoil.awaits.views import KEPT
from counterfoil.common.logs import describe, log
from counterfoil.common.loops import backoff
from counterfoil.connectors.framework.config import read_config
from counterfoil.connectors.kafka import KafkaConnection, client_settings
from counterfoil.temporal.worker.installation import Installation

__all__ = ["kafka_replies"]

_POLL_SECONDS = 0.2
_LONGEST_PAUSE = 5.0
_MAX_PENDING = 200
_Call = Callable[..., Any]


class _Position(NamedTuple):
    partition: int
    offset: int
    await_id: str | None


@asynccontextmanager
async def kafka_replies(
    client: Client, connection: Mapping[str, Any], *, topic: str, group: str
) -> AsyncIterator[None]:
    """Read replies for as long as the block runs.

    An offset moves only once its reply's outcome is durable. A reply that is refused is logged by
    its position, and passed over.

    Args:
        client: A client that has a `CounterfoilPlugin`.
        connection: The settings of a `kafka` binding's connection.
        topic: The topic on which replies arrive.
        group: The consumer group.

    Raises:
        ValueError: The client does not have the plugin.
    """
    from confluent_kafka import Consumer

    if (installation := Installation.of(client)) is None:
        raise ValueError("kafka_replies needs a client that has a CounterfoilPlugin.")
    service = AwaitService(
        client, installation.engine(client), installation.feature(AwaitsFeature).tokens
    )
    settings = {
        "logger": logging.getLogger("counterfoil.kafka"),
        **client_settings(read_config(KafkaConnection, connection)),
        "group.id": group,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": True,
        "enable.auto.offset.store": False,
    }
    async with AsyncExitStack() as stack:
        await service.store.open()
        stack.push_async_callback(service.store.close)
        # One thread, so that closing waits for a poll that is under way.
        thread = stack.enter_context(ThreadPoolExecutor(1, "counterfoil-replies"))

        async def call(fn: Callable[..., Any], *args: Any) -> Any:
            return await asyncio.get_running_loop().run_in_executor(thread, fn, *args)

        consumer = Consumer(settings)
        stack.push_async_callback(call, consumer.close)
        consumer.subscribe([topic])
        task = asyncio.create_task(_Replies(service, consumer, topic, call).read())
        stack.push_async_callback(asyncio.wait, [task])
        stack.callback(task.cancel)
        yield


class _Replies:
    """Stores replies side by side, so that a locked or damaged await delays only its own."""

    def __init__(self, service: AwaitService, consumer: Any, topic: str, call: _Call) -> None:
        self._service, self._consumer, self._topic, self._call = service, consumer, topic, call
        # The replies that are not durable yet, in the order in which they came.
        self._pending: dict[asyncio.Task[None], _Position] = {}
        # By partition: the offset after the last reply read, and the offset stored for commit.
        self._read_to: dict[int, int] = {}
        self._stored: dict[int, int] = {}

    async def read(self) -> None:
        from confluent_kafka import KafkaException

        try:
            while True:
                try:
                    await self._store_offsets()
                    if len(self._pending) >= _MAX_PENDING:
                        await asyncio.wait(self._pending, return_when=asyncio.FIRST_COMPLETED)
                    elif (message := await self._call(self._consumer.poll, _POLL_SECONDS)) is None:
                        continue
                    elif message.error():
                        raise KafkaException(message.error())
                    else:
                        self._start(message)
                except KafkaException as error:
                    name = error.args[0].name()
                    log.warning("Reading replies from %s goes on, after %s", self._topic, name)
                    await asyncio.sleep(1)
        finally:
            with suppress(KafkaException):
                await self._store_offsets()
            for task in self._pending:
                task.cancel()
            await asyncio.gather(*self._pending, return_exceptions=True)

    def _start(self, message: Any) -> None:
        partition, offset = message.partition(), message.offset()
        self._read_to[partition] = offset + 1
        place = f"{self._topic} partition {partition} offset {offset}"
        try:
            envelope = _envelope(message.value() or b"", message.key())
        except ValueError as error:
            log.warning("The reply at %s was passed over: %s", place, error)
            return
        id = envelope.id
        if id is None and envelope.token is not None:
            with suppress(BadToken):
                id, _ = self._service.tokens.read(envelope.token)
        earlier = [task for task, other in self._pending.items() if other.await_id == id]
        task = asyncio.create_task(self._take(envelope, place, earlier[-1:]))
        self._pending[task] = _Position(partition, offset, id)

    async def _take(
        self, envelope: Envelope, place: str, earlier: list[asyncio.Task[None]]
    ) -> None:
        # The first reply to an await wins, so the replies to one await keep their order.
        if earlier:
            await asyncio.wait(earlier)
        for pause in backoff(0.1, _LONGEST_PAUSE):
            try:
                done = await self._service.complete(envelope, Via.KAFKA)
                break
            except Exception as error:
                log.warning("The reply at %s will be tried again: %s", place, describe(error))
                await asyncio.sleep(pause)
        if done.result not in KEPT:
            log.warning("The reply at %s was passed over: %s", place, done.message)

    async def _store_offsets(self) -> None:
        """Move each partition's offset up to its first reply that is not durable."""
        from confluent_kafka import TopicPartition

        self._pending = {task: at for task, at in self._pending.items() if not task.done()}
        for partition, end in self._read_to.items():
            waiting = [at.offset for at in self._pending.values() if at.partition == partition]
            if (offset := min([end, *waiting])) != self._stored.get(partition):
                self._stored[partition] = offset
                # This fails if the partition has moved. Its new reader finds duplicates.
                offsets = [TopicPartition(self._topic, partition, offset)]
                await self._call(partial(self._consumer.store_offsets, offsets=offsets))


def _envelope(value: bytes, key: bytes | None) -> Envelope:
    if len(value) > 2 * MAX_ANSWER_BYTES:
        raise ValueError(f"it is over {MAX_ANSWER_BYTES} bytes")
    given = parse_json(value)
    if key and isinstance(given, dict) and not given.keys() & {"id", "step", "token"}:
        given["id"] = key.decode(errors="replace")
    return read_envelope(given)
