"""What the calls of a list share with each other, and with the rest of the process."""

import asyncio
import contextvars
import gc
import sys

import pytest

from counterfoil import command
from tests.bulk.support import engine_on, send
from tests.bulk.test_sets import KEYS, Provider

USUAL = 2000 if sys.version_info >= (3, 13) else 700


async def test_a_call_that_waits_keeps_its_task_and_its_context_to_itself(sqlite_url):
    tenant, tasks = contextvars.ContextVar("tenant", default="nobody"), {}

    @command("look", key="key")
    async def look(key: str) -> str:
        before = tenant.get()
        tenant.set(key)
        tasks[key] = asyncio.current_task()
        if key == "k2":
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.01):
                    await asyncio.Event().wait()
            assert set(tasks) == set(KEYS[:6])
        return f"{before} {tenant.get()}"

    async with engine_on(sqlite_url) as engine:
        assert await send(engine, look, KEYS[:6], 6) == [f"nobody {key}" for key in KEYS[:6]]
    assert len({tasks[key] for key in KEYS[2:6]}) == 4


async def test_a_call_that_cancels_its_own_task_cancels_no_other(sqlite_url):
    @command("put", key="key")
    async def put(key: str) -> str:
        if key == "k0":
            asyncio.current_task().cancel()
        else:
            await asyncio.sleep(0)
        return key

    async with engine_on(sqlite_url) as engine:
        assert await send(engine, put, KEYS[:4]) == KEYS[:4]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="Eager tasks came with Python 3.12")
@pytest.mark.parametrize("batched", [False, True])
async def test_a_list_runs_on_a_loop_whose_tasks_start_eagerly(sqlite_url, batched):
    @command("put", key="key", terminal=KeyError)
    async def put(key: str) -> str:
        if key[-1] in "16":
            await asyncio.sleep(0)
        if key[-1] in "03":
            raise KeyError
        return key

    async def put_all(keys):
        return [KeyError() if key[-1] in "03" else key for key in keys]

    if batched:
        put.batch(size=7)(put_all)
    loop = asyncio.get_running_loop()
    async with engine_on(sqlite_url) as engine:
        loop.set_task_factory(asyncio.eager_task_factory)
        try:
            answers = await send(engine, put, KEYS, 5)
        finally:
            loop.set_task_factory(None)
    assert answers == ["DLQ" if key[-1] in "03" else key for key in KEYS]


@pytest.mark.parametrize(
    ("own", "concurrency", "expected"),
    [(USUAL, 64, 25_000), (USUAL, 16, USUAL), (0, 64, 0), (701, 64, 701)],
)
async def test_a_wide_list_has_garbage_collected_less_often_while_it_runs(
    sqlite_url, own, concurrency, expected
):
    keys, original = [f"k{number}" for number in range(64)], gc.get_threshold()
    provider = Provider(slow=keys)
    gc.set_threshold(own, 9, 8)
    try:
        async with engine_on(sqlite_url) as engine:
            running = asyncio.create_task(send(engine, provider.put, keys, concurrency))
            await provider.has(concurrency)
            await send(engine, Provider().put, [f"x{key}" for key in keys], concurrency)
            assert gc.get_threshold()[0] == expected
            provider.release.set()
            await running
        assert gc.get_threshold() == (own, 9, 8)
    finally:
        gc.set_threshold(*original)
