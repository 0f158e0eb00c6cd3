import asyncio
import contextlib
import json
import subprocess
import sys
import threading

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from counterfoil import (
    AmbiguousOutcome,
    CommandFailed,
    Effects,
    State,
    TerminalFailure,
    command,
    current_attempt,
    execute,
    execute_many,
    undo,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.delay import DelayClient, Route
from counterfoil.engine.observer import Observer, Point
from counterfoil.store.protocol import read
from counterfoil.testing import CommandTester
from counterfoil.testing.proxy import Fault, FaultProxy
from tests.effects.ledger import Base, Entry, Ledger, booking, insert
from tests.recovery.provider import s
from tests.support import eventually
from tests.support.rig import Rig
from tests.test_manual import blocks

both_styles = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


@pytest.fixture
def ledger(store_url):
    return Ledger(store_url)


@pytest.fixture
async def effects(store_url):
    async with Effects(store_url) as effects:
        yield effects


async def failure_of(run):
    with pytest.raises(CommandFailed) as raised:
        await run
    return raised.value


class States(Observer):
    def __init__(self):
        self.seen = []

    def moved(self, before, after):
        self.seen.append(after.state)


@both_styles
async def test_callers_at_once_write_each_row_once(effects, ledger, is_async):
    book, orders = booking(is_async), [f"{n:02}" for n in range(15)]
    first, second = await asyncio.gather(*(effects.run_many(book, orders) for _ in range(2)))
    assert first == second and len(set(first)) == 15
    assert ledger.orders() == orders


async def test_an_orm_session_joins_the_transaction_and_its_commit_only_flushes(effects, ledger):
    @command("book", key="order", transactional=True)
    def book(order: str, fail: bool) -> None:
        with Session(current_attempt().connection) as session, session.begin():
            session.add(Entry(order_id=order))
        if fail:
            raise TerminalFailure

    @command("book", key="order", transactional=True)
    async def book_async(order: str, fail: bool) -> None:
        async with AsyncSession(current_attempt().connection) as session:
            session.add(Entry(order_id=order))
            await session.commit()
        if fail:
            raise TerminalFailure

    for cmd, kept, refused in [(book, "A", "B"), (book_async, "C", "D")]:
        await effects.run(cmd, kept, False)
        assert (await failure_of(effects.run(cmd, refused, True))).state is State.DLQ
    assert ledger.orders() == ["A", "C"]


@both_styles
async def test_any_error_rolls_back_and_is_known_to_have_written_nothing(effects, ledger, is_async):
    errors = {"A": TimeoutError(), "B": AmbiguousOutcome()}

    def work(conn, order):
        insert(conn, order)
        raise errors[order]

    for order in errors:
        failure = await failure_of(effects.run(booking(is_async, work), order))
        assert (failure.state, failure.attempt) == (State.FAILED_RETRYABLE, 1)
    assert ledger.orders() == []
    await effects.run(booking(is_async), "A", retry_failed=True)
    assert ledger.orders() == ["A"]


MISUSES = {
    "commit": (lambda conn: conn.commit(), "tried to commit"),
    "sql commit": (lambda conn: conn.execute(sa.text("/* done */ END")), "tried to commit"),
    "driver commit": (lambda conn: conn.connection.commit(), "tried to commit"),
    "begin": (lambda conn: conn.begin().commit(), "begin a transaction"),
    "rollback": (lambda conn: conn.rollback(), "failed or ended"),
    "sql rollback": (lambda conn: conn.execute(sa.text("ROLLBACK")), "failed or ended"),
    "close": (lambda conn: conn.close(), "failed or ended"),
}


@both_styles
async def test_a_command_that_ends_its_transaction_gets_a_clear_error(effects, ledger, is_async):
    def misuse(conn, order):
        insert(conn, order)
        MISUSES[order][0](conn)
        return 0

    def misuse_and_go_on(conn, order):
        insert(conn, order)
        for step in (MISUSES[order[1:]][0], lambda c: insert(c, order), sa.Connection.commit):
            with contextlib.suppress(Exception):
                step(conn)
        return 0

    for order, (_, said) in MISUSES.items():
        failure = await failure_of(effects.run(booking(is_async, misuse), order))
        assert failure.state is State.FAILED_RETRYABLE and said in failure.message, order
        failure = await failure_of(effects.run(booking(is_async, misuse_and_go_on), f"+{order}"))
        assert "so nothing was written" in failure.message, order
    await effects.run(booking(is_async), "proper")
    assert ledger.orders() == ["proper"]


@both_styles
async def test_a_savepoint_lets_a_command_go_on_after_an_error(effects, ledger, is_async):
    def work(conn, order):
        number = insert(conn, order)
        with pytest.raises(sa.exc.IntegrityError), conn.begin_nested():
            insert(conn, "undone")
            conn.execute(sa.insert(Entry).values(number=number, order_id="twin"))
        return number

    await effects.run(booking(is_async, work), "A")
    assert ledger.orders() == ["A"]


@both_styles
async def test_under_sigkill_at_every_step_the_rows_and_the_record_agree(ledger, is_async):
    arguments = ["-m", "tests.effects.killed", ledger.url, "async" if is_async else "sync"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kills = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(kills) >= 11
    assert {(state, rows) for _, state, rows in kills} == {
        *((None, 0), ("DISPATCHING", 0), ("SUCCEEDED", 2))
    }
    # The claims have a minute left, but nobody waits for a transaction that is gone.
    book = booking(is_async, lambda conn, order: insert(conn, order) and insert(conn, order))
    orders, states = [order for order, _, _ in kills], States()
    async with Effects(ledger.url, observer=states) as effects:
        await effects.run_many(book, orders)
    assert [ledger.orders().count(order) for order in orders] == [2] * len(orders)
    assert set(states.seen) == {State.DISPATCHING, State.FAILED_RETRYABLE, State.SUCCEEDED}


@pytest.mark.parametrize(
    ("fault", "is_async", "attempts"),
    [(Fault.CUT_BEFORE, False, 2), (Fault.CUT_AFTER, False, 1), (Fault.CUT_AFTER, True, 1)],
)
async def test_a_lost_commit_or_a_lost_reply_to_it_writes_once(
    postgres_url, fault, is_async, attempts
):
    ledger, url, states = Ledger(postgres_url), sa.make_url(postgres_url), States()
    async with Effects(postgres_url):
        pass  # The migration's own COMMIT must not be the one that is lost.
    async with FaultProxy((url.host, url.port), marker=b"COMMIT\x00") as proxy:

        def work(conn, order):
            if current_attempt().number == 1:
                proxy.fault, proxy.fired = fault, False
            return insert(conn, order)

        through = url.set(host="127.0.0.1", port=proxy.port, query={"sslmode": "disable"})
        async with Effects(through, observer=states) as effects:
            number = await effects.run(booking(is_async, work), "A")
            record = await read(effects.store, "book:A")
        assert proxy.fired
    assert (ledger.orders(), record.attempt, number) == (["A"], attempts, attempts)
    assert states.seen[-1] is State.SUCCEEDED and State.AMBIGUOUS not in states.seen


async def test_a_thread_that_outlives_its_claim_cannot_commit(postgres_url):
    ledger, go_on = Ledger(postgres_url), threading.Event()

    def work(conn, order):
        number = insert(conn, order)
        if current_attempt().number == 1:
            go_on.wait(60)
        return number

    async with Effects(postgres_url) as effects:
        failure = await failure_of(
            effects.run(booking(False, work), "A", timeout=s(0.3), wait=s(0))
        )
        assert failure.state is State.FAILED_RETRYABLE
        await effects.run(booking(False, work), "A")
        go_on.set()
    async with Effects(postgres_url) as effects:
        record = await read(effects.store, "book:A")
    assert (ledger.orders(), record.state, record.flags) == (["A"], State.SUCCEEDED, ())


async def test_an_async_call_is_rolled_back_at_its_deadline_and_tried_again(effects, ledger):
    @command("book", key="order", transactional=True)
    async def book(order: str) -> None:
        await current_attempt().connection.run_sync(insert, order)
        if current_attempt().number == 1:
            await asyncio.Event().wait()

    await effects.run(book, "A", timeout=s(0.5))
    assert ledger.orders() == ["A"]


async def test_a_slow_transaction_keeps_its_claim_while_another_caller_waits(postgres_url):
    ledger, go_on = Ledger(postgres_url), threading.Event()
    book = booking(False, lambda conn, order: go_on.wait(60) and insert(conn, order))
    async with Effects(postgres_url) as effects:
        first = asyncio.create_task(effects.run(book, "A"))
        with ledger.engine.connect() as conn:
            held = sa.text(
                "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database "
                "WHERE locktype = 'advisory' AND datname = current_database()"
            )
            await eventually(lambda: conn.scalar(held))
        waiting = await failure_of(effects.run(book, "A", wait=s(1.6)))
        go_on.set()
        await first
        record = await read(effects.store, "book:A")
    assert (waiting.state, record.attempt) == (State.DISPATCHING, 1)


async def test_a_sync_command_gets_a_connection_of_the_users_own_engine(postgres_url):
    ledger = Ledger(postgres_url)
    async with Effects(ledger.engine) as effects:
        await effects.run(booking(False), "A")
        with pytest.raises(InvalidCommand, match="give the store as a URL"):
            await effects.run(booking(True), "B")
    assert ledger.orders() == ["A"]


async def test_the_pages_commands_run_on_every_way_in(sqlite_rig, sqlite_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "shop", sys.modules[Entry.__module__])
    ledger, page = Ledger(sqlite_url), {}
    exec(*blocks("docs/how-to/transactional.md"), page)
    book, book_async = page["book"], page["book_async"]

    @book.undo(transactional=True)
    def unbook(order_id: str, number: int) -> None:
        current_attempt().connection.execute(sa.delete(Entry).where(Entry.number == number))

    async def steps():
        first = await execute(book, "A")
        await execute(book_async, "B", local=True)
        await execute_many(book, ["C", "gone"])
        await undo(book, "gone")
        return first

    async with sqlite_rig.worker(book, book_async) as rig, DelayClient(rig.client) as later:
        await later.submit(await later.prepare_schedule(Route(book, rig.queue), "D", after=s(0)))
        assert await rig.run(steps) == await rig.plain(book, "A")
        await eventually(lambda: "D" in ledger.orders())
    assert ledger.orders() == ["A", "B", "C", "D"]


async def test_a_worker_refuses_a_store_that_cannot_lend_a_connection(
    temporal_address, postgres_url
):
    rig = await Rig.connect(temporal_address, Ledger(postgres_url).engine)
    with pytest.raises(ValueError, match="book is transactional and async"):
        async with rig.worker(booking(True)):
            pass


@both_styles
def test_the_tester_crashes_a_transactional_command_at_each_point(is_async):
    book = booking(is_async)
    with CommandTester() as tester:
        Base.metadata.create_all(tester.database)
        for point in Point:
            tester.crash_next(book, point)
            tester.run(book, str(point))
        with tester.database.connect() as conn:
            assert list(conn.scalars(sa.select(Entry.order_id))) == list(Point)


def test_options_for_unknown_outcomes_are_refused():
    for declare in [
        lambda: booking(False, resend_within=s(60)),
        lambda: booking(False).lookup(lambda order: 0),
        lambda: booking(False).batch(size=2)(lambda orders: []),
    ]:
        with pytest.raises(ValueError, match="book is transactional"):
            declare()


def test_another_command_has_no_connection():
    @command("plain", key="order")
    def plain(order: str) -> None:
        current_attempt().connection  # noqa: B018

    with CommandTester() as tester, pytest.raises(CommandFailed, match="transactional=True"):
        tester.run(plain, "A")


@both_styles
async def test_nothing_is_written_on_the_driver_after_a_rollback_there(effects, ledger, is_async):
    def old_helper(conn, order):
        raw = conn.connection
        for _ in range(2):
            raw.cursor().execute("INSERT INTO entries (order_id) VALUES ('A')")
            raw.rollback()
        raw.cursor().execute("INSERT INTO entries (order_id) VALUES ('A')")
        raw.commit()
        return 0

    failure = await failure_of(effects.run(booking(is_async, old_helper), "A"))
    assert "failed or ended" in failure.message and ledger.orders() == []


@both_styles
async def test_a_command_may_change_its_schema_and_its_role(postgres_url, is_async):
    ledger = Ledger(postgres_url)
    with ledger.engine.begin() as conn:
        conn.exec_driver_sql("CREATE SCHEMA tenant CREATE TABLE entries (order_id text)")

    def work(conn, order):
        conn.exec_driver_sql(f"SET {order} search_path TO tenant")
        conn.exec_driver_sql("INSERT INTO entries VALUES ('A')")
        conn.exec_driver_sql(f"SET {order} ROLE pg_monitor")
        return 0

    async with Effects(postgres_url) as effects:
        for scope in ("LOCAL", "SESSION"):
            await effects.run(booking(is_async, work), scope)
        await effects.run(booking(is_async), "B")
    with ledger.engine.connect() as conn:
        assert conn.scalar(sa.text("SELECT count(*) FROM tenant.entries")) == 2
    assert ledger.orders() == ["B"]
