import asyncio
import contextlib
import uuid

import pytest
from temporalio import workflow

from counterfoil import (
    Accepted,
    Backoff,
    OnDuplicate,
    RetryableFailure,
    State,
    UserActionRequired,
    undo,
)
from counterfoil.agents import Approval, CommandTool, finish_tool_calls
from tests.recovery.provider import LOST_REPLY, WRITE, Gate, Payment, Provider, s
from tests.support import eventually
from tests.support.rig import outcome


@pytest.fixture
def provider():
    return Provider()


async def outcomes(tool, *orders, amount=10):
    return [(await tool.call({"order": order, "amount": amount})).outcome for order in orders]


async def signalled():
    received = []
    workflow.set_signal_handler("go", lambda: received.append(True))
    await workflow.wait_condition(lambda: bool(received))


async def test_each_failure_is_told_and_only_a_doubt_blocks_other_keys(sqlite_rig, provider):
    charge, seen = provider.command(on_duplicate=OnDuplicate.FAIL), []
    provider.script("busy", RetryableFailure())
    provider.script("3ds", UserActionRequired("confirm it"))
    tool = CommandTool(charge, on_reply=seen.append)
    async with sqlite_rig.worker(charge) as rig:
        told = await rig.run(lambda: outcomes(tool, "busy", "A", "A", " A", "3ds", "B"))
    assert told == ["FAILED", "DONE", "ALREADY_DONE", "INVALID", "NEEDS_PERSON", "BLOCKED"]
    assert (seen[0].error.state, seen[1].output.receipt) == (State.FAILED_RETRYABLE, "receipt-A")
    assert [call.order for call in provider.received] == ["busy", "A", "3ds"]


async def test_the_block_outlives_the_run_and_lifts_only_on_evidence(sqlite_rig, provider):
    rig, charge = sqlite_rig, provider.command()
    provider.script("A", LOST_REPLY)
    tool, id = CommandTool(charge, timeout=s(1)), str(uuid.uuid4())

    def again(*orders):
        return rig.run(lambda: outcomes(tool, *orders), id=id)

    async with rig.worker(charge):
        # Another workflow made the call, and this conversation has only asked for it since.
        assert await rig.run(lambda: outcomes(tool, "A")) == ["UNKNOWN"]
        assert await again("A") == ["UNKNOWN"]
        assert await again("A2") == ["BLOCKED"]
        assert await rig.run(lambda: outcomes(tool, "B")) == ["DONE"]
        await rig.control.resolve("charge:A", "happened", output={"receipt": "r"})
        provider.script("C", LOST_REPLY)
        assert await again("C") == ["UNKNOWN"]
        await rig.control.resolve("charge:C", "abandon")
        assert await again("C", "C2") == ["UNKNOWN", "BLOCKED"]
    assert [call.order for call in provider.received] == ["A", "B", "C"]


async def test_a_write_that_turns_out_to_be_made_stops_the_next_calls(sqlite_rig, provider):
    charge = provider.command()
    provider.script("A", LOST_REPLY)
    tool = CommandTool(charge)

    async def body():
        told = await outcomes(tool, "A")
        await signalled()
        reworded = await asyncio.gather(*(tool.call({"order": order}) for order in ("a", "A-2")))
        assert all("turned out to be carried out" in reply.text for reply in reworded)
        return told + await outcomes(tool, "B")

    async with sqlite_rig.worker(charge, workflow_failure_exception_types=[Exception]) as rig:
        handle = await rig.start(body)
        await eventually(lambda: has_been_told(handle))
        await rig.control.resolve("charge:A", "happened", output={"receipt": "r"})
        await handle.signal("go")
        assert await outcome(handle) == ["UNKNOWN", "DONE"]
    assert [call.order for call in provider.received] == ["A", "B"]


@pytest.mark.parametrize("settled", [False, True])
async def test_continuing_as_new_is_no_way_to_pay_again(sqlite_rig, provider, settled):
    charge, runs = provider.command(), {}
    provider.script("A", LOST_REPLY)
    tool = CommandTool(charge)

    async def body():
        info = workflow.info()
        run = runs.setdefault(info.run_id, len(runs))
        if run == 0:
            assert await outcomes(tool, "A") == ["UNKNOWN"]
            await signalled()
        elif run == 2:
            assert await outcomes(tool, "a") == ["BLOCKED"]
        elif run == 3:
            return await outcomes(tool, "B")
        workflow.continue_as_new(info.workflow_id)

    async with sqlite_rig.worker(charge, workflow_failure_exception_types=[Exception]) as rig:
        handle = await rig.start(body)
        await eventually(lambda: has_been_told(handle))
        if settled:
            await rig.control.resolve("charge:A", "happened", output={"receipt": "r"})
        await handle.signal("go")
        assert await outcome(handle) == ["DONE" if settled else "BLOCKED"]
    assert provider.calls("a") == []


async def test_a_workflow_can_wait_for_a_write_that_the_model_left(sqlite_rig, provider):
    charge, seen = provider.command(retry=Backoff(initial=s(1))), []
    provider.script("A", RetryableFailure())

    async def note(reply):
        seen.append(reply.outcome)

    async def body():
        await outcomes(CommandTool(charge, wait=s(0.05), on_reply=note), "A")
        await finish_tool_calls()

    async with sqlite_rig.worker(charge) as rig:
        await rig.run(body)
    assert (seen[0], provider.count("A")) == ("IN_PROGRESS", (2, 1))


async def has_been_told(handle):
    metadata = await handle.query("__temporal_workflow_metadata")
    return any(signal.name == "go" for signal in metadata.definition.signal_definitions)


@pytest.mark.parametrize("cancelled", [False, True])
async def test_a_call_that_the_model_stops_waiting_for_blocks_other_keys(
    sqlite_rig, provider, cancelled
):
    charge, gate = provider.command(), Gate()
    provider.script("A", (gate, WRITE))
    tool = CommandTool(charge, wait=s(60 if cancelled else 0.05))

    async def body():
        first = asyncio.create_task(outcomes(tool, "A"))
        if cancelled:
            await signalled()
            first.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            assert await first == ["IN_PROGRESS"]
        return await outcomes(CommandTool(charge, wait=s(0.05)), "a", "A")

    async with sqlite_rig.worker(charge, workflow_failure_exception_types=[Exception]) as rig:
        handle = await rig.start(body)
        await gate.reached()
        if cancelled:
            await handle.signal("go")
        try:
            assert await outcome(handle) == ["BLOCKED", "IN_PROGRESS"]
        finally:
            gate.open()
    assert provider.received == provider.ledger == provider.calls("A")


async def test_an_approval_holds_only_for_its_exact_arguments(sqlite_rig, provider):
    # The command's own fingerprint ignores the amount, and the approval must not.
    charge = provider.command(fingerprint=())
    tool = CommandTool(charge, approval=Approval(s(60)))
    unanswered = CommandTool(charge, approval=Approval(s(0.05)))

    async def body():
        told = await outcomes(tool, "A", "A", amount=900)
        return told + await outcomes(tool, "A", "A", amount=9) + await outcomes(unanswered, "B")

    async with sqlite_rig.worker(charge) as rig:
        handle = await rig.start(body)
        for amount in (900, 9):
            [asked] = await eventually(rig.control.awaits)
            arguments = {"payment": {"order": "A", "amount": amount}}
            assert asked.payload == {"command": "charge", "arguments": arguments}
            assert provider.received == []
            await rig.control.complete(asked.id, payload={"approved": amount == 9})
        told = await outcome(handle)
        assert told == ["NOT_APPROVED", "NOT_APPROVED", "DONE", "ALREADY_DONE", "NOT_APPROVED"]
    assert [Payment(*call[:2]) for call in provider.received] == [Payment("A", 9)]


async def test_an_undone_write_is_withdrawn_and_an_accepted_one_is_pending(sqlite_rig, provider):
    charge = provider.command(completes_within=s(600))
    provider.script("B", (WRITE, Accepted("ref-B")))

    @charge.undo
    async def refund(payment: Payment, made: object) -> None: ...

    async def body():
        told = await outcomes(CommandTool(charge), "A")
        await undo(charge, Payment("A"))
        told += await outcomes(CommandTool(charge), "A")
        return told + await outcomes(CommandTool(charge, wait=s(0.05)), "B", "B2")

    async with sqlite_rig.worker(charge) as rig:
        assert await rig.run(body) == ["DONE", "UNDONE", "IN_PROGRESS", "BLOCKED"]
        await rig.record("charge:B", State.ACCEPTED)
    assert [call.order for call in provider.received] == ["A", "B"]
