"""Listing parked workflows, on namespaces with and without the attributes, and replaying them."""

import asyncio
import subprocess
import uuid

import pytest
from google.protobuf.duration_pb2 import Duration
from temporalio import workflow
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from counterfoil import CounterfoilPlugin, RetryableFailure, execute, execute_many
from counterfoil.devserver.programs import find_temporal
from tests.recovery.helpers import events
from tests.recovery.provider import LOST_REPLY, Payment, Provider
from tests.recovery.test_runbook import examples
from tests.support import eventually
from tests.support.rig import Rig, outcome, parked

BUSY = RetryableFailure("busy")


async def namespace_with(address, kind):
    """A new namespace that has both attributes as `kind`, or neither if that is None."""
    name = f"n{uuid.uuid4().hex}"
    client = await Client.connect(address, namespace=name)
    await client.workflow_service.register_namespace(
        RegisterNamespaceRequest(
            namespace=name, workflow_execution_retention_period=Duration(seconds=86400)
        )
    )

    async def works(request):
        try:
            return await request
        except RPCError:
            return None

    await eventually(lambda: works(client.count_workflows()))
    if kind:
        [runbook] = examples("temporal")
        args = [kind if word == "KeywordList" else word for word in runbook]
        argv = [find_temporal(), *args, "--address", address, "--namespace", name]
        await asyncio.to_thread(subprocess.run, argv, check=True)
        await eventually(lambda: works(client.count_workflows("CounterfoilCommand = 'x'")))
    return {"namespace": name}


async def lists(rig, query, *expected):
    async def listed():
        return [found.id async for found in rig.client.list_workflows(query)] == list(expected)

    await eventually(listed)


async def replay(rig, handle, **options):
    # Nothing listens at this store, and a replay must not need it.
    plugin = CounterfoilPlugin("sqlite:////nowhere/effects.db", **options)
    runner = UnsandboxedWorkflowRunner()
    replayer = Replayer(workflows=[rig.workflow], plugins=[plugin], workflow_runner=runner)
    await replayer.replay_workflow(await handle.fetch_history())


@pytest.mark.parametrize(
    ("kind", "asked", "indexed"),
    [
        ("KeywordList", True, True),
        ("KeywordList", False, False),
        (None, True, False),
        ("Keyword", True, False),
    ],
    ids=["registered", "not-asked-for", "missing", "of-the-wrong-type"],
)
async def test_parking_works_on_any_cluster_and_replays_under_either_setting(
    temporal_address, sqlite_url, caplog, kind, asked, indexed
):
    client = await namespace_with(temporal_address, kind)
    rig = await Rig.connect(temporal_address, sqlite_url, client=client, search_attributes=asked)
    provider = Provider()
    charge = provider.command()
    provider.script("A", BUSY)
    provider.script("B", BUSY)
    provider.script("C", LOST_REPLY)

    async def body():
        await asyncio.gather(
            execute(charge, Payment("A")),
            execute(charge, Payment("B"), local=True),
            execute_many(charge, map(Payment, "CD")),
        )

    async def all_parked():
        return [step["attempt"] for step in await parked(handle)] == [1, 1, 1]

    async with rig.worker(charge):
        handle = await rig.start(body)
        await eventually(all_parked, timeout=30)
        if indexed:
            both = "CounterfoilState = 'AMBIGUOUS' AND CounterfoilState = 'FAILED_RETRYABLE'"
            await lists(rig, f"{both} AND CounterfoilCommand = 'charge'", handle.id)
        await handle.signal("counterfoil.retry")
        if indexed:
            await lists(rig, "CounterfoilState = 'FAILED_RETRYABLE'")
        await rig.control.resolve("charge:C", "happened", output={"receipt": "C"})
        await outcome(handle)
        if indexed:
            await lists(rig, "CounterfoilState IS NOT NULL")
    assert bool(await events(handle, "upsert_workflow_search_attributes")) == indexed
    assert ("search-attribute create" in caplog.text) == (asked and not indexed)
    for setting in (True, False):
        await replay(rig, handle, search_attributes=setting)


async def test_a_run_does_not_stay_listed_for_what_was_parked_before_continue_as_new(
    temporal_address, sqlite_url
):
    client = await namespace_with(temporal_address, "KeywordList")
    rig = await Rig.connect(temporal_address, sqlite_url, client=client, search_attributes=True)
    provider = Provider()
    charge = provider.command()
    provider.script("A", BUSY)

    async def body():
        if workflow.info().continued_run_id:
            await execute(charge, Payment("B"))
            await workflow.sleep(3600)
        go = asyncio.Event()
        workflow.set_signal_handler("go", go.set)
        step = asyncio.create_task(execute(charge, Payment("A")))
        await go.wait()
        assert not step.done()
        workflow.continue_as_new(workflow.info().workflow_id)

    async with rig.worker(charge):
        handle = await rig.start(body)
        query = "CounterfoilState IS NOT NULL AND ExecutionStatus = 'Running'"
        await lists(rig, query, handle.id)
        await handle.signal("go")
        await eventually(lambda: events(handle, "timer_started"))
        await rig.record("charge:B", "SUCCEEDED")
        await lists(rig, "CounterfoilState IS NULL AND ExecutionStatus = 'Running'", handle.id)
    await replay(rig, handle)
