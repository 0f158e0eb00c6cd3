import asyncio
from datetime import timedelta

import pytest
from temporalio import activity
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from counterfoil import CommandFailed, State, command, execute, execute_detailed, execute_many
from counterfoil.control import Refused
from tests.evidence.bank import Receipt
from tests.support import eventually
from tests.support.rig import outcome

ONCE = RetryPolicy(maximum_attempts=1)


@pytest.fixture
def infos():
    return {}


@pytest.fixture(params=["async"])
def sign(request, infos):
    def sign(name: str) -> Receipt:
        assert name not in infos
        infos[name] = activity.info()
        activity.raise_complete_async()

    async def sign_async(name: str) -> Receipt:
        return sign(name)

    return command("sign", key="name")(sign if request.param == "sync" else sign_async)


async def handle_of(rig, infos, name, by="token"):
    await rig.record(f"sign:{name}", State.ACCEPTED)
    info = infos[name]
    if by == "token":
        return rig.client.get_async_activity_handle(task_token=info.task_token)
    return rig.client.get_async_activity_handle(
        workflow_id=info.workflow_id, run_id=info.workflow_run_id, activity_id=info.activity_id
    )


@pytest.mark.parametrize(("sign", "by"), [("async", "token"), ("sync", "id")], indirect=["sign"])
async def test_completing_the_activity_settles_its_record(sqlite_rig, sign, infos, by):
    rig = sqlite_rig

    async def detailed():
        return (await execute_detailed(sign, "C")).output

    async with rig.worker(sign):
        runs = [rig.plain(sign, "A", retry_policy=ONCE), rig.execute(sign, "B"), rig.run(detailed)]
        running = asyncio.gather(*runs)
        for name in "ABC":
            handle = await handle_of(rig, infos, name, by)
            await handle.heartbeat()
            with pytest.raises(Refused, match="not an output of sign"):
                await handle.complete({"wrong": 1})
            await handle.complete(Receipt(name))
        assert await running == [{"id": name} for name in "ABC"]
        assert await rig.execute(sign, "A") == {"id": "A"}


async def test_each_item_of_a_list_has_its_own_token(sqlite_rig, sign, infos):
    rig = sqlite_rig
    async with rig.worker(sign):
        run = await rig.start(lambda: execute_many(sign, ["A", "B"]))
        for name in "BA":
            await (await handle_of(rig, infos, name)).complete(Receipt(name))
        assert await outcome(run) == [{"id": "A"}, {"id": "B"}]


async def test_only_a_final_error_proves_that_the_write_failed(sqlite_rig, sign, infos):
    rig = sqlite_rig
    async with rig.worker(sign):
        for name, final, state in (("A", True, State.DLQ), ("B", False, State.AMBIGUOUS)):
            run = await rig.start(lambda name=name: execute(sign, name, park_for=timedelta(0)))
            handle = await handle_of(rig, infos, name)
            await handle.fail(ApplicationError("no", non_retryable=final))
            with pytest.raises(CommandFailed) as raised:
                await outcome(run)
            assert raised.value.state is state


async def test_temporal_still_reads_the_token_and_other_activities_are_left_alone(
    sqlite_rig, temporal_address, sign, infos
):
    rig = sqlite_rig

    @activity.defn
    async def ordinary() -> str:
        infos["ordinary"] = activity.info()
        activity.raise_complete_async()

    async with rig.worker(sign, ordinary):
        running = asyncio.gather(rig.plain(sign, "A"), rig.plain(ordinary))
        await eventually(lambda: len(infos) == 2)
        bare = await Client.connect(temporal_address)
        await bare.get_async_activity_handle(task_token=infos["A"].task_token).heartbeat()
        await (await handle_of(rig, infos, "A")).complete(Receipt("A"))
        token = infos["ordinary"].task_token
        await rig.client.get_async_activity_handle(task_token=token).complete("done")
        assert await running == [{"id": "A"}, "done"]
        assert await rig.control.evidence() == []
