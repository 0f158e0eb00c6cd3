import asyncio
import dataclasses
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from counterfoil.core.errors import InvalidCommand
from counterfoil.delay import (
    BlockingDelayClient,
    CommandQueuedReceipt,
    DelayClient,
    NoResult,
    Route,
    SubmitFailed,
)
from counterfoil.store import SqlStore
from tests.delay.shard_rig import MONTH, NOW, Note, ShardRig
from tests.support import eventually, free_port

SUBMIT = """
import sys
from counterfoil.delay import BlockingDelayClient, load
prepared = load(sys.stdin.buffer.read())
print(prepared.to_bytes().decode())
with BlockingDelayClient(store=sys.argv[1]) as client:
    for _ in range(3):
        print(client.submit(prepared).to_json())
"""


@pytest.fixture
def engine(store_url):
    """The user's own."""
    engine = sa.create_engine(store_url.replace("postgresql:", "postgresql+psycopg:"))
    yield engine
    engine.dispose()


def lose_commit_replies(shards, count):
    """The next commits of the log are made, and then the driver reports an error."""
    left = [count]

    @sa.event.listens_for(shards.store.database.engine, "after_cursor_execute")
    def lose(conn, cursor, statement, *_):
        if statement == "COMMIT" and left[0] and threading.current_thread().name.endswith("commit"):
            left[0] -= 1
            raise sqlite3.OperationalError("the connection was lost")


async def test_bytes_saved_and_submitted_three_times_elsewhere_make_one_message(shards, store_url):
    prepared = await shards.prepare(after=NOW)
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SUBMIT, store_url, stdin=pipe, stdout=pipe
    )
    same, *receipts = (await child.communicate(prepared.to_bytes()))[0].splitlines()
    assert same == prepared.to_bytes()
    assert len(receipts) == 3
    assert {CommandQueuedReceipt.from_json(r) for r in receipts} == {
        await shards.client.submit(prepared)
    }
    shards.run()
    await shards.reaches(prepared.message_id, "PUBLISHED")
    assert len(await shards.client.list()) == 1
    assert shards.remind.calls == ["a"]


async def test_damaged_bytes_are_refused_before_any_io(tmp_path):
    client = DelayClient(store=f"sqlite:///{tmp_path}/never.db")
    data = (await client.prepare_schedule("remind", 1, task_queue="q", after=MONTH)).to_bytes()
    outcomes = await client.submit_many([data[:-3], b"cfd9" + data[4:]])
    assert [o.status for o in outcomes] == ["DEFINITELY_NOT_QUEUED"] * 2
    assert "damaged" in outcomes[0].reason
    assert "version 9" in outcomes[1].reason
    assert list(tmp_path.iterdir()) == []


async def test_prepare_refuses_what_cannot_be_a_message(tmp_path):
    shards = ShardRig(DelayClient(store=f"sqlite:///{tmp_path}/never.db"))
    for options, words in [
        ({"at": datetime(2030, 1, 1)}, "INVALID_DELIVERY_WINDOW"),
        ({"expire_at": datetime.now(UTC)}, "INVALID_DELIVERY_WINDOW"),
        ({"after": -MONTH}, "INVALID_DELIVERY_WINDOW"),
        ({"after": timedelta.max}, "INVALID_DELIVERY_WINDOW"),
        ({"after": None}, "either at="),
        ({"tenant": "a\0"}, "tenant"),
        ({"task_queue": "other"}, "differs"),
    ]:
        with pytest.raises(InvalidCommand, match=words):
            await shards.prepare(**options)
    with pytest.raises(InvalidCommand, match="its key"):
        await shards.client.prepare_schedule(
            shards.remind.command, Note(""), task_queue="q", after=NOW
        )
    with pytest.raises(TypeError, match="expires_at"):
        await shards.prepare(expires_at=None)
    with pytest.raises(InvalidCommand, match="not an id"):
        await shards.client.cancel("remind:a")


async def test_the_first_command_and_the_first_message_stand(shards):
    shards.run()
    first = await shards.schedule("a", request_id="r1")
    other_hash = await shards.schedule("b", request_id="r1")
    other_command = await shards.schedule("a", after=NOW)
    assert (first.status, first.outcome) == ("APPLIED", "SCHEDULED")
    assert (other_hash.status, other_hash.outcome) == ("REJECTED", "COMMAND_ID_CONFLICT")
    assert other_command.outcome == "DELAY_MESSAGE_ID_CONFLICT"
    assert (await shards.client.query(first.command_id)).applied == first
    [message] = await shards.client.list()
    assert message.deliver_at > datetime.now(UTC) + MONTH / 2


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
async def test_an_unreachable_log_is_definitely_not_queued(backend, tmp_path):
    place = f"/{tmp_path}/no/such.db" if backend == "sqlite" else f"u@127.0.0.1:{free_port()}/db"
    shards = ShardRig(DelayClient(store=f"{backend}://{place}"))
    assert (await shards.client.submit(await shards.prepare())).status == "DEFINITELY_NOT_QUEUED"
    with pytest.raises(SubmitFailed, match="DEFINITELY_NOT_QUEUED") as failure:
        await shards.client.schedule(shards.route, Note("a"), after=NOW, key="a")
    assert failure.value.prepared.message_id == "q/0/remind:a"


async def test_a_lost_reply_is_uncertain_and_the_same_bytes_settle_it(shards):
    prepared = await shards.prepare()
    lose_commit_replies(shards, 1)
    assert (await shards.client.submit(prepared)).status == "ENQUEUE_UNCERTAIN"
    assert (await shards.client.query(prepared)).status == "PENDING"
    receipt = await shards.client.submit(prepared)
    assert (receipt.status, receipt.position) == ("QUEUED", 1)


async def test_the_one_line_call_never_mints_a_second_id(shards):
    lose_commit_replies(shards, 1)
    receipt = await shards.client.schedule(shards.route, Note("a"), after=MONTH)
    assert [row.command_id for row in await shards.rows(shards.sql.log.select())] == [
        receipt.command_id
    ]


async def test_a_submit_that_times_out_is_uncertain_and_may_still_land(shards):
    first, prepared = await shards.prepare("a"), await shards.prepare("b")
    await shards.client.submit(first)
    with shards.sql.write() as conn:
        conn.execute(shards.sql.partitions.update().values(head=1))
        assert (await shards.client.submit(prepared, timeout=0.1)).status == "ENQUEUE_UNCERTAIN"

    async def landed():
        return (await shards.client.query(prepared)).status == "PENDING"

    await eventually(landed)


async def test_past_the_retry_boundary_nothing_new_is_queued(shards, engine):
    late = await shards.prepare(retry_until=datetime.now(UTC) - timedelta(seconds=1))
    outcome = await shards.client.submit(late)
    assert outcome.status == "DEFINITELY_NOT_QUEUED"
    assert "COMMAND_RETRY_WINDOW_EXPIRED" in outcome.reason
    with engine.begin() as conn:
        await shards.client.enqueue(conn, late)
    shards.run()
    assert (await shards.apply(late)).outcome == "COMMAND_RETRY_WINDOW_EXPIRED"
    assert await shards.client.list() == []


async def test_a_query_is_conclusive_only_past_the_barrier(shards):
    client = shards.client
    prepared = await shards.prepare()
    assert (await client.query(prepared.command_id)).status == "UNKNOWN"
    receipt = await client.submit(prepared)
    assert (await client.query(receipt)).status == "PENDING"
    assert await client.get(receipt.message_id) is None
    with pytest.raises(NoResult, match="PENDING"):
        await client.get(receipt.message_id, after=receipt, timeout=0)
    shards.run()
    assert (await client.get(receipt.message_id, after=receipt)).state == "SCHEDULED"
    result = await client.query(receipt)
    assert (result.status, result.applied.position, result.applied.version) == ("APPLIED", 1, 1)
    for field in [{"log_id": "another"}, {"hash": "0"}, {"position": 9}]:
        foreign = dataclasses.replace(receipt, **field)
        assert (await client.query(foreign)).status == "RECEIPT_MISMATCH"


async def test_a_pruned_result_says_so_and_live_messages_stay(shards, engine):
    shards.run()
    kept = await shards.client.submit(await shards.prepare("kept"))
    old = await shards.client.submit(await shards.prepare("old", after=NOW))
    await shards.reaches(old.message_id, "PUBLISHED")
    assert dataclasses.astuple(await shards.client.prune(MONTH)) == (0, 0)
    with engine.begin() as conn:
        conn.execute(
            shards.sql.log.update().where(shards.sql.log.c.position == 2).values(retry_until=1)
        )
    assert dataclasses.astuple(await shards.client.prune(NOW)) == (1, 1)
    assert (await shards.client.query(old)).status == "RESULT_EXPIRED"
    assert (await shards.client.query(old.command_id)).status == "UNKNOWN"
    assert (await shards.client.query(kept)).status == "APPLIED"
    assert [m.message_id for m in await shards.client.list()] == [kept.message_id]
    assert await shards.client.history(old.message_id) == []


async def test_after_a_restore_old_receipts_say_so_and_due_messages_are_uncertain(shards):
    prepared = await shards.prepare(after=NOW)
    before = await shards.client.submit(prepared)
    await shards.store.hold()
    assert (await shards.client.query(before)).status == "BEFORE_RESTORE"
    shards.run()
    await shards.reaches(prepared.message_id, "UNCERTAIN")
    assert shards.remind.calls == []
    await shards.store.lift_hold()
    with pytest.raises(NoResult, match="BEFORE_RESTORE"):
        await shards.client.applied(before)
    assert (await shards.apply(prepared)).outcome == "SCHEDULED"


async def test_a_batch_with_bad_commands_has_independent_outcomes_in_order(shards):
    past = datetime.now(UTC) - MONTH
    batch = [await shards.prepare("a"), b"junk", await shards.prepare("b", retry_until=past)]
    batch += [await shards.prepare("a"), (await shards.prepare("c")).to_bytes(), batch[0]]
    outcomes = await shards.client.submit_many(batch)
    assert [getattr(o, "position", None) for o in outcomes] == [1, None, None, 2, 3, 1]
    shards.run()
    assert [(await shards.client.applied(outcomes[i])).outcome for i in (0, 3, 4)] == [
        "SCHEDULED",
        "DELAY_MESSAGE_ID_CONFLICT",
        "SCHEDULED",
    ]


async def test_a_damaged_entry_is_rejected_and_the_log_goes_on(shards, engine):
    first, second = await shards.client.submit_many([await shards.prepare(k) for k in "ab"])
    with engine.begin() as conn:
        conn.execute(
            shards.sql.log.update().where(shards.sql.log.c.position == 1).values(prepared="x")
        )
    shards.run()
    assert (await shards.client.applied(first)).outcome == "INVALID_COMMAND"
    assert (await shards.client.applied(second)).outcome == "SCHEDULED"


def test_writers_in_many_clients_get_gapless_positions(store_url):
    def write(writer):
        with BlockingDelayClient(store=store_url) as client:
            return [
                client.schedule("remind", f"{writer}-{n}", task_queue="q", after=MONTH).position
                for n in range(10)
            ]

    with ThreadPoolExecutor(4) as threads:
        positions = [p for each in threads.map(write, range(4)) for p in each]
    assert sorted(positions) == list(range(1, 41))


async def test_a_transaction_that_rolls_back_queues_nothing(shards, engine):
    lost, kept = await shards.prepare("lost"), await shards.prepare("kept")
    with Session(engine) as session:
        await shards.client.enqueue(session, lost)
        session.rollback()
        await shards.client.enqueue(session, kept.to_bytes())
        session.commit()
    assert (await shards.client.query(kept)).status == "PENDING"
    shards.run()
    await shards.reaches(kept.message_id, "SCHEDULED")
    assert (await shards.client.query(lost)).status == "UNKNOWN"
    assert len(await shards.client.list()) == 1


async def test_a_slow_transaction_holds_up_nobody_and_is_not_skipped(postgres_url):
    # SQLite has one writer, so its commits cannot come out of order.
    engine = sa.create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    async with DelayClient(store=SqlStore(engine, schema="later", prefix="x_")) as client:
        shards = ShardRig(client)
        slow, quick = await shards.prepare("slow"), await shards.prepare("quick")
        shards.run()
        with engine.begin() as first:
            await client.enqueue(first, slow)
            with engine.begin() as second:
                await client.enqueue(second, quick)
            await shards.reaches(quick.message_id, "SCHEDULED")
        await shards.reaches(slow.message_id, "SCHEDULED")
        assert [(await client.query(p)).applied.position for p in (quick, slow)] == [1, 2]
        await shards.stop()
    engine.dispose()


async def test_a_cancel_cannot_overtake_a_schedule_in_the_outbox(shards, engine):
    with engine.begin() as conn:
        for n in range(450):
            await shards.client.enqueue(conn, await shards.prepare(str(n)))
    cancel = await shards.client.submit(await shards.client.prepare_cancel("q/0/remind:449"))
    shards.run()
    assert cancel.position == 451
    assert (await shards.client.applied(cancel)).outcome == "CANCELED"


async def test_hostile_text_stays_text(shards):
    nasty = "'; DROP TABLE x; -- :a %s %(b)s ? \"é/\\"
    route = Route("remind", nasty)
    receipt = await shards.client.schedule(
        route, nasty, after=MONTH, key=nasty, tenant=nasty, by=nasty, reason="\0\ud800" + nasty
    )
    shards.run(receipt.message_id.rpartition("/")[0])
    await shards.client.applied(receipt)
    [message] = await shards.client.list(task_queue=nasty, tenant=nasty)
    assert (message.task_queue, message.message_id) == (nasty, route.message_id(nasty))
    [event] = await shards.client.history(message.message_id)
    assert (event.by, event.reason) == (nasty, "\ufffd\ufffd" + nasty)


async def test_an_async_session_can_enqueue(postgres_url):
    engine = create_async_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    async with DelayClient(store=postgres_url) as client:
        prepared = await ShardRig(client).prepare()
        async with AsyncSession(engine) as session, session.begin():
            await client.enqueue(session, prepared)
            assert (await client.query(prepared)).status == "UNKNOWN"
        assert (await client.query(prepared)).status == "PENDING"
    await engine.dispose()


def test_the_blocking_client_enqueues_and_has_every_method(store_url, engine):
    with BlockingDelayClient(store=store_url) as client:
        prepared = client.prepare_schedule("remind", 1, task_queue="q", after=MONTH)
        with engine.begin() as conn:
            client.enqueue(conn, prepared)
        assert client.is_queued(prepared.message_id)
    with pytest.raises(RuntimeError, match="closed"):
        client.list()
    assert [n for n in dir(DelayClient) if n[0] != "_" and not hasattr(client, n)] == []
