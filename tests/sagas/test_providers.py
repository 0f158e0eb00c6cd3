"""Undos at a provider that answers later, takes batches, limits its rate or takes a word back."""

from datetime import timedelta

import pytest

from counterfoil import (
    Accepted,
    CommandFailed,
    Limit,
    RetryableFailure,
    State,
    TerminalFailure,
    command,
    execute_many,
    saga,
)
from tests.sagas.shop import Payment, Shop
from tests.sagas.test_required import cancel
from tests.support.rig import parked
from tests.support.waiting import eventually

HOUR = timedelta(hours=1)


@pytest.fixture
def rig(sqlite_rig):
    return sqlite_rig


async def test_an_accepted_write_is_undone_only_if_the_provider_makes_it(rig):
    calls = []

    @command("pay", key="order", completes_within=HOUR)
    async def pay(order: str) -> str:
        calls.append(order)
        raise Accepted(f"payment {order}")

    @pay.undo(completes_within=HOUR)
    async def recall(order: str, payment: str) -> str:
        calls.append(payment)
        raise Accepted(f"recall {order}")

    async def body():
        async with saga():
            await execute_many(pay, "AB")

    async with rig.worker(pay):
        handle = await rig.start(body)
        await parked(handle, "ACCEPTED")
        await cancel(handle)
        await rig.control.observe("happened", reference="payment A", output="py_1")
        await rig.control.observe("failed", reference="payment B")
        await rig.record("pay.undo:A:1", State.ACCEPTED)
        assert (await rig.record("pay:A")).state is State.SUCCEEDED
        await rig.control.observe("happened", reference="recall A", output="re_1")
        for order in "AB":
            await rig.record(f"pay:{order}", State.UNDONE)
    assert sorted(calls) == ["A", "B", "py_1"]


async def test_each_item_that_a_batch_made_is_undone_under_their_shared_limit(rig):
    bank, batches, recalled = Limit("bank", concurrency=2), [], []

    @command("pay", key="order", limit=bank)
    async def pay(order: str) -> str:
        raise AssertionError("the batch function sends it")

    @pay.batch(size=3)
    async def pay_many(orders: list[str]) -> list[str | Exception]:
        batches.append(orders)
        return [TerminalFailure("closed") if one == "B" else one.lower() for one in orders]

    @pay.undo(limit=bank)
    async def recall(order: str, payment: str) -> None:
        recalled.append(payment)

    async def body():
        async with saga():
            await execute_many(pay, "ABCDE")

    async with rig.worker(pay):
        with pytest.raises(CommandFailed, match="closed"):
            await rig.run(body)
        for order in "ABCDE":
            await rig.record(f"pay:{order}", State.UNDONE)
    assert sorted(map(len, batches)) == [2, 3]
    assert sorted(recalled) == list("acde")


async def test_a_paused_undo_says_so_and_runs_once_it_is_resumed(rig):
    shop = Shop()
    shop.faults["ship"].append("refuse")
    await rig.control.pause("charge.undo")
    async with rig.worker(*shop.commands):
        with pytest.raises(CommandFailed):
            await rig.run(shop.fulfil())
        assert "paused" in (await rig.record("charge:A")).next_step
        assert shop.refunded == []
        await rig.control.resume("charge.undo")
        await rig.record("charge:A", State.UNDONE)
    assert shop.refunded == ["charge-2"]


async def test_a_retry_of_all_failed_undos_does_not_skip_them_as_orphans(rig):
    shop = Shop()
    shop.faults["ship"].append("refuse")
    shop.faults["refund"].append(RetryableFailure("busy"))
    async with rig.worker(*shop.commands):
        with pytest.raises(CommandFailed):
            await rig.run(shop.fulfil())
        reports = [one async for one in rig.control.retry_all(command="charge.undo")]
        assert [one.result for one in reports] == ["applied"]
        await rig.record("charge:A", State.UNDONE)


@pytest.mark.parametrize("charged_again", [False, True])
async def test_a_refund_that_bounces_can_be_sent_again(rig, charged_again):
    shop = Shop(again=True)
    async with rig.worker(*shop.commands):
        await rig.execute(shop.charge, Payment("A"))
        await rig.control.undo("charge:A")
        await rig.record("charge:A", State.UNDONE)
        if charged_again:
            await rig.execute(shop.charge, Payment("A"))
        await rig.control.observe("failed", id="charge.undo:A:1")
        await rig.control.resolve("charge.undo:A:1", "not_happened")
        if not charged_again:
            [listed] = await eventually(lambda: rig.control.list(flagged=True))
            assert (listed.id, listed.state) == ("charge:A", State.SUCCEEDED)
        await rig.control.retry("charge.undo:A:1")
        await rig.record("charge.undo:A:1", State.SUCCEEDED)
        await rig.record("charge:A", State.SUCCEEDED if charged_again else State.UNDONE)
    assert shop.refunded == ["charge-1", "charge-1"]
