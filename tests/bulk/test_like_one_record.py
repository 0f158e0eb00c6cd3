"""Where a set could differ from the same writes made one at a time."""

import asyncio
import dataclasses
import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

import pytest
from temporalio.converter import DataConverter, PayloadCodec

from counterfoil import Backoff, Effects, Limit, RetryableFailure, command
from counterfoil.store.protocol import read
from counterfoil.store.sql.first_tries import FirstTries
from tests.bulk.support import engine_on, send


class HoldsOutputs(PayloadCodec):
    def __init__(self):
        self.asked, self.go_on = asyncio.Event(), asyncio.Event()

    async def encode(self, payloads):
        if payloads[0].data.startswith(b"["):
            self.asked.set()
            await self.go_on.wait()
        return list(payloads)

    async def decode(self, payloads):
        return list(payloads)


async def test_a_lazy_output_is_kept_whole_if_the_list_is_cancelled_during_its_codec(sqlite_url):
    @command("put", key="key")
    async def put(key: str) -> Iterator[int]:
        return iter([1, 2, 3])

    codec = HoldsOutputs()
    converter = dataclasses.replace(DataConverter.default, payload_codec=codec)
    async with engine_on(sqlite_url, converter=converter) as engine:
        running = asyncio.create_task(send(engine, put, ["a"]))
        await codec.asked.wait()
        running.cancel()
        await engine.store.counts()
        codec.go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await running

        record = await read(engine.store, "put:a")
        assert await engine.codec.decode(record.output) == [[1, 2, 3]]


async def test_each_input_is_validated_once(sqlite_url):
    seen = Counter()

    @dataclasses.dataclass
    class Order:
        key: str
        tags: list[str] = dataclasses.field(default_factory=list)

        def __post_init__(self):
            seen[self.key] += 1

    @command("put", key="key")
    async def put(order: Order) -> str:
        return order.key

    async with engine_on(sqlite_url) as engine:
        assert await send(engine, put, [{"key": key, "tags": []} for key in "abc"]) == [*"abc"]
    assert seen == Counter("abc")


async def test_a_slow_claim_does_not_bunch_the_calls_of_a_rate(sqlite_url, monkeypatch):
    times, exchange, slow = [], FirstTries._exchange, [1.2]
    monkeypatch.setattr(
        FirstTries, "_exchange", lambda *a: (time.sleep(slow.pop() if slow else 0), exchange(*a))[1]
    )

    @command("put", key="key", limit=Limit("bank", rate=5, per=timedelta(seconds=1), burst=5))
    async def put(key: str) -> str:
        times.append(time.monotonic())
        return key

    async with engine_on(sqlite_url) as engine:
        assert await send(engine, put, [*"abcdefghij"], 16) == [*"abcdefghij"]
    # After the burst, the other five take a second at this rate.
    assert times[-1] - times[0] > 0.6


@pytest.mark.parametrize("as_list", [False, True])
async def test_a_retry_of_effects_gets_the_input_as_it_was_sent(sqlite_url, as_list):
    seen = []

    @dataclasses.dataclass
    class Order:
        key: str
        lines: list[int]

    @command("put", key="key", retry=Backoff(initial=timedelta(milliseconds=10)))
    async def put(order: Order) -> int:
        seen.append([*order.lines])
        order.lines.clear()
        if len(seen) == 1:
            raise RetryableFailure("The provider is busy.")
        return 1

    order = Order("a", [1, 2, 3])
    async with Effects(sqlite_url) as effects:
        await (effects.run_many(put, [order]) if as_list else effects.run(put, order))
    assert seen == [[1, 2, 3], [1, 2, 3]]
