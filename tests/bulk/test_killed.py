"""A real SIGKILL in the middle of a list."""

import asyncio
import signal
import sys

import pytest
import sqlalchemy as sa

from counterfoil.engine.bulk import run_many
from tests.bulk import killed
from tests.bulk.support import engine_on, jobs_for, told
from tests.test_manual import ROOT


@pytest.mark.parametrize("size", [1, 5])
async def test_no_more_are_in_doubt_than_were_in_flight(store_url, tmp_path, size):
    ledger = tmp_path / "ledger"
    argv = "-m", killed.__name__, store_url, ledger, str(size)
    child = await asyncio.create_subprocess_exec(sys.executable, *argv, cwd=ROOT)
    assert await child.wait() == -signal.SIGKILL
    written = set(ledger.read_text().split())

    async with engine_on(store_url) as engine:
        table = engine.store.tables.records
        rows = await engine.store.database.rows(sa.select(table.c.id, table.c.state))
        jobs = jobs_for(engine, killed.putting(ledger, size), killed.KEYS)
        for job in jobs:
            job.may_wait = lambda _: False
        answers = dict(zip(killed.KEYS, map(told, await run_many(engine, jobs, 64)), strict=True))

    made = {id[4:] for id, state in rows if state == "SUCCEEDED"}
    in_doubt = {key for key, answer in answers.items() if answer != key}
    assert killed.FATAL in in_doubt
    assert len(in_doubt) <= killed.CONCURRENCY * size
    assert made <= written <= made | in_doubt
    assert sorted(ledger.read_text().split()) == sorted(written | (answers.keys() - in_doubt))
