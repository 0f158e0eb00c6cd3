import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest
from pydantic import BaseModel, field_validator
from temporalio import workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import CancelledError
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker

from counterfoil import (
    AwaitTimedOut,
    CommandConflict,
    CommandFailed,
    Control,
    CounterfoilPlugin,
    Interaction,
    TerminalFailure,
    command,
    wait_for,
)
from counterfoil.awaits.table import AwaitStore
from counterfoil.control import AnswerRefused
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.store.sql.await_schema import AwaitTables
from tests.awaits.sandboxed import Delivery, Invoice
from tests.awaits.support import HOUR, NO, YES, Approval, approval, reaches, step_of, waiting
from tests.support import eventually
from tests.support.rig import outcome

SOON = timedelta(seconds=0.3)


async def refusal(control, *args, **options):
    with pytest.raises(AnswerRefused) as caught:
        await control.complete(*args, **options)
    return caught.value.completion


def asking(calls, error=None):
    @command("ask", key="id")
    async def ask(interaction: dict) -> None:
        calls.append(interaction)
        if error:
            raise error

    return ask


async def test_opened_twice_it_is_one_interaction_whose_request_is_sent_once(rig):
    calls = []
    ask = asking(calls)
    async with rig.worker(ask):
        first, second = await asyncio.gather(*(waiting(rig, approval(request=ask)) for _ in "12"))
        await rig.record("ask:approval%3AA-1", "SUCCEEDED")
        assert [one.id for one in await rig.control.awaits()] == ["approval:A-1"]
        await rig.control.complete("approval:A-1", payload=Approval(True, "fine"))
        assert [await outcome(first), await outcome(second)] == [YES, YES]
    assert [call["id"] for call in calls] == ["approval:A-1"]


async def test_an_answer_to_one_payload_never_counts_for_another(sqlite_rig):
    rig, larger = sqlite_rig, approval(payload={"order": "A-1", "cents": 500_000})
    async with rig.worker():
        handle = await waiting(rig, approval(payload={"order": "A-1", "cents": 5}))
        with pytest.raises(CommandConflict):
            await rig.run(larger)
        await rig.control.complete("approval", "A-1", YES)
        assert await outcome(handle) == YES
        with pytest.raises(CommandConflict) as caught:
            await rig.run(larger)
        assert caught.value.fields == ("cents",) and "500" not in caught.value.message
        for same in ({"cents": 5.0, "order": "A-1", "note": None}, None):
            assert await rig.run(approval(payload=same)) == YES


async def test_an_answer_before_the_workflow_waits_stands_and_no_request_is_sent(rig):
    calls = []
    ask = asking(calls)
    assert (await rig.control.complete("approval", "A-1", YES)).result == "early"
    assert (await rig.control.complete("approval", "A-1", NO)).result == "duplicate"
    async with rig.worker(ask):
        assert await rig.run(approval(request=ask)) == YES
    assert calls == []


async def test_an_answer_while_no_worker_runs_stands_even_past_the_timeout(rig):
    async with rig.worker():
        handle = await waiting(rig, approval(timeout=timedelta(seconds=3)))
    assert (await rig.control.complete("approval", "A-1", YES)).result == "completed"
    await timer_fired(handle)
    async with rig.worker():
        assert await outcome(handle) == YES


async def timer_fired(handle):
    async def fired():
        events = (await handle.fetch_history()).events
        return any(e.event_type == EventType.EVENT_TYPE_TIMER_FIRED for e in events)

    await eventually(fired)


async def test_a_signal_is_read_before_the_timeout_is_decided(sqlite_rig):
    async with sqlite_rig.worker():
        handle = await waiting(sqlite_rig, approval(timeout=timedelta(seconds=2)))
    await handle.signal("counterfoil.complete", {"step": "approval", "key": "A-1", "payload": YES})
    await timer_fired(handle)
    assert (await refusal(sqlite_rig.control, "approval", "A-1", NO)).result == "timed_out"
    async with sqlite_rig.worker():
        assert await outcome(handle) == YES


async def test_of_racing_answers_one_wins_and_the_workflow_gets_that_one(rig):
    async with rig.worker():
        handle = await waiting(rig)
        replies = await asyncio.gather(
            *(
                rig.control.complete("approval", "A-1", Approval(True, str(n)), by=f"clerk {n}")
                for n in range(8)
            )
        )
        results = [reply.result for reply in replies]
        assert sorted(results) == ["completed", *["duplicate"] * 7]
        winner = results.index("completed")
        assert (await outcome(handle))["note"] == str(winner)
        assert (await rig.control.complete("approval", "A-1", NO)).result == "duplicate"
        found = await rig.control.get_await("approval:A-1")
    assert (found.answer["note"], found.answered_by) == (str(winner), f"clerk {winner}")


async def test_late_cancelled_and_unknown_each_have_their_answer_and_change_nothing(rig):
    async with rig.worker():
        with pytest.raises(AwaitTimedOut) as caught:
            await rig.run(approval("late", timeout=SOON))
        assert caught.value.await_id == "approval:late"
        handle = await waiting(rig, approval("gone"))
        await handle.cancel()
        with pytest.raises(WorkflowFailureError) as failed:
            await handle.result()
        assert isinstance(failed.value.cause, CancelledError)
        for key, result in [("late", "timed_out"), ("gone", "cancelled"), ("nobody", "unknown")]:
            before = await rig.control.get_await(f"approval:{key}")
            assert (await refusal(rig.control, f"approval:{key}", payload=YES)).result == result
            assert await rig.control.get_await(f"approval:{key}") == before
        with pytest.raises(AwaitTimedOut):
            await rig.run(approval("late"))


async def test_an_await_is_cancelled_by_its_last_waiter_and_opened_again_by_the_next(sqlite_rig):
    rig = sqlite_rig
    async with rig.worker():
        first, second = await waiting(rig), await waiting(rig)
        for handle, state in [(first, "OPEN"), (second, "CANCELLED")]:
            await handle.cancel()
            await asyncio.gather(handle.result(), return_exceptions=True)
            found = await rig.control.get_await("approval:A-1")
            assert found.state == state
        third = await waiting(rig)
        assert (await reaches(rig, "OPEN")).deadline == found.deadline
        await rig.control.complete("approval", "A-1", YES)
        assert await outcome(third) == YES


async def test_an_await_that_a_restored_backup_forgot_is_opened_again_as_it_was(rig):
    table = AwaitTables(rig.store.names).awaits
    async with rig.worker():
        woken, signalled, answered = [await waiting(rig, approval(key)) for key in "123"]
        before = await rig.control.get_await("approval:1")
        rig.store.database.query(lambda conn: conn.execute(table.delete()))
        await woken.signal("counterfoil.wake", "approval:1")
        await signalled.signal("counterfoil.complete", {"id": "approval:2", "payload": NO})
        assert (await rig.control.complete("approval", "3", YES)).result == "early"
        await answered.signal("counterfoil.wake", "approval:3")
        assert (await reaches(rig, "OPEN", "approval:1")).deadline == before.deadline
        await rig.control.complete("approval:1", payload=YES)
        assert [await outcome(one) for one in (woken, signalled, answered)] == [YES, NO, YES]


async def test_a_cancelled_await_that_was_erased_shows_its_payload_when_opened_again(sqlite_rig):
    rig = sqlite_rig
    async with rig.worker():
        await (await waiting(rig, approval(payload={"cents": 5}))).cancel()
        await reaches(rig, "CANCELLED")
        assert await AwaitStore(rig.store).erase("approval:A-1")
        handle = await waiting(rig, approval(payload={"cents": 5}))
        assert (await reaches(rig, "OPEN")).payload == {"cents": 5}
        with pytest.raises(CommandConflict):
            await rig.run(approval(payload={"cents": 500}))
        await handle.terminate()


async def test_a_payload_of_the_wrong_type_is_refused_by_field_and_the_await_stays_open(rig):
    async with rig.worker():
        handle = await waiting(rig)
        classless = Control(None, store=rig.store)
        refused = await refusal(classless, "approval", "A-1", {"approved": "sesame"})
        assert refused.result == "invalid"
        assert refused.message == "approval:A-1 is still open: field approved must be boolean."
        await rig.control.complete("approval", "A-1", YES)
        assert await outcome(handle) == YES


async def test_the_sweep_of_a_worker_with_no_commands_delivers_a_lost_wake_up(rig):
    async with rig.worker():
        handle = await waiting(rig)
        await Control(None, store=rig.store).complete("approval", "A-1", YES)
        assert await outcome(handle) == YES


class Refund(BaseModel):
    cents: int

    @field_validator("cents")
    @classmethod
    def _whole_euros(cls, cents):
        if cents % 100:
            raise ValueError(f"{cents} is not whole")
        return cents


async def refund():
    return (await wait_for("approval", Refund, key="A-1", timeout=HOUR)).cents


async def test_a_check_that_only_the_type_can_make_is_asked_of_the_workflow(sqlite_rig):
    async with sqlite_rig.worker():
        handle = await waiting(sqlite_rig, refund)
        refused = await refusal(sqlite_rig.control, "approval", "A-1", {"cents": 123})
        assert "field cents" in refused.message and "123" not in refused.message
        # With nobody to ask it is taken, and the workflow then sets it aside.
        await Control(None, store=sqlite_rig.store).complete("approval", "A-1", {"cents": 123})
        assert "field cents" in (await step_of(handle, refused=True))["refused"]
        await sqlite_rig.control.complete("approval", "A-1", {"cents": 200})
        assert await outcome(handle) == 200


async def test_an_early_answer_that_does_not_fit_is_set_aside(rig):
    for key in ("A-1", "A-2"):
        await rig.control.complete("approval", key, {"note": "forgot"})
    await rig.control.complete("approval", "A-2", NO)
    async with rig.worker():
        assert await rig.run(approval("A-2")) == NO
        handle = await waiting(rig)
        assert (await reaches(rig, "OPEN")).refused == "field approved is missing"
        await rig.control.complete("approval", "A-1", YES)
        assert await outcome(handle) == YES


async def test_an_answer_that_was_used_is_never_set_aside(sqlite_rig):
    await sqlite_rig.control.complete("approval", "A-1", YES)
    async with sqlite_rig.worker():
        assert await sqlite_rig.run(approval()) == YES
        with pytest.raises(InvalidCommand, match="field cents"):
            await sqlite_rig.run(refund)
        assert await sqlite_rig.run(approval()) == YES


async def test_a_reset_and_a_continued_run_get_the_recorded_answer(rig):
    async def body():
        answer = await approval()()
        if workflow.info().continued_run_id is None:
            workflow.continue_as_new(workflow.info().workflow_id)
        return answer

    async with rig.worker():
        handle = await waiting(rig, body)
        await rig.control.complete("approval", "A-1", YES)
        assert await outcome(handle) == YES
        first = rig.client.get_workflow_handle(handle.id, run_id=handle.first_execution_run_id)
        point = next(
            event.event_id
            for event in (await first.fetch_history()).events
            if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
        )
        reset = await rig.client.workflow_service.reset_workflow_execution(
            ResetWorkflowExecutionRequest(
                namespace=rig.client.namespace,
                workflow_execution=WorkflowExecution(workflow_id=handle.id, run_id=first.run_id),
                workflow_task_finish_event_id=point,
                request_id=handle.id,
                reason="test",
            )
        )
        assert await outcome(rig.client.get_workflow_handle(handle.id, run_id=reset.run_id)) == YES


async def test_listing_by_step_assignee_or_tenant_gives_only_open_awaits(rig):
    async def body():
        await asyncio.gather(
            approval("1", assignee="finance", tenant="eu", payload={"cents": 5})(),
            approval("2", assignee="finance", tenant="us")(),
            approval("3", assignee="legal", tenant="eu")(),
            approval("done", assignee="finance", tenant="eu")(),
            approval("late", assignee="finance", tenant="eu", timeout=SOON)(),
            wait_for("pickup", str, key=("1", 2), timeout=HOUR, tenant="eu"),
            return_exceptions=True,
        )

    async def ids(**filters):
        return [one.id.removeprefix("approval:") for one in await rig.control.awaits(**filters)]

    async with rig.worker():
        handle = await rig.start(body)
        await reaches(rig, "TIMED_OUT", "approval:late")
        for name in ("approval:1", "approval:2", "approval:3", "approval:done", "pickup:1:2"):
            await reaches(rig, "OPEN", name)
        await rig.control.complete("approval", "done", YES)
        await rig.control.complete("approval", "early", YES)
        assert await ids(step="approval") == ["1", "2", "3"]
        assert await ids(assignee="finance") == ["1", "2"]
        assert await ids(tenant="eu") == ["1", "3", "pickup:1:2"]
        assert await ids(tenant="eu", after="approval:1", limit=1) == ["3"]
        [first] = await rig.control.awaits(limit=1)
        assert (first.payload, first.workflow_id) == ({"cents": 5}, handle.id)
        await handle.terminate()


async def test_signals_that_are_early_malformed_unfit_or_doubled_do_no_harm(sqlite_rig):
    async def body():
        early = await wait_for("count", {"type": "integer"}, key=7, timeout=HOUR)
        return [early, await approval()()]

    handle = await sqlite_rig.start(body)
    for args in (
        [],
        ["text"],
        [{"step": "approval", "key": "A-1"}],
        [{"step": "approval", "key": None, "payload": YES}],
        [{"step": "approval", "key": "A-1", "payload": {"approved": []}}],
        *([{"step": "count", "key": 7, "payload": value}] for value in ("seven", 7, 8)),
    ):
        await handle.signal("counterfoil.complete", args=args)
    async with sqlite_rig.worker():
        assert "field approved" in (await step_of(handle, refused=True))["refused"]
        shown = await handle.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
        assert "`approval:A-1` is AWAITING" in shown.current_details
        assert '{"step": "approval", "key": "A-1", "payload": {}}' in shown.current_details
        await handle.signal("counterfoil.complete", {"id": "approval:A-1", "payload": YES})
        assert await outcome(handle) == [7, YES]
    assert (await reaches(sqlite_rig, "COMPLETED")).answered_by == "a signal"


async def continues_then_waits():
    if workflow.info().continued_run_id is None:
        workflow.continue_as_new(workflow.info().workflow_id)
    return await approval()()


async def test_an_early_signal_outlasts_continue_as_new(sqlite_rig):
    handle = await sqlite_rig.start(continues_then_waits)
    for payload in ({"note": "forgot"}, YES):
        await handle.signal("counterfoil.complete", {"id": "approval:A-1", "payload": payload})
    async with sqlite_rig.worker():
        assert await outcome(handle) == YES


async def test_a_signal_in_the_same_task_as_a_handlers_continue_as_new_stands_and_replays(
    sqlite_rig,
):
    rig = sqlite_rig

    async def renew():
        await asyncio.sleep(0)
        workflow.continue_as_new(workflow.info().workflow_id)

    async def body():
        workflow.set_signal_handler("renew", renew)
        return await approval()()

    async with rig.worker():
        handle = await waiting(rig, body)
    await handle.signal("counterfoil.complete", {"id": "approval:A-1", "payload": YES})
    await handle.signal("renew")
    async with rig.worker():
        assert await outcome(handle) == YES
    first = rig.client.get_workflow_handle(handle.id, run_id=handle.first_execution_run_id)
    assert (await first.describe()).status.name == "CONTINUED_AS_NEW"
    runner = UnsandboxedWorkflowRunner()
    replayer = Replayer(workflows=[rig.workflow], plugins=[rig.plugin], workflow_runner=runner)
    await replayer.replay_workflow(await first.fetch_history())


async def test_continue_as_new_waits_for_a_store_that_cannot_take_an_early_signal(
    sqlite_rig, monkeypatch
):
    async def down(*_):
        raise StoreError("down")

    async def task_failed():
        events = (await handle.fetch_history()).events
        failures = (event.workflow_task_failed_event_attributes.failure for event in events)
        return any("Continue-as-new waits" in failure.message for failure in failures)

    handle = await sqlite_rig.start(continues_then_waits)
    await handle.signal("counterfoil.complete", {"id": "approval:A-1", "payload": YES})
    monkeypatch.setattr(AwaitStore, "apply", down)
    async with sqlite_rig.worker():
        await eventually(task_failed)
        monkeypatch.undo()
        assert await outcome(handle) == YES


async def test_a_parked_request_does_not_hold_up_the_answer(sqlite_rig):
    ask = asking([], ConnectionResetError())
    async with sqlite_rig.worker(ask):
        handle = await waiting(sqlite_rig, approval(request=ask))
        await sqlite_rig.record("ask:approval%3AA-1", "AMBIGUOUS")
        await sqlite_rig.control.complete("approval", "A-1", YES)
        assert await outcome(handle) == YES


async def test_a_callback_that_overtakes_its_requests_reply_leaves_the_request_a_success(
    sqlite_rig,
):
    ended = asyncio.Event()

    @command("ask", key="id")
    async def ask(interaction: Interaction) -> int:
        await sqlite_rig.control.complete(interaction.id, payload=YES)
        await ended.wait()
        return interaction.deadline.year

    async with sqlite_rig.worker(ask):
        assert await sqlite_rig.run(approval(request=ask)) == YES
        ended.set()
        sent = await sqlite_rig.record("ask:approval%3AA-1", "SUCCEEDED", attempts=1)
    assert sent.output == (await reaches(sqlite_rig, "COMPLETED")).deadline.year


async def test_a_request_that_is_refused_for_good_cancels_the_await(sqlite_rig):
    ask = asking([], TerminalFailure("no such address"))
    async with sqlite_rig.worker(ask):
        with pytest.raises(CommandFailed, match="no such address"):
            await sqlite_rig.run(approval(request=ask))
    assert (await sqlite_rig.control.get_await("approval:A-1")).state == "CANCELLED"


@dataclass
class Opaque:
    lock: asyncio.Lock


async def test_bad_options_are_refused_with_nothing_recorded(sqlite_rig):
    cases = [
        ({"transport": "sqs"}, "'sqs' is unsupported"),
        ({"correlation": "magic"}, "correlation must be one of"),
        ({"key": " A-1"}, "the key begins or ends with a space"),
        ({"timeout": 60}, "timeout must be a timedelta"),
        ({"assignee": "a\x00b"}, "assignee must be text"),
        ({"payload": "x" * 300_000}, "over 262144 bytes"),
        ({"payload": Opaque(asyncio.Lock())}, "cannot be written as JSON"),
        ({"result_type": {"type": "whole"}}, "JSON Schema is not valid"),
    ]
    async with sqlite_rig.worker():
        for options, message in cases:
            with pytest.raises(InvalidCommand, match=message):
                await sqlite_rig.run(approval(**options))
    assert await sqlite_rig.control.get_await("approval:A-1") is None


async def test_it_runs_in_the_sandbox_and_its_history_replays_with_no_store(sqlite_rig, tmp_path):
    rig = sqlite_rig
    async with Worker(rig.client, task_queue=rig.queue, workflows=[Delivery, Invoice]):
        handle = await rig.client.start_workflow(
            Delivery.run, "A-1", id=rig.queue, task_queue=rig.queue
        )
        await step_of(handle)
        refused = await refusal(rig.control, "delivery", "A-1", {"at": "noon"})
        assert "field at" in refused.message
        await rig.control.complete("delivery", "A-1", {"at": datetime(2030, 1, 2, 3)})
        assert await outcome(handle) == "handoff:Invoice:A-1"
        invoice = rig.client.get_workflow_handle("handoff:Invoice:A-1")
        assert await outcome(invoice) == 2030
    plugin = CounterfoilPlugin(f"sqlite:///{tmp_path}/absent/effects.db")
    replayer = Replayer(workflows=[Delivery], plugins=[plugin])
    await replayer.replay_workflow(await handle.fetch_history())
