"""Which record a piece of evidence reaches, and what it does when it comes at an awkward moment."""

import asyncio
from datetime import timedelta

import pytest
from temporalio.converter import DataConverter

from counterfoil import Accepted, CommandFailed, Control, Effects, State, command, current_attempt
from counterfoil.control import Refused
from counterfoil.store import SqlStore
from counterfoil.store.admin.pruning import Pruner
from counterfoil.temporal.command import derive
from tests.delay.test_service import Reversing
from tests.evidence.bank import DAY, Receipt, Transfer, accept, paid
from tests.support import eventually
from tests.support.rig import NOW


async def test_a_key_outweighs_a_reference_that_another_record_has(store_url, bank):
    transfer = bank.command()
    payout = derive(transfer, name="payout")
    control = Control(None, store=store_url, commands=[transfer, payout])

    async def lose_the_reply(t):
        raise TimeoutError

    await accept(store_url, transfer, "A")
    bank.during = lose_the_reply
    async with Effects(store_url) as effects:
        await effects.run_many(payout, [Transfer("X")], wait=NOW, return_exceptions=True)
    key = (await control.get("payout:X")).provider_key
    for more in ({"command": "payout"}, {}):
        said = await paid(control, "A", provider_key=key, **more)
        assert (said.id, said.state) == ("payout:X", State.SUCCEEDED)
    assert (await control.get("transfer:A")).state is State.ACCEPTED


async def test_kept_evidence_is_not_taken_by_a_record_with_another_key(sqlite_url, bank):
    transfer = bank.command()
    control = Control(None, store=sqlite_url, commands=[transfer])
    await paid(control, "A", provider_key="the key of another system")
    await accept(sqlite_url, transfer, "A")
    said = await paid(control, "A", provider_key="the key of another system")
    assert (said.code, said.id) == ("early", None)
    assert (await control.get("transfer:A")).state is State.ACCEPTED


async def test_a_reference_that_a_batch_shares_settles_no_item_by_chance(sqlite_url, bank):
    transfer = bank.command(lookup=True)
    control = Control(None, store=sqlite_url, commands=[transfer])

    @transfer.batch(size=10)
    async def transfer_many(items: list[Transfer]) -> list[Receipt | Exception]:
        await paid(control, "batch")
        raise Accepted("tr_batch")

    async with Effects(sqlite_url) as effects:
        items = [Transfer(ref) for ref in "ABC"]
        await effects.run_many(transfer, items, wait=NOW, return_exceptions=True)

        async def polled():
            await effects.run_many(transfer, items, wait=NOW, return_exceptions=True)
            return len(bank.polls) >= 3

        await eventually(polled)
    assert [r.state for r in await control.list(reference="tr_batch")] == [State.ACCEPTED] * 3
    said = await paid(control, "A", id="transfer:A", reference=None, receipt="tr_A")
    assert said.state is State.SUCCEEDED
    assert (await control.observe("failed", id="transfer:B", receipt="tr_B")).state is State.DLQ


@pytest.mark.parametrize("is_checked", [True, False])
@pytest.mark.parametrize("order", [("happened", "failed"), ("failed", "happened")])
async def test_both_outcomes_before_any_record_wait_for_a_person(
    sqlite_url, bank, order, is_checked
):
    control = Control(None, store=sqlite_url, commands=[bank.command()] * is_checked)
    for outcome in order:
        more = {"output": Receipt("x")} if outcome == "happened" else {}
        said = await control.observe(outcome, id="transfer:A", **more)
    assert said.flags == ("contradicted",)
    assert [kept.outcome for kept in await control.evidence()] == ["happened"] * (not is_checked)


async def test_a_retry_of_a_record_that_evidence_made_has_a_new_key(sqlite_url):
    keys = []

    @command("pay", key="ref", provider_key=lambda t: f"own-{t.ref}")
    async def pay(t: Transfer) -> str:
        keys.append(current_attempt().provider_key)
        return "own"

    control = Control(None, store=sqlite_url, commands=[pay])
    await control.observe("happened", id="pay:A", provider_key="own-A", output="theirs")
    assert (await control.observe("failed", provider_key="own-A")).flags == ("contradicted",)
    await control.resolve("pay:A", "not_happened")
    await control.retry("pay:A")
    async with Effects(sqlite_url) as effects:
        assert await effects.run(pay, Transfer("A")) == "own"
    assert keys == ["own-A-g2"]


async def test_a_call_that_overran_is_still_compared_with_what_was_reported(sqlite_url, bank):
    transfer, may_answer = bank.command(), asyncio.Event()
    control = Control(None, store=sqlite_url, commands=[transfer])

    async def slow(t):
        await may_answer.wait()
        return Receipt("tr_other")

    async def flag():
        return (await control.get("transfer:A")).flag

    bank.during = slow
    async with Effects(sqlite_url) as effects:
        with pytest.raises(CommandFailed, match="AMBIGUOUS"):
            await effects.run(transfer, Transfer("A"), timeout=timedelta(seconds=1), wait=NOW)
        await paid(control, "A", id="transfer:A")
        may_answer.set()
        assert await eventually(flag) == "possible-duplicate"


@pytest.mark.parametrize("batch", [False, True])
async def test_a_set_sees_what_is_reported_while_its_calls_run(store_url, batch):
    converter = DataConverter(payload_codec=Reversing())

    @command("transfer", key="ref", completes_within=DAY)
    async def transfer(t: Transfer) -> Receipt:
        calls.append(t.ref)
        if t.ref == "1":
            await paid(control, "1", id="transfer:1")
        elif t.ref in "23":
            await control.observe("failed", id=f"transfer:{t.ref}")
        elif t.ref == "4":
            await paid(control, "4")
        if t.ref in "34":
            raise Accepted(f"tr_{t.ref}")
        return Receipt(f"tr_{t.ref}")

    async def transfer_many(items: list[Transfer]) -> list[Receipt | Exception]:
        return await asyncio.gather(*map(transfer.__wrapped__, items), return_exceptions=True)

    if batch:
        transfer.batch(size=4)(transfer_many)
    calls = []
    control = Control(None, store=store_url, commands=[transfer], data_converter=converter)
    async with control, Effects(store_url, data_converter=converter) as effects:
        await paid(control, "5", id="transfer:5")
        for _ in range(2):
            items = [Transfer(str(n)) for n in range(7)]
            answers = await effects.run_many(transfer, items, return_exceptions=True)
            assert [getattr(answer, "id", None) or answer.state for answer in answers] == [
                *("tr_0", "tr_1", "AMBIGUOUS", "DLQ", "tr_4", "tr_5", "tr_6")
            ]
        assert [(r.id, r.flag) for r in await control.list(flagged=True)] == [
            ("transfer:2", "contradicted")
        ]
    assert sorted(calls) == list("012346")


async def test_evidence_puts_no_data_back_into_an_erased_record(store_url, bank):
    transfer = bank.command()
    async with SqlStore(store_url) as store:
        control = Control(None, store=store, commands=[transfer])
        await accept(store_url, transfer, "A", "B")
        await control.observe("failed", reference="tr_A")
        await paid(control, "B")
        await control.redo("transfer:B", reason="it was recalled")
        await control.resolve("transfer:B", "abandon")
        for ref in "AB":
            Pruner(store).erase(f"transfer:{ref}")
            await paid(control, ref, id=f"transfer:{ref}", receipt="r", output=Receipt("secret"))
            assert "secret" not in repr(await control.get(f"transfer:{ref}"))
        assert "secret" not in repr(await control.evidence())


async def test_mistaken_evidence_can_be_taken_back_even_once_it_was_abandoned(sqlite_url, bank):
    control = Control(None, store=sqlite_url, commands=[bank.command()])
    await control.observe("happened", id="transfer:typo")
    with pytest.raises(Refused, match="--failed"):
        await control.resolve("transfer:typo", "not_happened")
    await control.resolve("transfer:typo", "abandon")
    await control.observe("failed", id="transfer:typo")
    assert (await control.resolve("transfer:typo", "not_happened")).state is State.DLQ
    async with SqlStore(sqlite_url) as store:
        assert Pruner(store, forget=True).erase("transfer:typo")


async def test_a_write_that_bounces_after_it_was_pruned_is_left_for_a_caller(sqlite_rig, bank):
    rig, transfer = sqlite_rig, bank.command()

    async def at_once(t):
        return Receipt(f"tr_{len(bank.calls)}")

    bank.during = at_once
    async with rig.worker(transfer):
        await rig.execute(transfer, Transfer("A"))
        pruner = Pruner(rig.store)
        assert pruner.prune(pruner.cutoff(-1)) == 1
        await rig.control.observe("failed", id="transfer:A")
        await rig.control.resolve("transfer:A", "not_happened")
        assert "for its caller to send" in (await rig.control.retry("transfer:A")).message
        assert await rig.execute(transfer, Transfer("A")) == {"id": "tr_2"}
