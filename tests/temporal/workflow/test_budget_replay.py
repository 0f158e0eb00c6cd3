import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from counterfoil.temporal.workflow.steps import OpenSteps


@activity.defn
async def pause(seconds: float) -> None:
    await asyncio.sleep(seconds)


async def test_a_history_replays_after_a_local_activity_outlasted_its_workflow_task(sqlite_rig):
    rig = sqlite_rig

    async def body():
        for seconds in (3, 0, 0, 0):
            await OpenSteps.current().budget.reserve(900_000)
            await workflow.execute_local_activity(
                pause, seconds, start_to_close_timeout=timedelta(seconds=30)
            )

    async with rig.worker(pause):
        handle = await rig.start(body, task_timeout=timedelta(seconds=2))
        await handle.result()
    runner = UnsandboxedWorkflowRunner()
    replayer = Replayer(workflows=[rig.workflow], plugins=[rig.plugin], workflow_runner=runner)
    await replayer.replay_workflow(await handle.fetch_history())
