"""After a run of new ids, a claim on PostgreSQL is written without a read. It must be as safe."""

import asyncio
import time
from functools import partial
from types import SimpleNamespace

import pytest

from counterfoil import State
from counterfoil.core.admission import admit
from counterfoil.store import SqlStore, StoreError
from counterfoil.store.protocol import read
from counterfoil.store.sql import updates
from counterfoil.testing.store_suite import AWKWARD, claimed, request
from tests.store.engines import end_connections, engine_for, refuse_inserts
from tests.store.statements import watch


@pytest.fixture(params=["url", "engine"])
async def store(request, postgres_url):
    """A store that has begun to guess."""
    engine = engine_for(postgres_url)
    async with SqlStore(postgres_url if request.param == "url" else engine) as opened:
        opened.statements = watch(opened)
        for number in range(50):
            opened.statements.clear()
            await claimed(opened, f"a:before-{number}")
            if opened.statements == ["INSERT"]:
                break
        assert opened.statements == ["INSERT"]
        opened.statements.clear()
        yield opened
    engine.dispose()


async def test_a_wrong_guess_changes_nothing_and_ends_the_guessing(store, postgres_url):
    async with SqlStore(postgres_url) as other:
        theirs = await claimed(other, "a:1", token="theirs")
    assert await claimed(store, "a:1", token="ours") == theirs
    assert await claimed(store, "a:1", token="again") == theirs
    assert store.statements == ["INSERT", "SELECT", "SELECT"]


async def test_a_hold_that_another_process_set_is_obeyed_at_once(store, postgres_url):
    async with SqlStore(postgres_url) as operator:
        await operator.hold()
    assert (await claimed(store, "a:1")).state is State.AMBIGUOUS


@pytest.mark.parametrize("jump", [-3600, 3600])
async def test_a_claim_keeps_the_databases_time_when_the_workers_clock_jumps(
    store, monkeypatch, jump
):
    skewed = SimpleNamespace(monotonic=lambda: time.monotonic() + jump, perf_counter=time.time)
    monkeypatch.setattr(updates, "time", skewed)
    began = time.time()
    assert began <= (await claimed(store, "a:1")).claim.at <= time.time()


async def test_the_time_left_for_a_call_is_reckoned_from_the_databases_clock(store):
    asked = time.time()
    applied = await store.update("a:1", partial(admit, request("a:1")))
    assert applied.record.claim.at <= applied.now
    assert asked <= applied.now <= time.time()


async def test_one_of_two_claims_in_a_group_wins(store):
    first, second = await asyncio.gather(*(claimed(store, "a:1", token=t) for t in "xy"))
    assert first == second == await read(store, "a:1")
    assert first.claim.token == "x"


async def test_text_stays_text(store):
    record = await claimed(store, f"a:{AWKWARD}", input=AWKWARD, own_key=AWKWARD)
    assert await read(store, f"a:{AWKWARD}") == record


async def test_a_closed_connection_is_replaced_before_a_claim_is_sent_on_it(store, postgres_url):
    end_connections(postgres_url)
    assert (await claimed(store, "a:1")).state is State.DISPATCHING


async def test_a_repeat_is_answered_by_a_store_that_can_no_longer_be_written(store):
    refuse_inserts(store, "53100")  # disk full
    with pytest.raises(StoreError, match="disk is full"):
        await claimed(store, "a:1")
    assert (await claimed(store, "a:before-0")).state is State.DISPATCHING
