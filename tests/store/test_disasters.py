"""A store that cannot be written gives a clear error and no call. One that forgot is held."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from counterfoil import CommandFailed, NotFound, State, command
from counterfoil.core.errors import Refused
from counterfoil.store import StoreError
from tests.cli.program import alone, written  # noqa: F401
from tests.store.blocking_store import BlockingStore
from tests.support.permissions import bound_by_file_modes
from tests.support.programs import unavailable

pytestmark = pytest.mark.usefixtures("alone")
BRIEFLY = {"timeout": 0.4}


def test_a_full_disk_stops_the_call_and_freeing_it_is_enough(sqlite_url):
    blocking = BlockingStore(sqlite_url)
    blocking.charge("A")
    [(pages,)] = blocking.sql("PRAGMA page_count")

    def no_room(connection, _):
        connection.execute(f"PRAGMA max_page_count = {pages}")

    sa.event.listen(blocking.store.database.engine, "connect", no_room)
    with pytest.raises(StoreError, match="disk is full: free some space"):
        blocking.charge("B", card="x" * 50_000, **BRIEFLY)
    assert blocking.charge("A").id == "ch_A"
    assert written() == ["A"]
    BlockingStore(sqlite_url).charge("B", card="x" * 50_000)
    assert written() == ["A", "B"]


def test_a_read_only_file_stops_the_call(alone, monkeypatch):  # noqa: F811
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        blocking = BlockingStore("sqlite:///effects.db")
        blocking.charge("A")
        alone("doctor", "--store", "sqlite:///effects.db")
        for name, mode in ((".", 0o777), ("ledger.jsonl", 0o666), ("effects.db", 0o444)):
            os.chmod(name, mode)
        monkeypatch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
        with bound_by_file_modes():
            with pytest.raises(StoreError, match="read-only: give the worker write access"):
                blocking.charge("B", **BRIEFLY)
            assert "read-only" in alone("doctor", "--store", "sqlite:///effects.db", code=1).stdout
        assert written() == ["A"]


def test_a_read_only_server_stops_the_call(postgres_url, alone):  # noqa: F811
    blocking = BlockingStore(postgres_url)
    blocking.charge("A")
    database = sa.make_url(postgres_url).database
    blocking.sql(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    with pytest.raises(StoreError, match="point it at the primary"):
        blocking.charge("B", **BRIEFLY)
    assert written() == ["A"]
    assert "is read-only" in alone("doctor", "--store", postgres_url, code=1).stdout


@pytest.mark.parametrize("damage", ["header", "records", "cut short"])
def test_a_damaged_file_stops_the_call(sqlite_url, tmp_path, alone, damage):  # noqa: F811
    blocking = BlockingStore(sqlite_url)
    blocking.charge("A")
    roots = blocking.sql(
        "SELECT rootpage FROM sqlite_schema WHERE tbl_name = 'counterfoil_records'"
    )
    with open(tmp_path / "effects.db", "r+b") as file:
        if damage == "cut short":
            file.truncate(3 * 4096)
        for (page,) in {"header": [(1,)], "records": roots}.get(damage, ()):
            file.seek((page - 1) * 4096)
            file.write(b"\xa5" * 4096)
    for order in "AB":
        with pytest.raises(StoreError, match=r"damaged.*restore a backup"):
            blocking.charge(order, **BRIEFLY)
    assert written() == ["A"]
    assert "damaged" in alone("doctor", "--store", sqlite_url, code=1).stdout


def test_a_dropped_table_is_not_made_again_empty(store_url, alone):  # noqa: F811
    blocking = BlockingStore(store_url)
    blocking.charge("A")
    blocking.sql("DROP TABLE counterfoil_records")
    with pytest.raises(StoreError, match="Run: counterfoil doctor"):
        blocking.charge("A", **BRIEFLY)
    assert written() == ["A"]
    assert "Missing: counterfoil_records" in alone("doctor", "--store", store_url, code=1).stdout


@contextmanager
def restored_afterwards(url):
    """Takes a backup with the database's own tool, and puts it back when the block ends."""
    if url.startswith("sqlite"):
        path = sa.make_url(url).database
        with closing(sqlite3.connect(path)) as live:
            live.execute("VACUUM INTO 'backup.db'")
        yield
        for name in (path, f"{path}-wal", f"{path}-shm"):
            Path(name).unlink(missing_ok=True)
        shutil.copy("backup.db", path)
        return
    if shutil.which("pg_dump") is None:
        unavailable("pg_dump is not installed.")
    subprocess.run(["pg_dump", "-Fc", "-f", "backup.dump", url], check=True)
    yield
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    subprocess.run(["pg_restore", "-d", url, "backup.dump"], check=True)


def test_a_restored_backup_under_a_hold_repeats_nothing(store_url, alone):  # noqa: F811
    blocking, store, mailed = BlockingStore(store_url), ["--store", store_url], []

    @command("mail", key="to")
    async def mail(to: str) -> str:
        mailed.append(to)
        return "sent"

    @mail.lookup
    async def find(to: str) -> str:
        if to not in mailed:
            raise NotFound
        return "found"

    async def schedule(shards):
        return await shards.client.submit(await shards.prepare())

    blocking.fill(kept="good", retried="busy", untouched="busy")
    blocking.shards(schedule)
    with restored_afterwards(store_url):
        Path("recovered").touch()
        blocking.control("retry", "charge:retried")
        blocking.fill(forgotten="good", retried="busy")
        blocking.do(lambda: blocking.send(mail, "ann"))
        receipt = blocking.shards(schedule)
    assert blocking.get("forgotten") is None

    assert alone.json("hold", *store) == [{"held": False, "since": None}]
    assert alone.json("hold", "set", *store)[0]["held"]
    assert "On hold since" in alone("doctor", "--strict", *store, code=1).stdout
    assert blocking.charge("kept").id == "ch_kept"
    with pytest.raises(Refused, match="restored backup"):
        blocking.control("retry", "charge:retried")
    for order, card in (("forgotten", "good"), ("retried", "busy"), ("new", "good")):
        with pytest.raises(CommandFailed, match="on hold after a restore") as failure:
            blocking.charge(order, card)
        assert failure.value.state is State.AMBIGUOUS
    assert blocking.do(lambda: blocking.send(mail, "ann")) == "found"
    with pytest.raises(CommandFailed, match="AMBIGUOUS"):
        blocking.do(lambda: blocking.send(mail, "bob"))
    assert (written(), mailed) == (["forgotten", "kept", "retried"], ["ann"])
    assert blocking.shards(lambda shards: shards.client.query(receipt)).status == "BEFORE_RESTORE"

    blocking.control("resolve", "charge:new", "not_happened")
    blocking.control("retry", "charge:new")
    blocking.charge("new")
    assert "1 unsent record" in alone("hold", "lift", *store, stdin="n\n", code=1).stderr
    assert alone.json("hold", *store)[0]["held"]
    alone("hold", "lift", *store, stdin="y\n")
    blocking.charge("later")
    assert blocking.get("forgotten").state is State.AMBIGUOUS
    assert written() == ["forgotten", "kept", "later", "new", "retried"]
