"""Other plugins add activities to a worker, as those for AI agents do, before or after ours."""

from datetime import timedelta

import pytest
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.plugin import SimplePlugin
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from counterfoil import CounterfoilPlugin, command, execute_many
from tests.support.rig import Rig


@activity.defn
async def ask_model(prompt: str) -> str:
    return prompt.upper()


@command("send", key="key")
async def send(key: str) -> str:
    return key


class Copying(SimplePlugin):
    """Returns a new config, in place of changing the one that it was given."""

    def configure_worker(self, config):
        return super().configure_worker(dict(config))


async def ask_and_send():
    limit = timedelta(seconds=30)
    answer = await workflow.execute_activity(ask_model, "a", start_to_close_timeout=limit)
    return await execute_many(send, [answer, "B"])


@pytest.mark.parametrize("kind", [SimplePlugin, Copying])
@pytest.mark.parametrize("place", ["before", "after", "on the worker"])
async def test_the_activities_and_commands_of_another_plugin_run(
    temporal_address, sqlite_url, kind, place
):
    ours, other = CounterfoilPlugin(sqlite_url), kind("other", activities=[ask_model, send])
    on_client = {"before": [other, ours], "after": [ours, other], "on the worker": [ours]}[place]
    rig = Rig(await Client.connect(temporal_address, plugins=on_client))
    async with rig.worker(plugins=[] if other in on_client else [other]):
        assert await rig.run(ask_and_send) == ["A", "B"]
        await rig.record("send:A", "SUCCEEDED")


async def test_a_later_plugin_that_adds_no_activity_leaves_activities_to_others(sqlite_rig):
    rig = sqlite_rig
    worker = Worker(
        rig.client,
        task_queue=rig.queue,
        workflows=[rig.workflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        plugins=[SimplePlugin("idle")],
    )
    assert worker.config(active_config=True)["no_remote_activities"] is True
