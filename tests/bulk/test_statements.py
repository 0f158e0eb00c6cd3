"""What each database's statement for a set must keep to."""

import asyncio
from collections import Counter

import psycopg
import pytest
import sqlalchemy as sa

from counterfoil import State, command
from counterfoil.engine.bulk import run_many
from counterfoil.engine.job import Job
from counterfoil.store import Filter, SqlStore
from counterfoil.store.protocol import read
from counterfoil.store.sql import set_statements
from tests.bulk.support import CALLER, engine_on, send, told
from tests.bulk.test_sets import KEYS, Provider, states


async def test_an_empty_input_and_a_missing_workflow_are_stored_as_they_are(store_url):
    @command("ping", key=lambda: "one")
    async def ping() -> None:
        return None

    async with engine_on(store_url) as engine:
        given = engine.input_for(ping, [], ("default", None))
        jobs = [Job(ping, given, CALLER._replace(workflow_id=None), 60)]
        assert [*map(told, await run_many(engine, jobs, 1))] == [None]
        record = await read(engine.store, "ping:one")
    assert (record.input, record.output, record.workflow_id) == ("", "null", None)


async def test_a_null_character_cuts_no_column_short(postgres_url):
    provider = Provider()
    async with engine_on(postgres_url) as engine:
        caller = CALLER._replace(workflow_id="a\0b")
        answers = await send(engine, provider.put, KEYS[:3], caller=caller, timeout=1)
        assert not set(answers) & set(KEYS)
        assert await states(engine) == {}
    assert not provider.calls


async def test_a_record_that_is_deleted_in_mid_call_comes_back_with_its_outcome(store_url):
    provider = Provider(slow=KEYS)
    async with engine_on(store_url) as engine:
        running = asyncio.create_task(send(engine, provider.put, KEYS[:3]))
        await provider.has(3)
        with engine.store.database.write() as conn:
            conn.exec_driver_sql("DELETE FROM counterfoil_records WHERE id = 'put:k1'")
        provider.release.set()

        assert await running == KEYS[:3]
        assert await states(engine) == {"SUCCEEDED": 3}


@pytest.mark.parametrize("own_engine", [False, True])
async def test_sets_commit_durably_and_wait_briefly_for_locks(
    postgres_url, own_engine, monkeypatch
):
    monkeypatch.setattr(set_statements, "_ROWS_BEFORE_PREPARING", 20)
    url, provider = f"{postgres_url}?options=-csynchronous_commit%3Doff", Provider()
    target = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    async with engine_on(SqlStore(target if own_engine else url)) as engine:
        with psycopg.connect(postgres_url, autocommit=True) as conn:
            conn.execute(
                """
                CREATE TABLE seen (settings text);
                CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    INSERT INTO seen VALUES (TG_OP || current_setting('synchronous_commit')
                        || current_setting('lock_timeout'));
                    RETURN NEW;
                END $$;
                CREATE TRIGGER note BEFORE INSERT OR UPDATE ON counterfoil_records
                    FOR EACH ROW EXECUTE FUNCTION note();
                """
            )
            assert await send(engine, provider.put, KEYS, 4) == KEYS
            seen = Counter(row[0] for row in conn.execute("SELECT * FROM seen"))
    target.dispose()
    assert seen == {"INSERTon250ms": len(KEYS), "UPDATEon250ms": len(KEYS)}


async def test_a_workflow_that_waits_for_anothers_call_is_found_in_mid_call(store_url):
    provider, other = Provider(slow=KEYS), CALLER._replace(workflow_id="other", activity="other")
    async with engine_on(store_url) as engine:
        running = asyncio.create_task(send(engine, provider.put, KEYS[:1]))
        await provider.has(1)
        [payload] = engine.codec.converter(("default", None)).to_payloads(KEYS[:1])
        given = engine.input_for(provider.put, [payload], ("default", None))
        leaving = Job(provider.put, given, other, 60, may_wait=lambda _: False)
        assert [*map(told, await run_many(engine, [leaving], 1))] == ["DISPATCHING"]

        [found] = await engine.store.find(Filter(workflow_id="other"), None, 10)
        provider.release.set()
        await running
    assert (found.state, found.workflow_id) == (State.DISPATCHING, CALLER.workflow_id)
