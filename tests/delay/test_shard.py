import asyncio
import random
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from counterfoil import (
    Backoff,
    NotFound,
    OnDuplicate,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
    command,
)
from counterfoil.core.admission import Caller
from counterfoil.core.errors import CommandFailed
from counterfoil.delay import Custom, Reschedule, Route
from counterfoil.delay.model import publishing
from counterfoil.delay.model.operations import Replay
from counterfoil.delay.sql.repository import ClaimMessage, Due, ShardRepository, Withdrawn
from counterfoil.delay.sql.transaction import Fenced
from tests.delay.shard_rig import MONTH, NOW, Destination, Note
from tests.support import eventually
from tests.support.jobs import run_command

A = "q/0/remind:a"
SOON = timedelta(seconds=0.3)
SLOW_BACKOFF = Backoff(attempts=3, initial=timedelta(hours=1), maximum=timedelta(hours=1))


def from_now(delta):
    return datetime.now(UTC) + delta


async def by_hand(shards, note):
    return await run_command(
        shards.engine, shards.remind.command, [note], Caller(step="hand"), timeout=30
    )


async def test_a_message_is_published_not_before_its_time_with_its_evidence(shards):
    shards.run()
    await shards.schedule("warm")
    at = from_now(SOON)
    await shards.schedule(at=at, by="shop", reason="asked for")
    message = await shards.reaches(A, "PUBLISHED")
    assert shards.remind.calls == ["a"]
    assert shards.remind.times[0] >= at.timestamp()
    assert (message.evidence, message.effect_id, message.recorded) == ("sent a", "remind:a", False)
    assert message.deliver_at == at
    assert await shards.trail(A) == ["SCHEDULED", "PUBLISHING", "PUBLISHED"]
    first = (await shards.client.history(A))[0]
    assert (first.by, first.reason) == ("shop", "asked for")
    for column in (shards.sql.messages.c.body, shards.sql.log.c.prepared):
        assert await shards.rows(sa.select(column).where(column.table.c.message_id == A)) == [
            (None,)
        ]


async def test_one_millisecond_before_its_time_a_message_is_not_claimed(shards, monkeypatch):
    at = from_now(MONTH)
    shards.run()
    await shards.schedule(at=at)
    await shards.stop()
    owner, read, asked = (
        ShardRepository(shards.sql, "q/0", shards.engine.announce),
        shards.store.records.read_rows,
        [],
    )
    owner.acquire()
    admit = ClaimMessage(
        Due(A, 1, "", 0), "remind:a", lambda record, moment: asked.append(moment.now)
    )
    for offset in (-0.001, 0.0):
        now = at.timestamp() + offset

        def at_that_time(conn, ids, now=now):
            found = read(conn, ids)
            return found._replace(at=found.at._replace(now=now))

        monkeypatch.setattr(shards.store.records, "read_rows", at_that_time)
        assert isinstance(owner.commit([admit])[0], Withdrawn) == (offset < 0)
        found = shards.store.database.query(
            lambda conn, now=now: owner.due("remind", now, [], 9, conn)
        )
        assert len(found) == (offset == 0)
    assert asked == [at.timestamp()]


async def test_a_rescheduled_generation_is_superseded_and_never_fires(shards):
    first = await shards.prepare(after=NOW)
    moved = await shards.client.prepare_reschedule(A, after=MONTH, expected_version=1)
    await shards.client.submit_many([first, moved])
    shards.run()
    applied = await shards.apply(moved)
    assert (applied.outcome, applied.version, applied.generation) == ("RESCHEDULED", 2, 2)
    await shards.later()
    assert shards.remind.calls == []
    await shards.client.reschedule(A, after=NOW)
    await shards.reaches(A, "PUBLISHED")
    assert shards.remind.calls == ["a"]
    assert [(e.generation, e.state) for e in await shards.client.history(A)] == [
        (1, "SCHEDULED"),
        (1, "SUPERSEDED"),
        (2, "SCHEDULED"),
        (2, "SUPERSEDED"),
        (3, "SCHEDULED"),
        (3, "PUBLISHING"),
        (3, "PUBLISHED"),
    ]


async def test_a_cancel_or_reschedule_that_changes_nothing_is_applied_and_says_why(shards):
    async def both(message_id, **options):
        receipts = [
            await shards.client.reschedule(message_id, after=MONTH, **options),
            await shards.client.cancel(message_id, **options),
        ]
        assert [r.status for r in receipts] == ["APPLIED", "APPLIED"]
        return {r.outcome for r in receipts}

    shards.run()
    await shards.schedule()
    assert await both(A, expected_version=7) == {"VERSION_CONFLICT"}
    assert await both("q/0/remind:nobody") == {"NOT_FOUND"}
    assert (await shards.client.cancel(A, expected_version=1)).outcome == "CANCELED"
    assert await both(A) == {"ALREADY_CANCELED"}
    shards.remind.open.clear()
    busy = (await shards.schedule("b", after=NOW)).message_id
    await shards.reaches(busy, "PUBLISHING")
    assert await both(busy) == {"TOO_LATE"}
    shards.remind.open.set()
    await shards.reaches(busy, "PUBLISHED")
    assert await both(busy) == {"TOO_LATE"}


async def test_a_cancel_that_races_the_due_time_is_never_followed_by_a_publish(shards):
    rng = random.Random(1)
    shards.run()
    await shards.schedule("warm")

    async def race(key, lead):
        at = from_now(SOON)
        message_id = (await shards.schedule(key, at=at + timedelta(seconds=lead))).message_id
        await asyncio.sleep(at.timestamp() - time.time() + rng.random() * 0.4)
        if lead < 0:
            await shards.reaches(message_id, "PUBLISHED")
        return key, (await shards.client.cancel(message_id)).outcome

    leads = [-1, 3600, *(rng.random() * 0.5 for _ in range(100))]
    outcomes = dict(await asyncio.gather(*(race(str(n), lead) for n, lead in enumerate(leads))))
    late = [key for key, outcome in outcomes.items() if outcome == "TOO_LATE"]
    for key in late:
        await shards.reaches(shards.route.message_id(key), "PUBLISHED")
    await shards.later()
    assert set(outcomes.values()) == {"CANCELED", "TOO_LATE"}
    assert sorted(shards.remind.calls) == sorted(late)


async def test_a_cancel_between_the_fetch_and_the_claim_wins(shards, monkeypatch):
    fetched, go_on, opened = asyncio.Event(), asyncio.Event(), shards.engine.codec.decode_payloads

    async def slow_codec(*args):
        fetched.set()
        await go_on.wait()
        return await opened(*args)

    monkeypatch.setattr(shards.engine.codec, "decode_payloads", slow_codec)
    shards.run()
    await shards.schedule(after=NOW)
    await fetched.wait()
    assert (await shards.client.cancel(A)).outcome == "CANCELED"
    go_on.set()
    await shards.later()
    assert shards.remind.calls == []
    assert await shards.control.get("remind:a") is None


@pytest.mark.parametrize("retry", [SLOW_BACKOFF, None], ids=["retry_wait", "dead_letter"])
async def test_after_a_cancel_not_even_a_retry_or_a_redo_publishes(shards, retry):
    shards.destination(retry=retry).script = [RetryableFailure("busy")]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "RETRY_WAIT" if retry else "DEAD_LETTER")
    assert (await shards.client.cancel(A)).outcome == "CANCELED"
    decide = shards.control.retry if retry else shards.control.redo
    assert "nothing is sent" in (await decide("remind:a", reason="oops")).message
    assert (await shards.client.replay(A)).outcome == "ALREADY_CANCELED"
    await shards.later()
    record = (await shards.store.update("remind:a", lambda *_: None)).record
    assert not record.detached
    assert shards.remind.calls == ["a"]
    assert (await shards.client.get(A)).state == "CANCELED"


async def test_a_backoff_retries_and_an_operators_retry_revives_a_dead_letter(shards):
    remind = shards.destination(retry=Backoff(attempts=2, initial=timedelta(seconds=0.05)))
    remind.script = [RetryableFailure("busy"), RetryableFailure("busy")]
    shards.run()
    await shards.schedule(after=NOW)
    assert "FAILED_RETRYABLE" in (await shards.reaches(A, "DEAD_LETTER")).reason
    assert (await shards.trail(A))[1:4] == ["PUBLISHING", "RETRY_WAIT", "PUBLISHING"]
    await shards.control.retry("remind:a")
    assert not (await shards.reaches(A, "PUBLISHED")).recorded
    assert remind.calls == ["a"] * 3


async def test_an_expired_message_is_not_sent(shards):
    shards.destination(retry=SLOW_BACKOFF).script = [RetryableFailure("busy")]
    shards.run()
    await shards.schedule(at=from_now(-2 * MONTH), expire_at=from_now(-MONTH))
    await shards.reaches(A, "EXPIRED")
    assert shards.remind.calls == []
    assert await shards.control.get("remind:a") is None
    waiting = (await shards.schedule("b", after=NOW, expire_at=from_now(MONTH))).message_id
    await shards.reaches(waiting, "RETRY_WAIT")
    past_expiry = await shards.client.reschedule(waiting, after=2 * MONTH)
    assert (past_expiry.status, past_expiry.outcome) == ("REJECTED", "INVALID_DELIVERY_WINDOW")
    await shards.client.reschedule(waiting, after=NOW, expire_at=from_now(SOON))
    await shards.reaches(waiting, "EXPIRED")
    assert shards.remind.calls == ["b"]


async def test_a_cancel_an_expiry_or_a_publish_frees_the_tenants_quota(shards):
    async def outcome(key, **options):
        return (await shards.schedule(key, tenant="acme", **options)).outcome

    shards.run()
    await shards.client.set_quota(1, tenant="acme")
    assert await outcome("a") == "SCHEDULED"
    assert await outcome("b") == "TENANT_QUOTA_EXCEEDED"
    assert await shards.client.get("q/0/remind:b") is None
    assert (await shards.schedule("other", tenant="other")).outcome == "SCHEDULED"
    assert (await shards.client.reschedule(A, after=MONTH)).outcome == "RESCHEDULED"
    await shards.client.cancel(A)
    assert await outcome("b", at=from_now(-2 * MONTH), expire_at=from_now(-MONTH)) == "SCHEDULED"
    await shards.reaches("q/0/remind:b", "EXPIRED")
    assert await outcome("c", after=NOW) == "SCHEDULED"
    await shards.reaches("q/0/remind:c", "PUBLISHED")
    assert [await outcome("d"), await outcome("e")] == ["SCHEDULED", "TENANT_QUOTA_EXCEEDED"]
    await shards.client.set_quota(None, tenant="acme")
    assert await outcome("e") == "SCHEDULED"


async def test_a_routes_quota_is_exact_across_shards(shards):
    shards.route = Route("remind", "q", partitions=3)
    await shards.client.set_quota(25, route=shards.route)
    receipts = await shards.client.submit_many([await shards.prepare(str(n)) for n in range(60)])
    for partition in range(3):
        shards.run(f"q/{partition}")
    outcomes = [(await shards.client.applied(receipt)).outcome for receipt in receipts]
    assert (outcomes.count("SCHEDULED"), outcomes.count("ROUTE_QUOTA_EXCEEDED")) == (25, 35)
    [quota] = await shards.client.quotas()
    assert (quota.name, quota.limit, quota.used) == ("q/remind", 25, 25)


async def test_an_operators_retry_is_counted_and_never_refused_by_a_quota(shards):
    shards.remind.script = [RetryableFailure("busy")]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "DEAD_LETTER")
    await shards.client.set_quota(0, route=shards.route)
    assert (await shards.client.replay(A)).outcome == "ROUTE_QUOTA_EXCEEDED"
    shards.remind.open.clear()
    await shards.control.retry("remind:a")
    await shards.reaches(A, "PUBLISHING")
    assert [quota.used for quota in await shards.client.quotas()] == [1]


async def test_a_damaged_record_holds_back_its_own_message_alone(shards, monkeypatch):
    monkeypatch.setattr(publishing, "UNUSABLE_RETRY", 0.1)
    shards.remind.script = [RetryableFailure("busy")]
    shards.run(concurrency=1)
    await shards.schedule(after=NOW)
    await shards.reaches(A, "DEAD_LETTER")
    await shards.stop()
    await shards.control.retry("remind:a")
    records = shards.store.tables.records
    [(sound,)] = await shards.rows(sa.select(records.c.detail))

    def set_detail(detail):
        with shards.sql.write() as conn:
            conn.execute(records.update().where(records.c.id == "remind:a").values(detail=detail))

    set_detail("{")
    batch = [
        await shards.client.prepare_cancel(A),
        await shards.prepare("a"),
        await shards.prepare("b"),
    ]
    receipts = await shards.client.submit_many(batch)
    shards.run(concurrency=1)
    outcomes = [(await shards.client.applied(receipt)).outcome for receipt in receipts]
    assert outcomes == ["NEEDS_RESOLUTION", "DELAY_MESSAGE_ID_CONFLICT", "SCHEDULED"]

    async def says_why():
        return "remind:a" in (reason := (await shards.client.get(A)).reason) and "damaged" in reason

    await eventually(says_why)
    await shards.reaches((await shards.schedule("c", after=NOW)).message_id, "PUBLISHED")
    assert shards.remind.calls == ["a", "c"]
    set_detail(sound)
    assert (await shards.reaches(A, "PUBLISHED")).reason is None
    assert shards.remind.calls == ["a", "c", "a"]


async def test_messages_that_are_due_together_share_a_batch_call_and_keep_their_own_outcomes(
    shards,
):
    batches, calling = [], []

    @shards.remind.command.batch(size=4)
    async def remind_many(notes: list[Note]) -> list[str | Exception]:
        calling.append(1)
        batches.append((len(calling), [note.id for note in notes]))
        await asyncio.sleep(0.02)
        calling.pop()
        return [TerminalFailure("no") if note.id == "3" else "sent" for note in notes]

    keys = [str(number) for number in range(10)]
    prepared = [await shards.prepare(key, after=NOW) for key in keys]
    await shards.client.submit_many([*prepared, await shards.client.prepare_cancel("q/0/remind:5")])
    shards.run(concurrency=1)
    for key in keys:
        state = {"3": "DEAD_LETTER", "5": "CANCELED"}.get(key, "PUBLISHED")
        await shards.reaches(f"q/0/remind:{key}", state)
    assert sorted(key for _, sent in batches for key in sent) == sorted(set(keys) - {"5"})
    assert [(at_once, len(sent)) for at_once, sent in batches] == [(1, 4), (1, 4), (1, 1)]
    assert shards.remind.calls == []


async def test_a_lost_reply_is_uncertain_until_an_operator_says(shards):
    shards.remind.script = [ConnectionResetError()]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "UNCERTAIN")
    assert (await shards.client.cancel(A)).outcome == "TOO_LATE"
    assert (await shards.client.replay(A)).outcome == "NOT_DEAD_LETTER"
    await shards.later()
    assert (await shards.client.get(A)).state == "UNCERTAIN"
    await shards.control.resolve("remind:a", "happened", output="seen by hand")
    message = await shards.reaches(A, "PUBLISHED")
    assert (message.evidence, message.recorded) == ("seen by hand", False)
    assert shards.remind.calls == ["a"]


async def test_a_message_abandoned_in_doubt_is_neither_replayed_nor_called_cancelled(shards):
    shards.remind.script = [ConnectionResetError()]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "UNCERTAIN")
    await shards.control.resolve("remind:a", "abandon")
    await shards.reaches(A, "DEAD_LETTER")
    assert (await shards.client.replay(A)).outcome == "NEEDS_RESOLUTION"
    assert (await shards.client.cancel(A)).outcome == "TOO_LATE"


async def test_a_lost_reply_is_settled_by_a_lookup(shards):
    remind, asked = shards.remind, []
    remind.script = [ConnectionResetError()]

    @remind.command.lookup
    async def find(note: Note) -> str:
        asked.append(note.id)
        if note.id not in remind.calls:
            raise NotFound
        return "found"

    shards.run()
    await shards.schedule(after=NOW)
    assert (await shards.reaches(A, "PUBLISHED")).evidence == "found"
    assert (remind.calls, asked) == (["a"], ["a"])


async def test_a_lost_reply_is_resent_inside_the_providers_window(shards):
    remind = shards.destination(resend_within=timedelta(hours=1))
    remind.script = [ConnectionResetError()]
    shards.run(timeout=timedelta(seconds=1))
    await shards.schedule(after=NOW)
    await shards.reaches(A, "PUBLISHED")
    assert (await shards.trail(A))[-4:] == ["PUBLISHING", "UNCERTAIN", "PUBLISHING", "PUBLISHED"]
    assert remind.calls == ["a", "a"]


@pytest.mark.parametrize("failure", [TerminalFailure, RetryableFailure])
async def test_a_dead_letter_replayed_twice_with_one_request_is_replayed_once(shards, failure):
    shards.remind.script = [failure("no"), failure("no")]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "DEAD_LETTER")
    request = await shards.client.prepare(A, Replay(1), by="ops", reason="fixed")
    first = await shards.apply(request)
    assert (first.outcome, first.generation) == ("REPLAYED", 2)
    await shards.reaches(A, "DEAD_LETTER")
    assert await shards.apply(request) == first
    assert (await shards.client.replay(A, generation=1)).outcome == "VERSION_CONFLICT"
    await shards.later()
    assert shards.remind.calls == ["a", "a"]
    [decision] = (await shards.store.history("remind:a")).decisions
    assert (decision.by, decision.reason) == ("ops", "fixed")
    await shards.client.replay(A)
    await shards.reaches(A, "PUBLISHED")


async def test_a_message_that_needs_a_person_is_replayed_only_after_they_resolve_it(shards):
    shards.remind.script = [UserActionRequired("sign the mandate")]
    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "DEAD_LETTER")
    assert (await shards.client.replay(A)).outcome == "NEEDS_RESOLUTION"
    await shards.control.resolve("remind:a", "not_happened")
    assert (await shards.client.replay(A)).outcome == "REPLAYED"
    await shards.reaches(A, "PUBLISHED")


@pytest.mark.parametrize("policy", list(OnDuplicate))
async def test_a_write_made_by_hand_is_not_made_again(shards, policy):
    shards.destination(on_duplicate=policy)
    await by_hand(shards, Note("a"))
    shards.run()
    await shards.schedule(after=NOW)
    message = await shards.reaches(A, "PUBLISHED")
    assert (message.recorded, message.evidence) == (True, "sent a")
    assert shards.remind.calls == ["a"]


async def test_a_message_whose_input_conflicts_never_retries_the_other_write(shards):
    shards.remind.script = [RetryableFailure()]
    with pytest.raises(CommandFailed):
        await by_hand(shards, Note("a", "another text"))
    shards.run()
    await shards.schedule(after=NOW)
    assert "differs in text" in (await shards.reaches(A, "DEAD_LETTER")).reason
    await shards.client.replay(A)
    await shards.reaches(A, "DEAD_LETTER")
    assert (await shards.control.get("remind:a")).attempts == 1


async def test_a_message_for_a_missing_command_waits_and_is_then_a_dead_letter(shards, monkeypatch):
    shards.commands.clear()
    shards.run()
    await shards.schedule()
    assert "no command named remind" in (await shards.client.get(A)).reason
    await shards.client.reschedule(A, after=NOW)
    await shards.reaches(A, "RETRY_WAIT")
    monkeypatch.setattr(publishing, "UNUSABLE_GRACE", 0)
    await shards.client.reschedule(A, after=NOW)
    await shards.reaches(A, "DEAD_LETTER")
    shards.add(shards.remind.command)
    unfit = await shards.client.schedule(shards.route, {"secret": "s3cret"}, after=NOW)
    reason = (await shards.reaches(unfit.message_id, "DEAD_LETTER")).reason
    assert "does not fit Note" in reason
    assert "s3cret" not in reason
    await shards.client.replay(A)
    await shards.reaches(A, "PUBLISHED")


async def test_a_deploy_that_changes_the_key_does_not_send_an_uncertain_message_again(shards):
    shards.destination(resend_within=timedelta(hours=1)).script = [ConnectionResetError()]
    calls = []

    @command("remind", key="text")
    async def rekeyed(note: Note) -> None:
        calls.append(note)

    shards.run()
    await shards.schedule(after=NOW)
    await shards.reaches(A, "UNCERTAIN")
    shards.add(rekeyed)
    with shards.sql.write() as conn:
        conn.execute(shards.sql.messages.update().values(wake_at=0))

    async def looked_at():
        return await shards.rows(sa.select(shards.sql.messages.c.wake_at)) == [(None,)]

    await eventually(looked_at)
    assert (await shards.client.get(A)).state == "UNCERTAIN"
    assert calls == []


async def test_the_old_owner_is_fenced(shards):
    prepared = await shards.prepare(after=NOW)
    await shards.client.submit(prepared)
    paused = ShardRepository(shards.sql, "q/0", shards.engine.announce)
    paused.acquire()
    shards.remind.open.clear()
    first = shards.run()
    await shards.reaches(A, "PUBLISHING")
    asked = []
    answers = paused.commit(
        [ClaimMessage(Due(A, 1, "", 0), "remind:a", asked.append), asked.append]
    )
    assert [type(answer) for answer in answers] == [Fenced, Fenced]
    assert asked == []
    shards.run()
    await eventually(lambda: _epoch_is(shards, 3))
    shards.remind.open.set()
    await asyncio.wait_for(first, 60)
    # The fenced owner's call was past the point of no return, and its outcome counts.
    await shards.reaches(A, "PUBLISHED")
    assert shards.remind.calls == ["a"]
    assert await shards.trail(A) == ["SCHEDULED", "PUBLISHING", "PUBLISHED"]


async def _epoch_is(shards, epoch):
    return await shards.rows(sa.select(shards.sql.shards.c.epoch)) == [(epoch,)]


async def test_a_stuck_destination_does_not_hold_up_other_routes(shards):
    stuck, entered, release = Destination("stuck"), [], threading.Event()
    stuck.open.clear()

    @command("blocked", key="id")
    def blocked(note: Note) -> None:
        entered.append(note.id)
        release.wait(120)

    @command("plain", key="id")
    def plain(note: Note) -> None:
        pass

    for fn in (stuck.command, blocked, plain):
        shards.add(fn)
    prepare = shards.client.prepare_schedule
    await shards.client.submit_many(
        [
            await prepare(name, Note(str(n)), task_queue="q", after=NOW)
            for name in ("stuck", "blocked")
            for n in range(100)
        ]
    )
    shards.run(concurrency=40)
    try:
        await eventually(lambda: len(entered) == len(stuck.calls) == 40)
        for name in ("remind", "plain"):
            receipt = await shards.client.schedule(name, Note("a"), task_queue="q", after=NOW)
            await shards.reaches(receipt.message_id, "PUBLISHED")
        assert len(entered) == len(stuck.calls) == 40
    finally:
        release.set()
        stuck.open.set()
    await eventually(lambda: len(entered) == len(stuck.calls) == 100)


async def test_a_registered_operation_becomes_a_built_in_one(shards):
    def snooze(message, fields):
        days = timedelta(days=fields["days"])
        return Reschedule(message.deliver_at + days) if days else None

    async def outcome(name, **fields):
        return (await shards.apply(await shards.client.prepare(A, Custom(name, fields)))).outcome

    shards.run(operations={"snooze": snooze})
    at = from_now(MONTH)
    await shards.schedule(at=at)
    assert await outcome("snooze", days=2) == "RESCHEDULED"
    assert await outcome("snooze", days=0) == "UNCHANGED"
    assert await outcome("snooze") == "INVALID_COMMAND"
    assert await outcome("shout") == "UNSUPPORTED_OPERATION"
    assert (await shards.client.get(A)).deliver_at == at + timedelta(days=2)
