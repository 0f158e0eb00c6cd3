"""The user's own engine, schema, prefix, pooler and role."""

import asyncio
import re
import uuid
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from counterfoil.store import SqlStore, StoreError
from counterfoil.store.sql import set_statements
from tests.bulk.support import CALLER, engine_on, send
from tests.bulk.test_sets import KEYS, Provider
from tests.cli import shop
from tests.cli.program import ROOT, alone, written  # noqa: F401
from tests.store.blocking_store import BlockingStore, payment
from tests.store.engines import engine_for

pytestmark = pytest.mark.usefixtures("alone")


def exercise(blocking):
    """A success and its repeat, a retry with history, and a delayed command."""
    blocking.fill(A="good", B="busy")
    Path("recovered").touch()
    blocking.control("retry", "charge:B")
    blocking.fill(A="good", B="busy")
    assert written() == ["A", "B"]
    assert [decision.kind for decision in blocking.get("B").decisions] == ["retry"]

    async def delayed(shards):
        await shards.client.enqueue(transaction, await shards.prepare("outbox"))
        await shards.later()

    with blocking.store.database.read() as transaction:
        blocking.shards(delayed)


def test_two_prefixes_in_one_database_stay_apart(store_url, alone):  # noqa: F811
    ours, theirs = BlockingStore(store_url, prefix="ours_"), BlockingStore(store_url, prefix="")
    ours.charge("A", amount=1)
    theirs.charge("A", amount=2)
    assert written() == ["A", "A"]
    before = theirs.dump()
    alone("hold", "set", "--store", store_url, "--prefix", "ours_")
    alone("erase", "charge:A", "--yes", "--store", store_url, "--prefix", "ours_")
    assert ours.get("A").erased
    assert theirs.dump() == before
    assert theirs.charge("B").id == "ch_B"


def test_a_users_engine_and_schema_are_used_and_left_as_they_were(postgres_url, alone):  # noqa: F811
    engine = engine_for(postgres_url, isolation_level="SERIALIZABLE", pool_size=3)
    pool = engine.pool
    exercise(BlockingStore(engine, schema="Pay-Ops", prefix="fx_"))
    assert engine.pool is pool and pool.checkedin() > 0
    assert sa.inspect(engine).get_table_names() == []
    with engine.connect() as conn:
        assert conn.scalar(sa.text('SELECT count(*) FROM "Pay-Ops".fx_records')) == 3
        assert conn.scalar(sa.text("SHOW transaction_isolation")) == "serializable"
        conn.execute(sa.text("CREATE TABLE rolled_back (x int)"))
    assert sa.inspect(engine).get_table_names() == []
    engine.dispose()
    flags = ["--store", postgres_url, "--schema", "Pay-Ops", "--prefix", "fx_"]
    checks = {f["check"]: f["level"] for f in alone.json("doctor", *flags, code=1)}
    assert checks["tables"] == checks["rights"] == "ok"  # the tests' server fails on durability
    assert alone.json("prune", "--older-than", "0s", "--yes", *flags)[0]["records"] == 3


async def test_lists_race_through_pgbouncer_and_call_each_item_once(pooled_url, monkeypatch):
    monkeypatch.setattr(set_statements, "_ROWS_BEFORE_PREPARING", 0)
    provider, other = Provider(), CALLER._replace(workflow_id="other", activity="other")
    async with engine_on(pooled_url) as engine:
        answers = await asyncio.gather(
            send(engine, provider.put, KEYS, 8),
            send(engine, provider.put, KEYS[::-1], 8, caller=other),
        )
    assert answers == [KEYS, KEYS[::-1]]
    assert sorted(provider.calls.elements()) == sorted(KEYS)


def test_everything_works_through_pgbouncer_in_transaction_mode(pooled_url, alone):  # noqa: F811
    exercise(BlockingStore(pooled_url))
    own = engine_for(pooled_url, connect_args={"prepare_threshold": None})
    tills = [BlockingStore(pooled_url), BlockingStore(pooled_url), BlockingStore(own)]

    async def race(blocking):
        async with blocking.store:
            for number in range(15):
                await blocking.send(shop.charge, payment(f"R{number:02}"))

    async def together():
        await asyncio.gather(*map(race, tills))

    asyncio.run(together())
    own.dispose()
    assert written() == ["A", "B", *(f"R{number:02}" for number in range(15))]
    export = alone("export", "--store", pooled_url).stdout
    alone("import", "-", "--store", pooled_url, "--prefix", "copy_", stdin=export)
    assert alone("export", "--store", pooled_url, "--prefix", "copy_").stdout == export
    pruned = alone.json("prune", "--older-than", "0s", "--yes", "--store", pooled_url)
    assert pruned[0]["records"] == 18


@pytest.fixture
def role(postgres_url):
    name = f"worker_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(postgres_url, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'for-tests'")
        url = sa.make_url(postgres_url).set(username=name, password="for-tests")
        yield name, url.render_as_string(hide_password=False), owner
        owner.execute(f"DROP OWNED BY {name}; DROP ROLE {name}")


def test_a_role_with_no_ddl_rights_works_with_the_grants_in_the_docs(postgres_url, role, alone):  # noqa: F811
    name, url, owner = role
    with pytest.raises(StoreError, match=r"permission denied.*counterfoil migrate"):
        BlockingStore(url, schema="effects").charge("A")
    alone("migrate", "--store", postgres_url, "--schema", "effects")
    page = (ROOT / "docs/store.md").read_text()
    [grants] = re.findall(r"```sql\n(GRANT.*?)```", page, re.S)
    owner.execute(grants.replace("TO worker", f"TO {name}"))
    exercise(BlockingStore(url, schema="effects"))
    for verb in (["hold", "set"], ["prune", "--older-than", "0s", "--forget-ids", "--yes"]):
        alone(*verb, "--store", url, "--schema", "effects")


def test_doctor_prints_the_grants_that_a_role_lacks(postgres_url, role, alone):  # noqa: F811
    name, url, owner = role
    alone("migrate", "--store", postgres_url)
    owner.execute(f"GRANT SELECT ON counterfoil_version TO {name}")
    with pytest.raises(StoreError, match="Grant the role its rights"):
        BlockingStore(url).charge("A", timeout=0.4)
    assert written() == []
    failed = {f["check"]: f for f in alone.json("doctor", "--store", url, code=1)}
    owner.execute(failed["rights"]["fix"])
    exercise(BlockingStore(url))


@pytest.mark.parametrize(
    "options", [{"prefix": "a b"}, {"prefix": "x" * 31}, {"prefix": "Ours"}, {"schema": 'a"b'}]
)
def test_a_name_that_sql_would_misread_is_refused(options):
    with pytest.raises(ValueError, match="takes up to"):
        SqlStore("postgresql:///unused", **options)
