"""Completes awaits from the replies on a Kafka topic."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from temporalio.client import Client

from counterfoil.awaits.envelope import MAX_ANSWER_BYTES, Envelope, parse_json, read_envelope
from counterfoil.awaits.feature import AwaitsFeature
from counterfoil.awaits.rules import AnswerResult, Via
from counterfoil.awaits.service import AwaitService
from counterfoil.common.logs import describe, log
from counterfoil.connectors.framework.config import read_config
from counterfoil.connectors.kafka import KafkaConnection, client_settings
from counterfoil.temporal.worker.installation import Installation

__all__ = ["kafka_replies"]

_POLL_SECONDS = 0.2
_LONGEST_PAUSE = 5.0
_TAKEN = (AnswerResult.COMPLETED, AnswerResult.EARLY, AnswerResult.DUPLICATE)


@asynccontextmanager
async def kafka_replies(
    client: Client, connection: Mapping[str, Any], *, topic: str, group: str
) -> AsyncIterator[None]:
    """Read replies for as long as the block runs. `client` must have the plugin.

    An offset moves only once its reply's outcome is durable. A reply that is refused is logged by
    its position, and passed over.
    """
    from confluent_kafka import Consumer

    if (installation := Installation.of(client)) is None:
        raise ValueError("kafka_replies needs a client that has a CounterfoilPlugin.")
    desk = AwaitService(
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
        await desk.store.open()
        stack.push_async_callback(desk.store.close)
        # One thread, so that closing waits for a poll that is under way.
        thread = stack.enter_context(ThreadPoolExecutor(1, "counterfoil-replies"))

        async def call(fn: Callable[..., Any], *args: Any) -> Any:
            return await asyncio.get_running_loop().run_in_executor(thread, fn, *args)

        consumer = Consumer(settings)
        stack.push_async_callback(call, consumer.close)
        consumer.subscribe([topic])
        task = asyncio.create_task(_read(desk, consumer, topic, call))
        stack.push_async_callback(asyncio.wait, [task])
        stack.callback(task.cancel)
        yield


async def _read(desk: AwaitService, consumer: Any, topic: str, call: Callable[..., Any]) -> None:
    from confluent_kafka import KafkaException

    while True:
        try:
            message = await call(consumer.poll, _POLL_SECONDS)
            if message is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            await _take(desk, message)
            # This fails if the partition has moved. Its new reader finds a duplicate.
            await call(consumer.store_offsets, message)
        except KafkaException as error:
            log.warning("Reading replies from %s goes on, after %s", topic, error.args[0].name())
            await asyncio.sleep(1)


async def _take(desk: AwaitService, message: Any) -> None:
    place = f"{message.topic()} partition {message.partition()} offset {message.offset()}"
    try:
        envelope = _envelope(message.value() or b"", message.key())
    except ValueError as error:
        log.warning("The reply at %s was passed over: %s", place, error)
        return
    pause = 0.1
    while True:
        try:
            done = await desk.complete(envelope, Via.KAFKA)
            break
        except Exception as error:
            log.warning("The reply at %s will be tried again: %s", place, describe(error))
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)
    if done.result not in _TAKEN:
        log.warning("The reply at %s was passed over: %s", place, done.message)


def _envelope(value: bytes, key: bytes | None) -> Envelope:
    if len(value) > 2 * MAX_ANSWER_BYTES:
        raise ValueError(f"it is over {MAX_ANSWER_BYTES} bytes")
    given = parse_json(value)
    if key and isinstance(given, dict) and not given.keys() & {"id", "step", "token"}:
        given["id"] = key.decode(errors="replace")
    return read_envelope(given)
