"""Sagas of every shape: many items, local and concurrent steps, nesting, and how a run can end."""

import asyncio
from datetime import timedelta

import pytest
from temporalio import workflow
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ApplicationError
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker

from counterfoil import (
    Backoff,
    CommandFailed,
    CommandUndone,
    CounterfoilPlugin,
    RetryableFailure,
    State,
    execute,
    execute_many,
    saga,
    undo,
)
from counterfoil.core.errors import InvalidCommand
from counterfoil.sagas import compensation
from tests.sagas.shop import NOW, Payment, Shop
from tests.sagas.test_required import UNDONE_ORDER, cancel, reset_after
from tests.support.rig import outcome, parked
from tests.support.waiting import eventually


@pytest.fixture
def rig(sqlite_rig):
    return sqlite_rig


class OutOfStock(Exception):
    pass


async def replays(rig, handle):
    replayer = Replayer(
        workflows=[rig.workflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        plugins=[CounterfoilPlugin("sqlite:///unused.db")],
    )
    await replayer.replay_workflow(await handle.fetch_history())


async def test_local_steps_are_undone_and_the_history_replays(rig):
    shop = Shop()
    shop.faults["ship"].append("refuse")
    async with rig.worker(*shop.commands):
        handle = await rig.start(shop.fulfil(local=True))
        with pytest.raises(CommandFailed):
            await outcome(handle)
    await replays(rig, handle)
    assert shop.kinds() == UNDONE_ORDER


async def test_of_many_items_those_that_were_made_are_undone(rig):
    shop, orders = Shop(), [str(n) for n in range(30)]
    shop.faults["charge"] += [None, "refuse", "drop"]

    async def body():
        async with saga():
            await execute(shop.reserve, "A")
            await execute_many(shop.charge, map(Payment, orders), concurrency=1, park_for=NOW)

    async with rig.worker(*shop.commands):
        with pytest.raises(CommandFailed, match="charge was refused"):
            await rig.run(body)
        assert (await rig.record("charge:2")).state is State.AMBIGUOUS
    for order in orders:
        assert shop.kinds(order) == ([] if order in ("1", "2") else ["charge", "refund"])
    assert shop.writes[-1] == ("release", "A")


async def test_a_cancelled_chunk_sends_no_more_and_what_it_made_is_undone(rig):
    shop = Shop()
    shop.faults["charge"].append(None)
    lands = shop.hold("charge")

    async def body():
        async with saga():
            await execute_many(shop.charge, map(Payment, "ABC"), concurrency=1)

    async with rig.worker(*shop.commands):
        handle = await rig.start(body)
        await shop.called("charge", "B")
        await cancel(handle)
        lands.set()
        await rig.record("charge:B", State.UNDONE)
    assert [shop.kinds(order) for order in "ABC"] == [["charge", "refund"]] * 2 + [[]]


async def test_a_concurrent_step_with_no_undo_holds_back_an_undo_until_it_is_refused(rig):
    shop = Shop()
    shop.faults["ship"].append("drop")

    async def body():
        async with saga():
            shipping = asyncio.create_task(execute(shop.ship, "A", timeout=timedelta(seconds=0.3)))
            await execute(shop.reserve, "A")
            await execute(shop.charge, Payment("A"))
            await shipping

    async with rig.worker(*shop.commands):
        handle = await rig.start(body)
        await parked(handle, "AMBIGUOUS")
        await rig.record("charge:A", State.SUCCEEDED)
        await cancel(handle)
        metadata = await handle.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
        assert "`charge:A` is UNDOING" in metadata.current_details
        assert "whether ship:A was made" in metadata.current_details
        assert shop.kinds() == ["reserve", "charge"]
        await asyncio.sleep(0.3)  # "Not happened" is refused until the call's deadline.
        await rig.control.resolve("ship:A", "not_happened")
        await rig.record("reserve:A", State.UNDONE)
    await replays(rig, handle)
    assert shop.kinds() == UNDONE_ORDER


async def test_steps_whose_workers_are_down_do_not_hold_up_the_refund(rig, monkeypatch):
    monkeypatch.setattr(compensation, "WAIT_FOR_A_WORKER", timedelta(seconds=0.2))
    shop, elsewhere = Shop(), f"{rig.queue}-warehouse"
    options = {"task_queue": elsewhere, "schedule_to_start_timeout": timedelta(seconds=0.2)}

    async def body():
        async with saga():
            await execute(shop.charge, Payment("A"))
            await asyncio.gather(
                *(execute(cmd, "A", **options) for cmd in (shop.reserve, shop.ship))
            )

    async with rig.worker(shop.charge):
        handle = await rig.start(body)
        await rig.record("charge:A", State.UNDONE)
        async with Worker(rig.client, task_queue=elsewhere, activities=[shop.reserve, shop.ship]):
            with pytest.raises(WorkflowFailureError):
                await outcome(handle)
        await rig.record("reserve:A", State.UNDONE)
    assert shop.kinds() == ["charge", "refund"]


async def test_a_task_that_outlives_its_failed_saga_sends_nothing_more(rig):
    shop = Shop()

    async def body():
        failed = asyncio.Event()

        async def ship_later():
            await failed.wait()
            await execute(shop.ship, "A")

        with pytest.raises(OutOfStock):
            async with saga():
                task = asyncio.create_task(ship_later())
                await execute(shop.charge, Payment("A"))
                raise OutOfStock
        failed.set()
        await task

    async with rig.worker(*shop.commands):
        with pytest.raises(CommandUndone, match="belongs to a saga that has failed"):
            await rig.run(body)
    assert shop.kinds() == ["charge", "refund"]


async def test_an_inner_saga_undoes_only_its_own_writes_and_hands_the_rest_up(rig):
    shop = Shop()

    async def body():
        async with saga():
            await execute(shop.reserve, "A")
            with pytest.raises(OutOfStock):
                async with saga() as inner:
                    await execute(shop.reserve, "A")
                    await execute(shop.charge, Payment("B"))
                    raise OutOfStock
            async with saga():
                await execute(shop.charge, Payment("A"))
            await execute(shop.reserve, "C")
            raise ApplicationError(str([(one.command_id, one.undone) for one in inner.undos]))

    async with rig.worker(*shop.commands):
        with pytest.raises(WorkflowFailureError) as caught:
            await rig.run(body)
    assert caught.value.cause.message == "[('charge:B', True), ('reserve:A', False)]"
    assert [f"{kind} {order}" for kind, order in shop.writes] == [
        *("reserve A", "charge B", "refund B", "charge A", "reserve C"),
        *("release C", "refund A", "release A"),
    ]


async def test_an_undo_that_fails_is_listed_and_does_not_stop_the_others(rig):
    shop = Shop(retry=Backoff(2, NOW))
    shop.faults["ship"].append("refuse")
    shop.faults["refund"] += [RetryableFailure("busy")] * 2
    async with rig.worker(*shop.commands):
        with pytest.raises(CommandFailed, match="ship was refused"):
            await rig.run(shop.fulfil())
        assert shop.kinds() == ["reserve", "charge", "release"]
        [listed] = await eventually(lambda: rig.control.list(flagged=True))
        assert (listed.id, listed.flag) == ("charge:A", "undo-failed")
        report = await rig.control.retry("charge.undo:A:1")
        assert report.message == "A worker sends attempt 3, to undo charge:A."
        await rig.record("charge:A", State.UNDONE)
    assert shop.kinds() == ["reserve", "charge", "release", "refund"]


async def test_with_again_a_new_order_waits_for_the_refund_of_the_old_one(rig):
    shop = Shop(again=True)
    refunds = shop.hold("refund")
    async with rig.worker(*shop.commands):
        await rig.execute(shop.charge, Payment("A"))
        await rig.control.undo("charge:A")
        again = await rig.start(lambda: execute(shop.charge, Payment("A", "amex")))
        await parked(again, "PENDING")
        assert shop.kinds() == ["charge"]
        refunds.set()
        assert await outcome(again) == {"id": "charge-3"}
    assert shop.kinds() == ["charge", "refund", "charge"]


async def test_undo_takes_a_write_from_a_running_saga_and_acts_once_across_a_reset(rig):
    shop = Shop(again=True)
    reserves = shop.hold("reserve")

    async def order():
        async with saga():
            await execute(shop.charge, Payment("A"))
            await execute(shop.reserve, "A")

    async with rig.worker(*shop.commands):
        running = await rig.start(order)
        await shop.called("reserve")
        refunding = await rig.start(lambda: undo(shop.charge, Payment("A")))
        assert (await outcome(refunding))["undone"]
        reserves.set()
        with pytest.raises(CommandUndone, match="charge:A has been undone"):
            await outcome(running)
        await rig.run(order)
        assert not (await outcome(await reset_after(rig, refunding, 0)))["undone"]
    assert shop.kinds() == ["charge", "refund", "reserve", "release", "charge", "reserve"]


async def test_an_undo_that_comes_before_its_write_stops_it(rig):
    shop = Shop()
    async with rig.worker(*shop.commands):
        await rig.run(lambda: undo(shop.charge, Payment("A")))
        with pytest.raises(CommandUndone):
            await rig.execute(shop.charge, Payment("A"))
    assert shop.calls == []


async def test_termination_undoes_nothing_and_continue_as_new_completes_the_saga(rig):
    shop = Shop()

    async def waits():
        async with saga():
            await execute(shop.charge, Payment("A"))
            await workflow.wait_condition(lambda: False)

    async def continues():
        if workflow.info().continued_run_id is None:
            async with saga():
                await execute(shop.charge, Payment("B"))
                workflow.continue_as_new(workflow.info().workflow_id)

    async with rig.worker(*shop.commands):
        handle = await rig.start(waits)
        await rig.record("charge:A", State.SUCCEEDED)
        await handle.terminate()
        await rig.run(continues)
        held, kept = [(await rig.record(f"charge:{order}")).undo for order in "AB"]
        assert "If that saga was terminated" in (await rig.record("charge:A")).next_step
    assert (held.holders, held.kept, kept.kept) == (1, False, True)
    assert shop.writes == [("charge", "A"), ("charge", "B")]


async def test_a_parcel_that_was_sent_before_a_reset_still_holds_back_the_refund(rig):
    shop, runs = Shop(), set()
    shop.faults["ship"].append("lose")

    async def body():
        async with saga():
            await execute(shop.charge, Payment("A"))
            runs.add(workflow.info().run_id)
            if len(runs) == 2:
                raise ApplicationError("this run never comes to shipping")
            await execute(shop.ship, "A")

    async with rig.worker(*shop.commands):
        handle = await rig.start(body)
        await parked(handle, "AMBIGUOUS")
        with pytest.raises(WorkflowFailureError):
            await outcome(await reset_after(rig, handle, 1))
        assert "whether ship:A was made" in (await rig.record("charge:A")).next_step
    assert shop.kinds() == ["charge", "ship"]


@pytest.mark.parametrize("listed", ["charges", "parcels"])
async def test_so_does_a_parcel_when_either_step_is_a_list(rig, listed):
    shop, runs, orders = Shop(), set(), "AB" if listed == "charges" else "A"
    shop.faults["ship"].append("lose")

    async def body():
        async with saga():
            await execute_many(shop.charge, map(Payment, orders))
            runs.add(workflow.info().run_id)
            if len(runs) == 2:
                raise ApplicationError("this run never comes to shipping")
            await (execute_many if listed == "parcels" else execute)(shop.ship, "A")

    async with rig.worker(*shop.commands):
        handle = await rig.start(body)
        await parked(handle, "AMBIGUOUS")
        with pytest.raises(WorkflowFailureError):
            await outcome(await reset_after(rig, handle, 1))
        for order in orders:
            charge = await rig.record(f"charge:{order}")
            assert charge.flags == ("undo-blocked",) and "was reset" in charge.next_step
        assert shop.refunded == []
        await rig.control.undo("charge:A")
        await rig.record("charge:A", State.UNDONE)


async def test_a_list_of_parcels_that_are_all_refused_lets_every_refund_go(rig):
    shop = Shop()
    shop.faults["ship"] += ["refuse", "refuse"]

    async def body():
        async with saga():
            await execute_many(shop.charge, map(Payment, "AB"))
            await execute_many(shop.ship, "AB")

    async with rig.worker(*shop.commands, max_cached_workflows=0):
        with pytest.raises(CommandFailed, match="ship was refused"):
            await rig.run(body)
    assert [shop.kinds(order) for order in "AB"] == [["charge", "refund"]] * 2


async def test_nothing_ships_once_any_item_of_an_earlier_list_was_undone(rig):
    shop = Shop()
    reserves = shop.hold("reserve")

    async def body():
        async with saga():
            await execute_many(shop.charge, map(Payment, "AB"))
            await execute(shop.reserve, "A")
            await execute(shop.ship, "A")

    async with rig.worker(*shop.commands):
        handle = await rig.start(body)
        await shop.called("reserve")
        await rig.control.undo("charge:B")
        reserves.set()
        with pytest.raises(CommandUndone, match="charge:B"):
            await outcome(handle)
    assert shop.kinds() == ["charge", "reserve", "release", "refund"]


async def test_what_a_saga_could_not_follow_is_refused(rig):
    shop = Shop()

    async def plain():
        async with saga():
            limit = timedelta(seconds=5)
            await workflow.execute_activity(shop.ship, "A", start_to_close_timeout=limit)

    async with rig.worker(*shop.commands):
        for body, message in (
            (plain, "cannot follow a plain activity"),
            (lambda: execute(shop.refund, Payment("A"), None), "only for a write on record"),
            (lambda: undo(shop.ship, "A"), "has no undo"),
            (lambda: undo(shop.charge, Payment(" ")), "is blank"),
        ):
            with pytest.raises(InvalidCommand, match=message):
                await rig.run(body)
    assert shop.calls == []
