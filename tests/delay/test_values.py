"""A destination gets what a plain activity would get from the same payloads."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID, uuid4

from click.testing import CliRunner
from pydantic import BaseModel, Field, SecretStr, field_validator
from temporalio.api.common.v1 import Payload
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter

from counterfoil import RetryableFailure, command
from counterfoil.cli import main
from counterfoil.core.definition import definition_of
from counterfoil.delay import DelayClient
from counterfoil.delay.model.destination import with_key
from counterfoil.engine.engine import Engine
from counterfoil.engine.inputs.reading import CommandInput
from tests.delay.shard_rig import NOW


@dataclass
class Publish:
    amount: float
    id: str | None = None


class Charge(BaseModel):
    order_id: str = Field(alias="orderId")
    token: SecretStr
    cents: int
    reference: UUID = Field(default_factory=uuid4)

    @field_validator("cents")
    @classmethod
    def from_dollars(cls, dollars):
        return dollars * 100


class Batch(BaseModel):
    items: Iterable[int]


def test_filling_in_a_key_leaves_the_other_fields_as_they_were_sent():
    @command("publish", key="id")
    async def publish(message: Publish) -> None: ...

    data = b'{ "amount": 0.10000000000000000001, "id": null, "more": {"id": "}"} }'
    sent = Payload(metadata={"encoding": b"json/plain"}, data=data)
    given = CommandInput(definition_of(publish), DataConverter.default.payload_converter, [sent])
    [keyed] = with_key(given, "m").payloads
    assert keyed.data == b'{"amount":0.10000000000000000001,"id":"m","more":{"id": "}"}}'


async def _schedule(shards, destination, value):
    shards.engine = Engine(shards.store, pydantic_data_converter)
    shards.add(destination)
    shards.run()
    client = DelayClient(store=shards.store, data_converter=pydantic_data_converter)
    return (await client.schedule(destination, value, task_queue="q", after=NOW)).message_id


async def test_a_dict_in_a_models_wire_shape_is_read_alike_by_a_call_and_its_replay(shards):
    seen = []

    @command("charge", key="order_id")
    async def charge(request: Charge) -> None:
        seen.append(request)
        if len(seen) == 1:
            raise RetryableFailure("busy")

    message_id = await _schedule(shards, charge, {"orderId": "a", "token": "s3cret", "cents": 2})
    await shards.reaches(message_id, "DEAD_LETTER")
    await shards.client.replay(message_id)
    await shards.reaches(message_id, "PUBLISHED")
    first, second = seen
    assert (first.order_id, first.token.get_secret_value(), first.cents) == ("a", "s3cret", 200)
    assert second == first


async def test_a_key_function_does_not_use_up_a_lazy_iterable(shards):
    seen = []

    @command("add", key=lambda batch: str(sum(batch.items)))
    async def add(batch: Batch) -> None:
        seen.extend(batch.items)

    message_id = await _schedule(shards, add, Batch(items=iter([1, 2, 3])))
    assert (await shards.reaches(message_id, "PUBLISHED")).effect_id == "add:6"
    assert seen == [1, 2, 3]


async def test_the_command_line_stores_its_input_as_it_was_written(shards, store_url):
    text = '{"amount": 0.10000000000000000001}'
    argv = ["delay", "schedule", "publish", "--task-queue", "q", "--in", "1d", "--input", text]
    result = await asyncio.to_thread(CliRunner().invoke, main, [*argv, "--store", store_url])
    shards.run()
    await shards.reaches(result.stdout.strip(), "SCHEDULED")
    [message] = await shards.rows(shards.sql.messages.select())
    [payload], _ = await shards.engine.codec.decode_payloads(message.body)
    assert payload.data == text.encode()
