"""Takes the program of release 0.2 through its steps, as its operators and providers would."""

import asyncio
from contextlib import suppress

from temporalio.client import Client, WorkflowFailureError
from temporalio.worker import Worker

from counterfoil import Control, CounterfoilPlugin, Effects
from counterfoil.control import reconcile_schedule
from tests.promises import app, app_0_2
from tests.support import eventually
from tests.support.rig import parked


async def drive(client, url):
    control = Control(client)

    def start(kind):
        run = app_0_2.AddedSteps.run
        return client.start_workflow(run, kind, id=kind, task_queue=app.QUEUE)

    async def start_parked(kind, state=None):
        handle = await start(kind)
        await parked(handle, state)
        return handle

    for kind in ("batched", "saga_completed", "saga_failed", "saga_held_back"):
        await (await start(kind)).result()
    cancelled = await start_parked("saga_cancelled", "AMBIGUOUS")
    await cancelled.cancel()
    with suppress(WorkflowFailureError):
        await cancelled.result()

    accepted = await start_parked("accepted", "ACCEPTED")
    await control.observe("happened", reference="tr-observed", output="paid", receipt="r3")
    await accepted.result()
    await start_parked("still_accepted", "ACCEPTED")
    await control.observe("happened", reference="tr-early", output="paid", source="bank")
    await control.observe("happened", id="transfer:before-its-call", output="paid")

    await control.pause("payout", by="on call", reason="the bank asked")
    await asyncio.sleep(3)  # Workers take up to two seconds to see a pause.
    held = [await start_parked(kind) for kind in ("paused", "paused_many")]
    await control.resume("payout")
    for handle in held:
        await handle.result()
    await control.pause("book", by="on call", reason="month end")

    conversation = await start_parked("tool_calls", "AWAITING")
    [approval] = [a for a in await control.awaits() if a.workflow_id == "tool_calls"]
    await control.complete(approval.id, payload={"approved": True}, by="on call")
    await conversation.result()

    nightly = reconcile_schedule(app_0_2.payout, task_queue=app.QUEUE).action
    await client.execute_workflow(
        nightly.workflow, args=nightly.args, id="nightly", task_queue=nightly.task_queue
    )
    await control.dismiss("payout:not-ours", by="finance", reason="paid by hand")
    async with Effects(url) as effects:
        await effects.run(app.charge, app.Payment("no-workflow"))
    await repeat_in_shadow(client.service_client.config.target_host, url, control)


async def repeat_in_shadow(address, url, control):
    plugins = [CounterfoilPlugin(url, shadow=True)]
    client = await Client.connect(address, plugins=plugins, identity="recorder")
    workflows = [app_0_2.AddedSteps]
    async with Worker(client, task_queue="shadow", workflows=workflows, activities=[app.charge]):
        await client.execute_workflow(
            app_0_2.AddedSteps.run, "repeated", id="shadow", task_queue="shadow"
        )
        await eventually(control.shadow_stats)
