import asyncio
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, PositiveInt, SecretStr, StrictInt, TypeAdapter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from counterfoil.awaits.answer_type import AnswerType
from counterfoil.awaits.table import AwaitStore
from counterfoil.control import AnswerRefused
from tests.awaits.sandboxed import Denied, Granted, Loan
from tests.awaits.support import Approval, approval, step_of, waiting
from tests.support import eventually
from tests.support.rig import outcome

LARGE = "x" * 250_000


class Login(BaseModel):
    user: str = Field("nobody", validation_alias="userIn", serialization_alias="userOut")
    password: SecretStr


def variant(key="A-1"):
    async def body():
        return type(await approval(key, Granted | Denied)()).__name__

    return body


async def test_an_object_keeps_its_variant_whether_it_is_early_or_repeated(sqlite_rig):
    async with sqlite_rig.worker():
        handle = await waiting(sqlite_rig, variant())
        for key in ("A-1", "early"):
            await sqlite_rig.control.complete("approval", key, Denied(5))
        assert await outcome(handle) == "Denied"
        assert [await sqlite_rig.run(variant(key)) for key in ("A-1", "early")] == ["Denied"] * 2


async def test_an_answer_with_trailing_zeros_is_told_of_the_open_decimal_key(sqlite_rig):
    async with sqlite_rig.worker():
        await waiting(sqlite_rig, approval(Decimal("12.50")))
        kept = await sqlite_rig.control.complete("approval", "12.50", {})
        other = await sqlite_rig.control.complete("approval", "13.0", {})
    assert "But approval:12.5 is open" in kept.message and "But" not in other.message


async def test_a_variant_is_the_sandboxs_own_class(sqlite_rig):
    rig, runner = sqlite_rig, SandboxedWorkflowRunner()
    async with rig.worker(workflows=[Loan], own_workflow=False, workflow_runner=runner):
        await rig.control.complete("loan", "A-1", Denied(5))
        handle = await rig.client.start_workflow(Loan.run, id=rig.queue, task_queue=rig.queue)
        assert await outcome(handle) is True


async def test_an_unclear_answer_is_set_aside_under_the_schema_that_release_0_1_stored(sqlite_rig):
    def as_released(record, _):
        schema = TypeAdapter(Granted | Denied).json_schema()
        return replace(record, terms=record.terms._replace(schema=schema))

    rig = sqlite_rig
    async with rig.worker():
        handle = await waiting(rig, variant())
        await AwaitStore(rig.store).update("approval:A-1", as_released)
        await rig.control.complete("approval", "A-1", {"amount": 5})
        assert "fits Granted and Denied alike" in (await step_of(handle, refused=True))["refused"]
        await rig.control.complete("approval", "A-1", {"denied": {"amount": 5}})
        assert await outcome(handle) == "Denied"


async def test_a_look_alike_variant_must_be_named_and_arrives_as_itself(sqlite_rig):
    async with sqlite_rig.worker():
        handle = await waiting(sqlite_rig, variant())
        with pytest.raises(AnswerRefused, match="tags: granted, denied"):
            await sqlite_rig.control.complete("approval", "A-1", {"amount": 5})
        await sqlite_rig.control.complete("approval", "A-1", {"denied": {"amount": 5}})
        assert await outcome(handle) == "Denied"


async def test_a_model_arrives_with_its_aliased_fields_and_secrets(sqlite_rig):
    async def body():
        login = await approval(result_type=Login)()
        return [login.user, login.password.get_secret_value()]

    async with sqlite_rig.worker():
        await sqlite_rig.control.complete("approval", "A-1", Login(userIn="ana", password="sesame"))
        assert await sqlite_rig.run(body) == ["ana", "sesame"]


@pytest.mark.parametrize(
    ("kind", "asks"), [(Approval, False), (PositiveInt, False), (StrictInt, True), (date, True)]
)
def test_the_workflow_is_asked_only_about_checks_that_a_schema_cannot_carry(kind, asks):
    assert AnswerType(kind).asks is asks


async def test_large_answers_that_came_while_no_worker_ran_are_each_recorded_once(sqlite_rig):
    rig = sqlite_rig

    async def body():
        return sum(map(len, await asyncio.gather(*(approval(n, str)() for n in range(20)))))

    async def all_are_open():
        return [s["state"] for s in await handle.query("counterfoil.steps")] == ["AWAITING"] * 20

    async with rig.worker():
        handle = await rig.start(body)
        await eventually(all_are_open)
    async with rig.control:
        for n in range(20):
            await rig.control.complete("approval", n, LARGE)
    async with rig.worker():
        assert await outcome(handle) == 20 * len(LARGE)
    history = await handle.fetch_history()
    assert sum(event.ByteSize() for event in history.events) < 21 * len(LARGE)
    runner = UnsandboxedWorkflowRunner()
    replayer = Replayer(workflows=[rig.workflow], plugins=[rig.plugin], workflow_runner=runner)
    await replayer.replay_workflow(history)


async def test_a_large_answer_that_came_as_a_signal_is_not_recorded_again(sqlite_rig):
    async def body():
        return len(await approval(result_type=str)())

    async with sqlite_rig.worker():
        handle = await waiting(sqlite_rig, body)
        await handle.signal("counterfoil.complete", {"id": "approval:A-1", "payload": LARGE})
        assert await outcome(handle) == len(LARGE)
    assert sum(event.ByteSize() for event in (await handle.fetch_history()).events) < 2 * len(LARGE)
