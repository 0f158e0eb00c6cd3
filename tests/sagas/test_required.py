"""What a saga must get right, each counted at the provider."""

import asyncio
import contextlib
import uuid
from datetime import timedelta

import pytest
from temporalio import workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError
from temporalio.exceptions import ApplicationError

from counterfoil import CommandFailed, CommandUndone, State, execute, saga
from counterfoil.sagas import rules
from tests.sagas.shop import Payment, Shop
from tests.support.rig import outcome, parked
from tests.support.waiting import eventually

UNDONE_ORDER = ["reserve", "charge", "refund", "release"]


async def cancel(handle):
    await handle.cancel()
    with pytest.raises(WorkflowFailureError):
        await handle.result()
    assert (await handle.describe()).status is WorkflowExecutionStatus.CANCELED


async def reset_after(rig, handle, activities):
    """Reset to the workflow task that follows that many completed activities."""
    done = 0
    async for event in handle.fetch_history_events():
        done += event.HasField("activity_task_completed_event_attributes")
        if done >= activities and event.HasField("workflow_task_completed_event_attributes"):
            break
    reply = await rig.client.workflow_service.reset_workflow_execution(
        ResetWorkflowExecutionRequest(
            namespace=rig.client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=handle.id),
            workflow_task_finish_event_id=event.event_id,
            request_id=str(uuid.uuid4()),
        )
    )
    return rig.client.get_workflow_handle(handle.id, run_id=reply.run_id)


async def test_a_refused_third_step_undoes_the_first_two_once_each_last_first(rig):
    shop = Shop()
    shop.faults["ship"].append("refuse")
    async with rig.worker(*shop.commands):
        with pytest.raises(CommandFailed, match="ship was refused"):
            await rig.run(shop.fulfil())
        assert shop.kinds() == UNDONE_ORDER
        assert shop.refunded == ["charge-2"]
        states = {record.id: record.state for record in await rig.control.list()}
    assert states == {
        **dict.fromkeys(("reserve:A", "charge:A", "ship:A"), State.UNDONE),
        **dict.fromkeys(("reserve.undo:A:1", "charge.undo:A:1"), State.SUCCEEDED),
    }


async def test_a_charge_that_lands_after_its_workflow_has_closed_is_refunded(sqlite_rig):
    rig, shop = sqlite_rig, Shop()
    lands = shop.hold("charge")
    async with rig.worker(*shop.commands):
        handle = await rig.start(shop.fulfil(timeout=timedelta(seconds=0.5)))
        await parked(handle, "AMBIGUOUS")
        await cancel(handle)
        assert shop.kinds() == ["reserve", "release"]
        lands.set()
        await rig.record("charge:A", State.UNDONE)
        assert await rig.control.list(flagged=True) == []
    assert shop.kinds() == ["reserve", "release", "charge", "refund"]


async def test_an_unknown_charge_that_never_landed_is_neither_resent_nor_refunded(sqlite_rig):
    rig, shop = sqlite_rig, Shop(lookups=["charge"])
    shop.faults["charge"].append("drop")
    shop.answers_lookups = False
    async with rig.worker(*shop.commands):
        handle = await rig.start(shop.fulfil(timeout=timedelta(seconds=0.5)))
        await parked(handle, "AMBIGUOUS")
        await cancel(handle)
        shop.answers_lookups = True
        await rig.record("charge:A", State.UNDONE)
    assert [kind for kind, _ in shop.calls] == ["reserve", "charge", "release"]
    assert shop.kinds() == ["reserve", "release"]


async def test_a_step_that_is_cancelled_before_its_claim_is_never_sent(sqlite_rig, monkeypatch):
    rig, shop = sqlite_rig, Shop()
    began, go_on, ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
    update = rig.store.update

    async def slow_first_claim(command_id, rule, known=None):
        if command_id != "charge:A" or began.is_set():
            return await update(command_id, rule, known)
        began.set()
        await go_on.wait()
        try:
            return await update(command_id, rule, known)
        finally:
            ended.set()

    monkeypatch.setattr(rig.store, "update", slow_first_claim)
    async with rig.worker(*shop.commands):
        handle = await rig.start(shop.fulfil())
        await began.wait()
        await cancel(handle)
        go_on.set()
        await ended.wait()
        assert (await rig.record("charge:A")).state is State.UNDONE
    assert [kind for kind, _ in shop.calls] == ["reserve", "release"]


async def test_a_step_that_is_cancelled_while_it_is_held_back_is_never_sent(sqlite_rig):
    rig, shop = sqlite_rig, Shop()
    await rig.control.pause("charge")
    async with rig.worker(*shop.commands):
        handle = await rig.start(shop.fulfil())
        await parked(handle)
        await cancel(handle)
        await rig.control.resume("charge")
        assert shop.kinds() == ["reserve", "release"]
        assert (await rig.record("charge:A")).state is State.UNDONE
        # The cancelled step never had the write, so it does not stand in another order's way.
        await rig.run(lambda: execute(shop.charge, Payment("A")))
    assert shop.kinds() == ["reserve", "release", "charge"]


async def test_a_parcel_that_goes_out_after_a_cancellation_is_not_refunded(sqlite_rig):
    rig, shop = sqlite_rig, Shop()
    goes_out = shop.hold("ship")
    async with rig.worker(*shop.commands):
        handle = await rig.start(shop.fulfil(timeout=timedelta(seconds=0.5)))
        await parked(handle, "AMBIGUOUS")
        await cancel(handle)
        assert "whether ship:A was made" in (await rig.record("charge:A")).next_step
        goes_out.set()

        async def listed():
            found = await rig.control.list(flagged=True)
            return {r.id for r in found if "undo-blocked" in r.flags} == {"charge:A", "reserve:A"}

        await eventually(listed)
    assert shop.kinds() == ["reserve", "charge", "ship"]


@pytest.mark.parametrize("goes_on", [False, True])
async def test_a_cancellation_that_is_too_late_for_the_saga_is_raised_after_it(
    sqlite_rig, monkeypatch, goes_on
):
    rig, shop, completed = sqlite_rig, Shop(), []
    completing, go_on, update = asyncio.Event(), asyncio.Event(), rig.store.update

    async def slow_completion(command_id, rule, known=None):
        if getattr(rule, "func", None) is rules.hold_for_good:
            completing.set()
            await go_on.wait()
        return await update(command_id, rule, known)

    async def order():
        await shop.fulfil()()
        completed.append(True)
        if goes_on:
            await workflow.sleep(3600)

    async def cancellation_has_arrived():
        events = (await handle.fetch_history()).events
        return any(
            e.HasField("workflow_execution_cancel_requested_event_attributes") for e in events
        )

    monkeypatch.setattr(rig.store, "update", slow_completion)
    async with rig.worker(*shop.commands):
        handle = await rig.start(order, task_timeout=timedelta(seconds=2))
        await completing.wait()
        await handle.cancel()
        await eventually(cancellation_has_arrived)
        go_on.set()
        with contextlib.suppress(WorkflowFailureError):
            await handle.result()
    assert completed and shop.kinds() == ["reserve", "charge", "ship"]
    assert (await handle.describe()).status.name == ("CANCELED" if goes_on else "COMPLETED")


@pytest.mark.parametrize("real_order", ["completed", "running", "same id"])
async def test_a_duplicate_that_fails_leaves_the_real_order_its_charge(sqlite_rig, real_order):
    rig, shop = sqlite_rig, Shop()
    ships = shop.hold("ship")

    async def duplicate():
        async with saga():
            await execute(shop.charge, Payment("A"))
            raise ApplicationError("no stock")

    async with rig.worker(*shop.commands):
        real = await rig.start(shop.fulfil())
        await shop.called("ship")
        if real_order != "running":
            ships.set()
            await outcome(real)
        options = {"id": real.id} if real_order == "same id" else {}
        with pytest.raises(WorkflowFailureError):
            await rig.run(duplicate, **options)
        ships.set()
        assert await outcome(real) == "ship-3"
        charge = await rig.record("charge:A")
    assert (charge.state, charge.undo.unwanted_at) == (State.SUCCEEDED, None)
    assert shop.kinds() == ["reserve", "charge", "ship"]


@pytest.mark.parametrize("again", [False, True])
async def test_a_reset_to_just_after_a_refunded_charge_ships_nothing(sqlite_rig, again):
    rig, shop, runs = sqlite_rig, Shop(again=again), set()

    async def body():
        async with saga():
            await execute(shop.reserve, "A")
            await execute(shop.charge, Payment("A"))
            runs.add(workflow.info().run_id)
            if len(runs) == 1:
                raise ApplicationError("a check failed, and would pass now")
            await execute(shop.ship, "A")

    async with rig.worker(*shop.commands):
        handle = await rig.start(body)
        with pytest.raises(WorkflowFailureError):
            await outcome(handle)
        with pytest.raises(CommandUndone, match="charge:A"):
            await outcome(await reset_after(rig, handle, 2))
    assert shop.kinds() == UNDONE_ORDER


async def test_an_order_that_is_placed_again_is_not_given_its_refunded_charge(sqlite_rig):
    rig, shop = sqlite_rig, Shop()
    shop.faults["ship"].append("refuse")
    async with rig.worker(*shop.commands):
        with pytest.raises(CommandFailed):
            await rig.run(shop.fulfil())
        with pytest.raises(CommandUndone, match="reserve:A was undone"):
            await rig.run(shop.fulfil())
        with pytest.raises(CommandUndone, match="charge:A was undone"):
            await rig.plain(shop.charge, Payment("A"))
    assert shop.kinds() == UNDONE_ORDER


async def test_with_again_a_second_charge_is_made_and_has_its_own_refund(sqlite_rig):
    rig, shop = sqlite_rig, Shop(again=True)
    shop.faults["ship"] += ["refuse", "refuse"]
    async with rig.worker(*shop.commands):
        for card in ("visa", "amex"):
            with pytest.raises(CommandFailed, match="ship was refused"):
                await rig.run(shop.fulfil(card=card))
        await rig.run(shop.fulfil())
    assert shop.kinds() == [*UNDONE_ORDER, *UNDONE_ORDER, "reserve", "charge", "ship"]
    assert shop.refunded == ["charge-2", "charge-6"]
    assert len(shop.found) == len(shop.writes), "each write had a provider key of its own"


@pytest.mark.parametrize("lookups", [["refund"], []], ids=["with a lookup", "with no evidence"])
async def test_a_refund_whose_reply_is_lost_is_not_repeated_by_a_reset(sqlite_rig, lookups):
    rig, shop = sqlite_rig, Shop(lookups=lookups)
    shop.faults["ship"].append("refuse")
    shop.faults["refund"].append("lose")
    async with rig.worker(*shop.commands):
        handle = await rig.start(shop.fulfil())
        with pytest.raises(CommandFailed):
            await outcome(handle)
        with pytest.raises(CommandUndone):
            await outcome(await reset_after(rig, handle, 2))
        if not lookups:
            assert (await rig.record("charge:A")).flags == ("undo-failed",)
            await rig.control.resolve("charge.undo:A:1", "happened", output="refund-3")
        assert (await rig.record("charge:A", State.UNDONE)).flags == ()
    assert shop.kinds() == UNDONE_ORDER
