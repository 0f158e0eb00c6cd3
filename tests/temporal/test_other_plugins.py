"""Other plugins add activities to a worker, as those for AI agents do, before or after ours."""

import asyncio
from datetime import timedelta

import pytest
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.plugin import SimplePlugin
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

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


async def test_a_later_plugins_own_sandbox_passes_the_library_through(sqlite_rig):
    rig, other = sqlite_rig, SimplePlugin("strict", workflow_runner=SandboxedWorkflowRunner())
    worker = Worker(rig.client, task_queue=rig.queue, activities=[send], plugins=[other])
    runner = worker.config(active_config=True)["workflow_runner"]
    assert "counterfoil" in runner.restrictions.passthrough_modules


async def test_another_plugin_serves_workers_with_and_without_ours(temporal_address, sqlite_rig):
    other, plain = SimplePlugin("other", activities=[ask_model]), Client.connect(temporal_address)
    clients = [sqlite_rig.client, await plain, sqlite_rig.client]
    workers = [
        Worker(client, task_queue=f"{sqlite_rig.queue}-{n}", plugins=[other])
        for n, client in enumerate(clients)
    ]
    first, without, last = (worker.config(active_config=True) for worker in workers)
    assert (without["activities"], list(without["interceptors"])) == ([ask_model], [])
    assert len(first["activities"]) == len(last["activities"]) > 1


@pytest.mark.parametrize(("own", "added"), [([], ask_model), ([ask_model], send)])
async def test_a_worker_refuses_to_start_with_activities_that_the_plugin_could_not_see(
    temporal_address, sqlite_rig, own, added
):
    ours = sqlite_rig.plugin

    class Wrapping(SimplePlugin):
        run_worker = staticmethod(ours.run_worker)

        def configure_worker(self, config):
            return super().configure_worker(ours.configure_worker(config))

    client = await Client.connect(temporal_address, plugins=[Wrapping("w", activities=[added])])
    options = {"workflows": [sqlite_rig.workflow], "workflow_runner": UnsandboxedWorkflowRunner()}
    with pytest.raises(ValueError, match="Put CounterfoilPlugin last"):
        async with Worker(client, task_queue=sqlite_rig.queue, activities=own, **options):
            await asyncio.Event().wait()
