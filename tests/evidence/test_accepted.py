"""A provider that answers now and finishes later, on each way in."""

import asyncio
from datetime import timedelta

import pytest

from counterfoil import (
    CommandConflict,
    CommandFailed,
    Control,
    Effects,
    State,
    execute,
    execute_many,
)
from counterfoil.delay import DelayClient, Route
from counterfoil.testing import CommandTester
from tests.delay.shard_rig import ShardRig
from tests.evidence.bank import DAY, Receipt, Transfer, paid
from tests.support import eventually
from tests.support.rig import NOW, outcome, parked


async def test_a_workflow_waits_with_no_person_until_the_provider_speaks(rig, bank):
    transfer = bank.command(resend_within=DAY)
    async with rig.worker(transfer):
        good, bad = [
            await rig.start(lambda ref=ref: execute(transfer, Transfer(ref), park_for=NOW))
            for ref in "AB"
        ]
        for handle in (good, bad):
            [step] = await parked(handle, "ACCEPTED")
            assert step["automatic"]
        assert (await paid(rig.control, "A")).code == "applied"
        assert (await rig.control.observe("failed", reference="tr_B")).state is State.DLQ
        assert await outcome(good) == {"id": "tr_A"}
        with pytest.raises(CommandFailed, match="DLQ: the provider says that it failed"):
            await outcome(bad)
    assert sorted(bank.calls) == ["A", "B"]


async def test_the_lookup_is_polled_for_a_plain_activity_a_list_and_a_delayed_message(
    sqlite_rig, bank
):
    rig, transfer = sqlite_rig, bank.command(lookup=True, batch=True)
    async with rig.worker(transfer), DelayClient(rig.client) as delays:
        plain = asyncio.create_task(rig.plain(transfer, Transfer("A")))

        async def many():
            answers = await execute_many(
                transfer, [Transfer("B"), Transfer("C")], return_exceptions=True
            )
            return [getattr(answer, "id", None) or answer.state for answer in answers]

        listed = await rig.start(many)
        message = await delays.schedule(Route(transfer, rig.queue), Transfer("D"), after=NOW)
        await eventually(lambda: len(set(bank.polls)) == 4)
        assert {record.state for record in await rig.control.list()} == {State.ACCEPTED}
        bank.status = dict.fromkeys(("tr_A", "tr_B", "tr_D"), "paid") | {"tr_C": "returned"}
        assert await plain == {"id": "tr_A"}
        assert await outcome(listed) == ["tr_B", "DLQ"]
        await ShardRig(delays).reaches(message.message_id, "PUBLISHED")
    assert sorted(bank.calls) == list("ABCD")


async def test_a_contradicted_write_parks_its_next_caller_until_someone_decides(sqlite_rig, bank):
    rig, transfer = sqlite_rig, bank.command()
    async with rig.worker(transfer):
        await paid(rig.control, "A", id="transfer:A")
        assert await rig.execute(transfer, Transfer("A")) == {"id": "tr_A"}
        said = await rig.control.observe("failed", reference="tr_A")
        assert (said.code, said.flags) == ("flagged", ("contradicted",))
        handle = await rig.start(lambda: execute(transfer, Transfer("A")))
        await parked(handle, "AMBIGUOUS")
        await rig.control.dismiss("transfer:A", by="kim", reason="the bank corrected itself")
        assert await outcome(handle) == {"id": "tr_A"}
        assert (await rig.control.observe("failed", reference="tr_A")).code == "duplicate"
    assert bank.calls == []


async def test_a_list_and_a_delayed_message_wait_for_a_contradicted_write(sqlite_rig, bank):
    rig, transfer = sqlite_rig, bank.command()
    async with rig.worker(transfer), DelayClient(rig.client) as delays:
        await paid(rig.control, "A", id="transfer:A")
        await rig.control.observe("failed", reference="tr_A")
        listed = await rig.start(lambda: execute_many(transfer, [Transfer("A")]))
        message = await delays.schedule(Route(transfer, rig.queue), Transfer("A"), after=NOW)
        await parked(listed, "AMBIGUOUS")
        await ShardRig(delays).reaches(message.message_id, "UNCERTAIN")
        await rig.control.dismiss("transfer:A")
        assert await outcome(listed) == [{"id": "tr_A"}]
        await ShardRig(delays).reaches(message.message_id, "PUBLISHED")
    assert bank.calls == []


async def test_a_published_message_that_bounces_is_sent_by_a_retry(sqlite_rig, bank):
    rig, transfer = sqlite_rig, bank.command()

    async def at_once(t):
        return Receipt(f"tr_{len(bank.calls)}")

    bank.during = at_once
    async with rig.worker(transfer), DelayClient(rig.client) as delays:
        message = await delays.schedule(Route(transfer, rig.queue), Transfer("A"), after=NOW)
        await ShardRig(delays).reaches(message.message_id, "PUBLISHED")
        await rig.control.observe("failed", id="transfer:A")
        await rig.control.resolve("transfer:A", "not_happened")
        await rig.control.retry("transfer:A")
        assert (await rig.record("transfer:A", State.SUCCEEDED)).output == {"id": "tr_2"}


async def test_a_worker_checks_an_output_that_the_observer_could_not(sqlite_rig, sqlite_url, bank):
    rig, transfer, outside = sqlite_rig, bank.command(), Control(None, store=sqlite_url)
    async with rig.worker(transfer):
        handle = await rig.start(lambda: execute(transfer, Transfer("A")))
        await rig.record("transfer:A", State.ACCEPTED)
        assert (await paid(outside, "A")).code == "needs_output"
        assert (await paid(outside, "B", id="transfer:B")).code == "early"
        assert await outcome(handle) == {"id": "tr_A"}
        assert await rig.run(lambda: execute(transfer, Transfer("B"))) == {"id": "tr_B"}

        async def all_used():
            return not await outside.evidence()

        await eventually(all_used)
    assert bank.calls == ["A"]


async def test_evidence_before_any_record_stops_the_first_claim_of_a_set(store_url, bank):
    transfer = bank.command()

    async def at_once(t):
        return Receipt("own")

    bank.during = at_once
    await paid(Control(None, store=store_url, commands=[transfer]), "7", id="transfer:7")
    async with Effects(store_url) as effects:
        outputs = await effects.run_many(transfer, [Transfer(str(n)) for n in range(40)])
        with pytest.raises(CommandConflict):
            await effects.run(transfer, Transfer("7", cents=1))
    assert outputs[7] == Receipt("tr_7")
    assert len(bank.calls) == 39 and "7" not in bank.calls


@pytest.mark.parametrize("outcome", ["happened", "failed"])
async def test_a_webhook_that_outruns_the_reply_is_applied_when_its_reference_turns_up(
    store_url, bank, outcome
):
    transfer, control = bank.command(), Control(None, store=store_url)

    async def webhook(t):
        more = {"output": {"id": "tr_A"}} if outcome == "happened" else {}
        for _ in range(2):
            assert (await control.observe(outcome, reference="tr_A", **more)).code == "early"
        assert [kept.reference for kept in await control.evidence()] == ["tr_A"]

    bank.during = webhook
    async with Effects(store_url) as effects:
        [answer] = await effects.run_many(transfer, [Transfer("A")], return_exceptions=True)
    assert answer == Receipt("tr_A") if outcome == "happened" else answer.state is State.DLQ
    assert await control.evidence() == []


@pytest.mark.parametrize(("own", "flag"), [("tr_A", None), ("tr_other", "possible-duplicate")])
async def test_a_calls_own_answer_is_compared_with_what_was_reported(sqlite_url, bank, own, flag):
    transfer = bank.command()
    control = Control(None, store=sqlite_url, commands=[transfer])

    async def webhook(t):
        await paid(control, "A", id="transfer:A")
        return Receipt(own)

    bank.during = webhook
    async with Effects(sqlite_url) as effects:
        assert await effects.run_many(transfer, [Transfer("A")]) == [Receipt("tr_A")]
    assert (await control.get("transfer:A")).flag == flag


async def test_an_unchecked_report_in_mid_call_leaves_nothing_behind(sqlite_url, bank):
    transfer, outside = bank.command(), Control(None, store=sqlite_url)

    async def webhook(t):
        assert (await paid(outside, "A", id="transfer:A")).code == "needs_output"
        return Receipt("tr_A")

    bank.during = webhook
    async with Effects(sqlite_url) as effects:
        assert await effects.run(transfer, Transfer("A")) == Receipt("tr_A")
    assert await outside.evidence() == []


def test_the_tester_lets_a_test_play_the_webhook(bank):
    transfer = bank.command()
    with CommandTester() as tester:
        for ref in "AB":
            with pytest.raises(CommandFailed, match="is ACCEPTED"):
                tester.run(transfer, Transfer(ref))
        assert tester.observe("happened", reference="tr_A", output={"id": "x"}).code == "applied"
        assert tester.run(transfer, Transfer("A")) == Receipt("x")
        with pytest.raises(CommandFailed, match=r"is AMBIGUOUS.*completes_within"):
            tester.run(transfer, Transfer("B"))


def test_a_write_that_the_lookup_cannot_find_ends_unknown_and_is_not_resent(bank):
    minute = timedelta(minutes=1)
    transfer = bank.command(lookup=True, completes_within=minute, resend_within=DAY, settle=NOW)
    bank.status["tr_A"] = "missing"
    with CommandTester() as tester, pytest.raises(CommandFailed, match="is AMBIGUOUS"):
        tester.run(transfer, Transfer("A"))
    assert bank.calls == ["A"] and len(bank.polls) > 5


def test_a_lookup_finds_the_acceptance_that_a_crash_lost(bank):
    transfer = bank.command(lookup=True, resend_within=DAY)
    bank.status["tr_A"] = "paid"
    with CommandTester() as tester:
        tester.crash_next(transfer, "after_call")
        assert tester.run(transfer, Transfer("A")) == Receipt("tr_A")
    assert (bank.calls, bank.polls) == (["A"], [None, "tr_A"])


def test_an_acceptance_that_was_not_declared_is_unknown_and_says_why(bank):
    transfer = bank.command(completes_within=None, resend_within=DAY)
    with CommandTester() as tester, pytest.raises(CommandFailed, match="no completes_within"):
        tester.run(transfer, Transfer("A"))
    assert bank.calls == ["A"]
