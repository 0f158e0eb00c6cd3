import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from counterfoil.store import SqlStore, StoreError, rows
from counterfoil.store.sql import migrations
from counterfoil.store.sql.catalog import all_tables
from tests.cli.program import alone, written  # noqa: F401
from tests.promises.test_promises import RELEASES, restore
from tests.store.blocking_store import BlockingStore
from tests.test_manual import blocks

pytestmark = pytest.mark.usefixtures("alone")
LATEST = migrations.revisions()[-1]

# Forked after the imports, so that all ten reach the lock together.
TEN_AT_ONCE = """
import json, multiprocessing, sys
import alembic.operations, alembic.script, psycopg
from counterfoil.store.sql import migrations
from counterfoil.store import SqlStore

def start(barrier, results):
    store = SqlStore(sys.argv[1], schema=sys.argv[2] or None)
    barrier.wait()
    try:
        results.put(migrations.upgrade(store.database, store.names))
    except Exception as error:
        results.put(str(error))

context = multiprocessing.get_context("fork")
shared = context.Barrier(10), context.Queue()
for _ in range(10):
    context.Process(target=start, args=shared).start()
print(json.dumps([shared[1].get() for _ in range(10)]))
"""


def shape(store):
    """What the database itself says of its tables, collations and partial indexes included."""
    with store.database.read() as conn:
        inspector, found = sa.inspect(conn), {}
        for name in set(inspector.get_table_names(store.names.schema)) - {store.names("version")}:
            place = (name, store.names.schema)
            found[name] = (
                [
                    (c["name"], repr(c["type"]), c["nullable"])
                    for c in inspector.get_columns(*place)
                ],
                inspector.get_pk_constraint(*place)["constrained_columns"],
                sorted(
                    (i["name"], i["column_names"], [*map(str, i["dialect_options"].values())])
                    for i in ({"dialect_options": {}} | i for i in inspector.get_indexes(*place))
                ),
            )
    store.database.dispose()
    return found


def declared(url, **options):
    """The shape that the metadatas give when they make the tables themselves."""
    store = SqlStore(url, **options)
    with store.database.read() as conn:
        for table in all_tables(store.names).values():
            table.drop(conn)
            table.create(conn)
    return shape(store)


def test_the_migrations_add_up_to_the_schema(store_url):
    store = SqlStore(store_url)
    assert migrations.upgrade(store.database, store.names)
    metadatas = list({table.metadata for table in all_tables(store.names).values()})
    with store.database.read() as conn:
        context = MigrationContext.configure(conn, opts={"version_table": store.names("version")})
        assert compare_metadata(context, metadatas) == []
    assert shape(store) == declared(store_url)


def test_ten_processes_that_start_at_once_migrate_once(store_url):
    schema = "effects" if store_url.startswith("postgresql") else ""
    argv = [sys.executable, "-c", TEN_AT_ONCE, store_url, schema]
    results = json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)
    assert sorted(results, key=str) == [False] * 9 + [True]


def test_a_newer_store_is_refused_by_workers_and_verbs(store_url, alone):  # noqa: F811
    blocking = BlockingStore(store_url)
    blocking.charge("A")
    blocking.sql("UPDATE counterfoil_version SET version_num = '9999'")
    with pytest.raises(StoreError, match=r"revision 9999.*Upgrade Counterfoil"):
        blocking.charge("B")
    for verb in (["migrate"], ["export"], ["doctor"], ["prune", "--older-than", "0s", "--yes"]):
        assert "Upgrade Counterfoil" in alone(*verb, "--store", store_url, code=1).output
    assert written() == ["A"]


def test_an_older_store_is_upgraded_and_keeps_its_records(store_url, alone):  # noqa: F811
    blocking = BlockingStore(store_url)
    blocking.charge("A")
    for name in all_tables(blocking.store.names).keys() - {
        "records",
        "attempts",
        "decisions",
        "settings",
    }:
        blocking.sql(f"DROP TABLE counterfoil_{name}")
    for index in blocking.store.tables.records.indexes:
        if not index.name.endswith(("_state", "_due")):
            blocking.sql(f"DROP INDEX {index.name}")
    for column in rows.ADDED_COLUMNS:
        blocking.sql(f"ALTER TABLE counterfoil_records DROP COLUMN {column}")
    blocking.sql("UPDATE counterfoil_version SET version_num = '0001'")
    with pytest.raises(StoreError, match="Run: counterfoil migrate"):
        BlockingStore(store_url, migrate=False).charge("A")
    statements = alone("migrate", "--sql", "--store", store_url).stdout
    assert "CREATE TABLE counterfoil_records" not in statements
    assert alone.json("migrate", "--store", store_url) == [{"from": "0001", "to": LATEST}]
    assert "the latest" in alone("migrate", "--store", store_url).stdout
    assert alone("migrate", "--sql", "--store", store_url).stdout == ""
    BlockingStore(store_url, migrate=False).charge("A")
    assert written() == ["A"]


def test_a_migration_that_fails_leaves_nothing_behind(store_url):
    blocking = BlockingStore(store_url)
    blocking.sql("CREATE TABLE counterfoil_awaits (theirs integer)")
    with pytest.raises(StoreError, match="already exists"):
        blocking.charge("A")
    assert list(shape(blocking.store)) == ["counterfoil_awaits"]


def test_the_printed_statements_make_the_same_tables(store_url, alone, tmp_path):  # noqa: F811
    options = {"prefix": "fx_"} | ({"schema": "Pay-Ops"} if "postgresql" in store_url else {})
    flags = ["--store", store_url, *(f"--{name}={value}" for name, value in options.items())]
    text = alone("migrate", "--sql", *flags).stdout
    assert text == alone("migrate", "--sql", "--from", "none", *flags).stdout
    if "schema" in options:
        with psycopg.connect(store_url, autocommit=True) as connection:
            connection.execute(text)
    else:
        assert not (tmp_path / "effects.db").exists()
        with closing(sqlite3.connect(tmp_path / "effects.db")) as connection:
            connection.executescript(text)
    blocking = BlockingStore(store_url, migrate=False, **options)
    blocking.charge("A")
    assert shape(blocking.store) == declared(store_url, **options)


def test_the_manuals_steps_for_a_large_store_make_the_same_tables(postgres_url, tmp_path):
    restore(RELEASES[0], postgres_url)
    [steps] = blocks("docs/upgrading.md", "sh")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"URL": postgres_url, "PATH": path}
    subprocess.run(["bash", "-eo", "pipefail", "-c", steps], cwd=tmp_path, env=env, check=True)

    statements = (tmp_path / "upgrade.sql").read_text().splitlines()
    on_records = [line for line in statements if " ON counterfoil_records " in line]
    assert on_records and all(line.startswith("CREATE INDEX IF NOT EXISTS") for line in on_records)
    store = SqlStore(postgres_url)
    assert migrations.is_current(store.database, store.names)
    assert shape(store) == declared(postgres_url)


@pytest.mark.parametrize("flags", [["--from", "0001"], ["--sql", "--from", "7"]])
def test_a_starting_revision_must_be_known_and_is_only_for_printing(alone, flags):  # noqa: F811
    assert "--from" in alone("migrate", *flags, code=2).stderr
