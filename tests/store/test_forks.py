"""A process may fork after it has opened the store, as gunicorn and Celery do."""

import subprocess
import sys

import pytest

# It runs in a process of its own, because the test runner's threads would not survive a fork.
PROGRAM = """
import asyncio, os, sqlite3, sys, threading
import sqlalchemy as sa
from counterfoil.store import Filter, SqlStore, StoreError
from counterfoil.testing.store_suite import claimed

url, scene = sys.argv[1:]
if scene == "engine":
    url = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"))
store = SqlStore(url)

async def write(stem):
    for number in range(10):
        await claimed(store, f"a:{stem}-{number}")
    return len(await store.find(Filter(), None, 999))

asyncio.run(store.open())
asyncio.run(write("before"))
"""
BOTH_WRITE = """
busy = threading.Thread(target=asyncio.run, args=[write("during")])
busy.start()
if not (child := os.fork()):
    asyncio.run(write("child"))
    asyncio.run(store.close())
    sys.exit(0)
asyncio.run(write("beside"))
busy.join()
assert os.waitpid(child, 0)[1] == 0
print(asyncio.run(write("after")), sum(store.database.faults.counts.values()))
"""
PARENT_LEAVES = """
(child_wrote, tell_parent), (parent_left, tell_child) = os.pipe(), os.pipe()
if not (child := os.fork()):
    asyncio.run(write("first"))
    os.write(tell_parent, b".")
    os.read(parent_left, 1)
    asyncio.run(write("second"))
    os._exit(0)
os.read(child_wrote, 1)
asyncio.run(store.close())
os.write(tell_child, b".")
assert os.waitpid(child, 0)[1] == 0
asyncio.run(store.open())
print(asyncio.run(write("after")))
"""
IN_A_TRANSACTION = """
import counterfoil.store.sql.connections
counterfoil.store.sql.connections._FORK_WAIT_SECONDS = 0
with store.database.write():
    if not (child := os.fork()):
        try:
            asyncio.run(write("child"))
        except StoreError as error:
            print(error, flush=True)
        os._exit(0)
    os.waitpid(child, 0)
print(asyncio.run(write("after")))
"""


def run(ending, url, scene="url"):
    command = [sys.executable, "-c", PROGRAM + ending, url, scene]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("fixture", "scene"),
    [("sqlite_url", "url"), ("postgres_url", "url"), ("postgres_url", "engine")],
)
def test_the_child_and_the_parent_both_go_on_writing(request, fixture, scene):
    assert run(BOTH_WRITE, request.getfixturevalue(fixture), scene).split() == ["50", "0"]


def test_the_childs_writes_survive_the_parent_closing_the_file(sqlite_url):
    assert run(PARENT_LEAVES, sqlite_url).split() == ["40"]


def test_a_child_that_inherits_a_sqlite_transaction_is_refused(sqlite_url):
    refusal, records = run(IN_A_TRANSACTION, sqlite_url).splitlines()
    assert "forked in the middle of a SQLite transaction" in refusal
    assert records == "20"
