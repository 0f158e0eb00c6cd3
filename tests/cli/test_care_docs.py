"""Runs the samples in the pages on data care, testing and the store."""

import shlex
import subprocess
import sys
from pathlib import Path

from tests.connectors.test_docs import blocks
from tests.store.blocking_store import BlockingStore

LOCAL = "sqlite:///.counterfoil/effects.db"


def test_the_test_samples_pass(alone):
    Path("test_testing.py").write_text("\n".join(blocks("testing.md")))
    Path("test_store.py").write_text(blocks("store.md")[-1])
    argv = [sys.executable, "-m", "pytest", "-q", "-o", "asyncio_mode=auto"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


def test_the_plugin_sample_gives_a_store_that_works(alone, postgres_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url.replace("://", "+psycopg://"))
    alone("migrate", "--store", postgres_url, "--schema", "effects", "--prefix", "fx_")
    names = {}
    exec(blocks("store.md")[0], names)
    blocking = BlockingStore(LOCAL)
    blocking.store = names["plugin"].store
    assert blocking.charge("A").id == "ch_A"
    blocking.store.database.engine.dispose()


def test_the_files_import_and_the_commands_run(alone):
    alone("init")
    alone("import", "-", stdin=blocks("data-care.md", "jsonl")[0])
    # In a process of its own, since the repository also has a package named `activities`.
    typed = ["import", "-", "--import", "activities.payments:charge_card"]
    [rows] = blocks("data-care.md", "csv")
    subprocess.run([sys.executable, "-m", "counterfoil", *typed], input=rows.encode(), check=True)
    for line in "".join(blocks("data-care.md", "sh")).splitlines():
        alone(*shlex.split(line)[1:])
    assert alone.json("show", "charge-card:A-1001")[0]["erased"]
    assert BlockingStore(LOCAL).sql(blocks("store.md", "sql")[0]) == [
        ("charge-card", "SUCCEEDED", 3)
    ]
