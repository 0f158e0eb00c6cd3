"""What can go wrong between a set's claim and its save."""

import asyncio
import contextvars
import dataclasses
import threading
from collections import Counter

import pytest
from temporalio.converter import DataConverter, PayloadCodec

from counterfoil import State, command
from counterfoil.core.errors import StoreError
from counterfoil.engine.bulk import run_many
from counterfoil.store.protocol import read
from counterfoil.store.sql.first_tries import FirstTries
from tests.bulk.support import CALLER, OldStore, engine_on, jobs_for, send, told
from tests.support import eventually

KEYS = [f"k{number}" for number in range(60)]


class Provider:
    def __init__(self, slow=()):
        self.calls, self.release = Counter(), asyncio.Event()

        @command("put", key="key")
        async def put(key: str) -> str:
            self.calls[key] += 1
            await (self.release.wait() if key in slow else asyncio.sleep(0))
            return key

        self.put = put

    async def has(self, count):
        await eventually(lambda: self.calls.total() == count)


async def states(engine):
    return {str(count[1]): count[2] for count in await engine.store.counts()}


@pytest.mark.parametrize(("count", "concurrency"), [(60, 7), (1500, 300)])
async def test_no_commit_leaves_more_in_doubt_than_may_be_in_flight(store_url, count, concurrency):
    provider, in_doubt, keys = Provider(), [], [f"k{number}" for number in range(count)]
    async with engine_on(store_url) as engine:
        database = engine.store.database
        query = "SELECT count(*) FROM counterfoil_records WHERE state = 'DISPATCHING'"
        ask = lambda conn: conn.exec_driver_sql(query).scalar()  # noqa: E731
        engine.store.on_commit = lambda *_: in_doubt.append(database.query(ask))

        assert await send(engine, provider.put, keys, concurrency) == keys

    assert concurrency / 3 < max(in_doubt) <= concurrency
    assert len(in_doubt) < count / 2


@pytest.mark.parametrize("committed", [False, True])
async def test_a_statement_that_fails_or_loses_its_reply_repeats_no_call(
    store_url, committed, monkeypatch
):
    provider, exchange, tries = Provider(), FirstTries._exchange, []

    def every_other_fails(*args):
        tries.append(None)
        if len(tries) % 2:
            return exchange(*args)
        if committed:
            exchange(*args)
        raise StoreError("The connection was lost.")

    monkeypatch.setattr(FirstTries, "_exchange", every_other_fails)
    async with engine_on(store_url) as engine:
        assert await send(engine, provider.put, KEYS, 8) == KEYS
        assert await states(engine) == {"SUCCEEDED": len(KEYS)}
    assert provider.calls == Counter(KEYS)
    assert len(tries) > 3


async def test_two_workers_that_race_for_the_same_ids_call_each_once(store_url):
    provider, other = Provider(), CALLER._replace(workflow_id="other", activity="other")
    async with engine_on(store_url) as one, engine_on(store_url) as two:
        answers = await asyncio.gather(
            send(one, provider.put, KEYS + KEYS[:5], 8),
            send(two, provider.put, KEYS[::-1], 8, caller=other),
        )
    assert answers == [KEYS + KEYS[:5], KEYS[::-1]]
    assert provider.calls == Counter(KEYS)


@pytest.mark.parametrize("count", [127, 128, 256, 300])
async def test_every_item_of_overlapping_sets_is_answered(sqlite_url, count):
    keys = [f"k{number}" for number in range(count)]

    @command("put", key="key", terminal=KeyError)
    async def put(key: str) -> str:
        raise KeyError

    async with engine_on(sqlite_url) as engine:
        assert await send(engine, put, keys, 256) == ["DLQ"] * count
        assert await send(engine, put, keys, 256) == ["DLQ"] * count


async def test_a_wrong_input_or_a_slow_codec_holds_up_no_other_item(sqlite_url):
    provider, waiting, most = Provider(), set(), []

    class Slow(PayloadCodec):
        async def encode(self, payloads):
            waiting.add(id(payloads))
            most.append(len(waiting))
            await asyncio.sleep(0.01)
            waiting.discard(id(payloads))
            return list(payloads)

        decode = encode

    converter = dataclasses.replace(DataConverter.default, payload_codec=Slow())
    async with engine_on(sqlite_url, converter=converter) as engine:
        answers = await send(engine, provider.put, ["", 5, *KEYS], 100)
    assert answers == ["InvalidCommand"] * 2 + KEYS
    assert most[10] > 5


async def test_a_hold_that_begins_in_mid_run_stops_the_next_set(store_url):
    provider = Provider(slow=KEYS[:4])
    async with engine_on(store_url) as engine:
        running = asyncio.create_task(send(engine, provider.put, KEYS[:12], 4))
        await provider.has(4)
        await engine.store.hold()
        provider.release.set()

        assert await running == KEYS[:4] + ["AMBIGUOUS"] * 8
    assert provider.calls == Counter(KEYS[:4])


async def test_a_call_that_overruns_holds_up_no_other_and_its_late_success_is_kept(sqlite_url):
    provider = Provider(slow=["k0"])
    async with engine_on(sqlite_url) as engine:
        jobs = jobs_for(engine, provider.put, KEYS[:3])
        jobs[0].timeout = 1.5

        assert [*map(told, await run_many(engine, jobs, 1))] == ["AMBIGUOUS", "k1", "k2"]
        provider.release.set()
        await engine.wait_for_tasks(30)
        assert await states(engine) == {"SUCCEEDED": 3}


async def test_a_success_is_saved_while_the_next_claim_has_to_wait(sqlite_url):
    provider, answers = Provider(), asyncio.Queue()
    answers.put_nowait(True)
    async with engine_on(sqlite_url) as engine:
        jobs = jobs_for(engine, provider.put, KEYS[:4])
        running = asyncio.create_task(run_many(engine, jobs, 2, answers.get))

        async def saved():
            return await states(engine) == {"SUCCEEDED": 2}

        await eventually(saved)
        answers.put_nowait(False)
        assert [*map(told, await running)] == ["k0", "k1", None, None]


async def test_a_cancellation_waits_for_the_calls_in_flight_and_claims_no_more(sqlite_url):
    provider = Provider(slow=KEYS)
    async with engine_on(sqlite_url) as engine:
        running = asyncio.create_task(send(engine, provider.put, KEYS, 5))
        await provider.has(5)
        running.cancel()
        await engine.store.counts()
        assert not running.done()
        provider.release.set()

        with pytest.raises(asyncio.CancelledError):
            await running
        assert await states(engine) == {"SUCCEEDED": 5}


async def test_a_claim_that_lands_after_a_cancellation_is_released(sqlite_url, monkeypatch):
    provider, exchange = Provider(), FirstTries._exchange
    asked, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(
        FirstTries, "_exchange", lambda *a: (asked.set(), go_on.wait(), exchange(*a))[2]
    )
    async with engine_on(sqlite_url) as engine:
        running = asyncio.create_task(send(engine, provider.put, KEYS, 3))
        await eventually(asked.is_set)
        running.cancel()
        await asyncio.sleep(0)
        go_on.set()

        with pytest.raises(asyncio.CancelledError):
            await running
        await engine.wait_for_tasks(30)
        assert await states(engine) == {"FAILED_RETRYABLE": 3}
    assert not provider.calls


async def test_an_engine_that_closes_records_the_calls_in_flight_as_unknown(sqlite_url):
    provider = Provider(slow=KEYS)
    async with engine_on(sqlite_url) as engine:
        running = asyncio.create_task(send(engine, provider.put, KEYS, 3))
        await provider.has(3)
        await engine.close()

        with pytest.raises(asyncio.CancelledError):
            await running
        assert await states(engine) == {"AMBIGUOUS": 3}


async def test_one_calls_context_variables_do_not_reach_the_next(sqlite_url):
    tenant = contextvars.ContextVar("tenant")
    tenant.set("the caller's")

    @command("look", key="key")
    async def look(key: str) -> str:
        seen = tenant.get()
        tenant.set(key)
        return seen

    async with engine_on(sqlite_url) as engine:
        assert set(await send(engine, look, KEYS[:6], 2)) == {"the caller's"}


async def test_a_store_with_only_the_first_protocol_runs_lists_and_batches(sqlite_url):
    provider, sizes = Provider(), []
    async with engine_on(OldStore(sqlite_url)) as engine:
        assert await send(engine, provider.put, KEYS[:10]) == KEYS[:10]
        provider.put.batch(size=25)(lambda keys: sizes.append(len(keys)) or keys)

        assert await send(engine, provider.put, KEYS[10:], 1) == KEYS[10:]
        assert (await read(engine.store, "put:k59")).state is State.SUCCEEDED
    assert provider.calls == Counter(KEYS[:10])
    assert sum(sizes) == 50
    assert 1 < max(sizes) <= 25
