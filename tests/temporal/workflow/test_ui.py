"""What an operator sees and does in the Temporal UI, in headless Chromium.

To refresh the screenshot in the docs, set COUNTERFOIL_TEST_SCREENSHOT=docs/parked-workflow.png.
"""

import asyncio
import json
import os
import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect
from temporalio import workflow

from counterfoil import RetryableFailure, execute
from tests.recovery.helpers import events
from tests.recovery.provider import LOST_REPLY, Payment, Provider, receipt
from tests.support import eventually
from tests.support.programs import unavailable
from tests.support.rig import outcome, parked

PATIENCE_MS = 60_000
OWN_DETAILS = "Two orders for **lamps**, step 2 of 4"


@asynccontextmanager
async def browser(ui_url):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("The test of the Temporal UI needs Chromium on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(
            executable_path=program,
            # Neither the page nor the browser may reach anything but the test's own server.
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
        )
        page = await chromium.new_page(
            base_url=ui_url, reduced_motion="reduce", viewport={"width": 1500, "height": 1000}
        )
        page.set_default_timeout(PATIENCE_MS)
        yield page
        await chromium.close()


@workflow.defn
class Orders:
    @workflow.run
    async def run(self) -> str:
        workflow.set_current_details(OWN_DETAILS)
        charge = Provider().command()
        await asyncio.gather(*(execute(charge, Payment(order)) for order in ("A-1001", "A-1002")))
        return workflow.get_current_details()


async def test_an_operator_sees_what_is_stuck_and_retries_it_with_no_payload(
    sqlite_rig, temporal_server
):
    rig, provider = sqlite_rig, Provider()
    provider.script("A-1001", RetryableFailure("the card gateway answered 503"))
    provider.script("A-1002", LOST_REPLY)

    async def both_parked():
        return [step["attempt"] for step in await parked(handle)] == [1, 1]

    async with (
        rig.worker(provider.command(), workflows=[Orders]),
        browser(temporal_server.ui_url) as page,
    ):
        handle = await rig.client.start_workflow(Orders, id="lamp-orders", task_queue=rig.queue)
        await eventually(both_parked)
        await page.goto(
            f"/namespaces/default/workflows/{handle.id}/{handle.result_run_id}/timeline"
        )
        for label in ("charge • charge:A-1001", "Parked: charge:A-1002 is AMBIGUOUS"):
            await expect(page.get_by_text(label).first).to_be_visible()

        await page.get_by_role("tab", name="User Metadata").click()
        details = page.frame_locator("iframe >> nth=-1").locator("body")
        await expect(details.get_by_role("heading")).to_have_text(
            ["charge:A-1001 is FAILED_RETRYABLE", "charge:A-1002 is AMBIGUOUS"]
        )
        for words in (
            "Two orders for lamps, step 2 of 4",
            "the card gateway answered 503",
            "counterfoil.retry with no payload",
            "the reply was lost",
            "counterfoil.resolve",
        ):
            await expect(details).to_contain_text(words)
        if path := os.environ.get("COUNTERFOIL_TEST_SCREENSHOT"):
            await page.screenshot(path=path)
        offered = json.loads(await details.locator("code").last.inner_text())

        await page.get_by_role("button", name="More Actions").click()
        await page.get_by_text("Send a Signal").filter(visible=True).first.click()
        dialog = page.locator("dialog[open]")
        await dialog.get_by_role("button", name="Select a signal").click()
        await dialog.get_by_text("counterfoil.retry", exact=True).click()
        await dialog.get_by_role("button", name="Submit").click()
        await rig.record("charge:A-1001", "SUCCEEDED")

        offered |= {"outcome": "happened", "output": receipt("A-1002")}
        await handle.signal("counterfoil.resolve", offered)
        assert await outcome(handle) == OWN_DETAILS
    sent = (await events(handle, "workflow_execution_signaled"))[0]
    assert not sent.workflow_execution_signaled_event_attributes.input.payloads
    assert (provider.count("A-1001"), provider.count("A-1002")) == ((2, 1), (1, 1))
