"""Each job that people do in the console, in headless Chromium, with real workflows behind it.

To refresh the screenshot in the docs, set COUNTERFOIL_TEST_CONSOLE_SCREENSHOT=docs/console.png.
"""

import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import pytest
import pytest_asyncio
from playwright.async_api import expect

from counterfoil import RetryableFailure, TerminalFailure, execute, execute_many, wait_for
from counterfoil.delay import DelayClient, Route
from sandbox import back_office
from tests.control.console.support import ROLES, call, chromium, press, serving, shows, tab
from tests.recovery.provider import LOST_REPLY, LOST_REQUEST, Charge, Payment, Provider, s
from tests.support import eventually
from tests.support.rig import Rig, outcome, parked

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest_asyncio.fixture(loop_scope="module")
async def rig(temporal_address, sqlite_url):
    return await Rig.connect(temporal_address, sqlite_url)


@dataclass
class Approval:
    verdict: Literal["approve", "reject"]
    limit: int
    note: str = ""


async def in_state(rig, state, size):
    async def reached():
        return len(await rig.control.list(state=state, limit=1000)) == size

    await eventually(reached)


async def offered(page, label):
    """Reloads until the call's deadline has passed, and the decision is offered."""

    async def appears():
        await page.reload()
        return await page.get_by_role("link", name=label, exact=True).count()

    await eventually(appears, interval=0.3)


async def test_a_lost_reply_is_found_and_settled_with_the_keyboard_alone(browser, rig):
    provider = Provider()
    provider.script("A-1", LOST_REPLY)
    charge = provider.command()
    # This console does not have the command, so it asks a worker for the form and for the check.
    elsewhere = await Rig.connect(rig.client.service_client.config.target_host, rig.store)
    async with (
        rig.worker(charge),
        serving(elsewhere.control, temporal_ui="https://temporal.example.com/") as address,
        tab(browser, address, "ana") as page,
    ):
        await shows(page, "No write needs a person")
        handle = await rig.start(lambda: execute(charge, Payment("A-1", 4200)))
        await parked(handle, "AMBIGUOUS")

        async def tab_to(name):
            for _ in range(25):
                await page.keyboard.press("Tab")
                if await page.evaluate("document.activeElement.ariaLabel") == name or (
                    await page.evaluate("document.activeElement.innerText") == name
                ):
                    return
            raise AssertionError(f"The keyboard does not reach {name}")

        await tab_to("Search records")
        await page.keyboard.type("A-1\n")
        await shows(page, "Nobody knows whether this write was made", "4200", "reply was lost")
        await expect(page.get_by_role("link", name=handle.id).first).to_have_attribute(
            "href", f"https://temporal.example.com/namespaces/default/workflows/{handle.id}"
        )
        await tab_to("It was made")
        await page.keyboard.press("Enter")
        await page.get_by_label("Reason").press_sequentially("seen in the portal\n")
        await shows(page, "This is needed")
        await expect(page.get_by_label("Reason")).to_have_value("seen in the portal")
        await expect(page.get_by_label("Receipt")).to_be_focused()
        await page.keyboard.type("00123\n")
        await shows(page, "This write was made.", "Marked as made (ana)", "seen in the portal")
        assert await outcome(handle) == {"receipt": "00123"}
    assert provider.count("A-1") == (1, 1)


async def test_an_outage_is_one_line_and_is_retried_in_bulk(browser, rig):
    provider, orders = Provider(), [f"B-{n:02}" for n in range(60)]
    for order in [*orders, "orphan"]:
        provider.script(order, RetryableFailure(f"the gateway answered 503 to {order}"))
    charge = provider.command()
    async with rig.worker(charge), serving(rig.control) as address:
        handle = await rig.start(lambda: execute_many(charge, [Payment(o) for o in orders]))
        await call(rig.store, charge, Payment("orphan"), timeout=30, task_queue=rig.queue)
        await in_state(rig, "FAILED_RETRYABLE", 61)
        async with tab(browser, address, "ana") as page:
            await expect(page.locator("tbody tr")).to_have_count(1)
            await page.get_by_label("State").select_option("Failed")
            await press(page, "Filter")
            await page.wait_for_url("**/?command=&kind=FAILED_RETRYABLE")
            await press(page, "charge")
            await page.get_by_label("Decision").select_option("Retry")
            await press(page, "Preview for all 61")
            await shows(page, "Nothing has been changed yet", "60 of 61", "Nobody is waiting")
            assert provider.ledger == []

            await rig.control.retry("charge:B-07")
            await rig.record("charge:B-07", "SUCCEEDED")
            await page.get_by_label("Reason").fill("the gateway is back")
            await press(page, "Confirm")
            await expect(page.get_by_role("progressbar")).to_be_visible()
            await shows(page, "59 of 61 applied")
            await press(page, "Changed meanwhile 1")
            await expect(page.locator("tbody a")).to_have_text(["charge:B-07"])
        await outcome(handle)
    assert sorted(made.order for made in provider.ledger) == orders


async def test_what_can_repeat_a_write_waits_for_a_second_person(browser, rig):
    provider = Provider()
    provider.script("C", LOST_REQUEST)
    charge = provider.command()
    async with rig.worker(charge), serving(rig.control, second_person=True) as address:
        handle = await rig.start(lambda: execute(charge, Payment("C"), timeout=s(2)))
        await parked(handle, "AMBIGUOUS")
        async with tab(browser, address, "ana") as ana:
            await ana.goto("record?id=charge:C")
            await offered(ana, "It was not made")
            await press(ana, "It was not made")
            await ana.get_by_label("Reason").fill("not on the statement")
            await press(ana, "Ask for approval")
            await shows(ana, "another person must approve it")
            await expect(ana.get_by_role("button", name="Approve")).to_have_count(0)
            assert (await rig.record("charge:C")).state == "AMBIGUOUS"
            async with tab(browser, address, "ben") as ben:
                await press(ben, "1 request for approval")
                await press(ben, "It was not made: 1 write")
                await press(ben, "Approve")
                await shows(ben, "1 of 1 applied")
                await press(ben, "charge:C")
                await shows(ben, "Marked as not made (ana, approved by ben)")
                await press(ben, "Retry")
                await press(ben, "Confirm")
        await outcome(handle)
    assert provider.count("C") == (2, 1)


async def test_a_form_that_has_gone_stale_does_not_act_on_the_next_attempt(browser, rig):
    provider = Provider()
    provider.script("D", RetryableFailure("busy"), RetryableFailure("still busy"))
    charge = provider.command()
    async with rig.worker(charge), serving(rig.control) as address:
        handle = await rig.start(lambda: execute(charge, Payment("D")))
        await parked(handle)
        async with tab(browser, address, "ana") as page:
            await page.goto("record?id=charge:D")
            await press(page, "Retry")
            await rig.control.retry("charge:D")
            await rig.record("charge:D", "FAILED_RETRYABLE", 2)
            await press(page, "Confirm")
            await shows(page, "Nothing was done. It changed after it was shown", "Still busy")
        assert (await rig.record("charge:D")).attempts == 2
        await handle.terminate()
    assert provider.count("D") == (2, 0)


async def test_an_await_is_answered_in_a_form_made_from_its_type(browser, rig):
    async with rig.worker(), serving(rig.control) as address:
        handle = await rig.start(
            lambda: wait_for("credit", Approval, key="E", timeout=s(600), payload={"asked": 9000})
        )
        await eventually(rig.control.awaits)
        async with tab(browser, address, "ben") as page:
            await press(page, "Awaits")
            await press(page, "credit:E")
            await shows(page, "9000")
            await page.get_by_label("Verdict").select_option("approve")
            await page.get_by_label("Limit").fill("lots")
            await press(page, "Send the answer")
            await shows(page, "That cannot be used")
            await expect(page.get_by_label("Verdict")).to_have_value("approve")
            await expect(page.get_by_label("Limit")).to_have_value("lots")
            await page.get_by_label("Limit").fill("5000")
            await press(page, "Send the answer")
            await shows(page, "Your answer was recorded", "by ben")
        assert await outcome(handle) == {"verdict": "approve", "limit": 5000, "note": ""}


async def test_delayed_messages_are_moved_cancelled_and_replayed(browser, rig):
    provider = Provider()
    provider.script("G", TerminalFailure("the account is closed"))
    charge, later = provider.command(), datetime.now(UTC) + timedelta(days=40)
    async with (
        rig.worker(charge),
        DelayClient(rig.client) as delays,
        serving(rig.control, second_person=True) as address,
    ):
        route = Route(charge, rig.queue, partitions=1)
        waiting = await delays.schedule(route, Payment("F"), after=timedelta(days=30))
        failed = await delays.schedule(route, Payment("G"), after=timedelta(0))
        await eventually(lambda: delays.list(state="DEAD_LETTER"))
        async with tab(browser, address, "ana") as page, tab(browser, address, "ben") as ben:
            await press(page, "Delayed messages")
            await page.get_by_role("row").filter(has_text="Scheduled").get_by_role("link").click()
            await page.get_by_label("New time").fill("2020-01-01T09:30")
            await press(page, "Move")
            await shows(page, "That time has passed")
            await page.get_by_label("New time").fill(f"{later:%Y-%m-%d}T09:30")
            await press(page, "Move")
            await shows(page, f"Scheduled for {later.day} {later:%b %Y}, 09:30:00 UTC by ana")
            await press(page, "Cancel the message")
            await shows(page, "Cancelled by ana")
            assert (await delays.get(waiting.message_id)).state == "CANCELED"

            await page.goto("messages?state=DEAD_LETTER")
            await press(page, "charge")
            await page.get_by_label("Reason").fill("the account is open again")
            await press(page, "Ask to replay")
            await shows(page, "another person must approve it")
            assert (await delays.get(failed.message_id)).state == "DEAD_LETTER"
            await ben.goto(page.url)
            await press(ben, "Approve")
            await rig.record("charge:G", "SUCCEEDED")
    assert (provider.count("F"), provider.count("G")) == ((0, 0), (2, 1))


async def test_a_write_is_undone_and_a_flag_is_dealt_with(browser, rig):
    provider, refunds = Provider(), []
    charge = provider.command()

    @charge.undo
    async def refund(payment: Payment, made: Charge) -> None:
        refunds.append(made.receipt)

    async with rig.worker(charge), serving(rig.control) as address:
        for order in "HI":
            await rig.execute(charge, Payment(order))
        await rig.control.observe("failed", id="charge:I", source="the gateway's webhook")
        async with tab(browser, address, "ana") as page:
            await press(page, "charge")
            await press(page, "charge:I")
            await shows(page, "The provider disagrees", "reported it as failed")
            await press(page, "Dealt with")
            await page.get_by_label("Reason").fill("the webhook was about a test account")
            await press(page, "Confirm")
            await shows(page, "This write was made.", "Flag dealt with (ana)")

            await page.goto("record?id=charge:H")
            await page.get_by_text("Decisions").click()
            await expect(page.locator(".choices a")).to_have_text(["Undo", "Redo"])
            await press(page, "Undo")
            await page.get_by_label("Reason").fill("the order was returned")
            await press(page, "Confirm")
            await rig.record("charge:H", "UNDONE")
            await page.reload()
            await shows(page, "has been reversed", "Undo · Attempt 1: made")
    assert refunds == ["receipt-H"]


async def test_a_command_is_paused_and_resumed(browser, rig):
    provider = Provider()
    charge = provider.command()
    await call(rig.store, charge, Payment("J"), timeout=30)
    async with serving(rig.control) as address, tab(browser, address, "ana") as page:
        await press(page, "Commands")
        await expect(page.get_by_role("img", name="Outcomes of charge")).to_be_visible()
        await press(page, "Pause charge")
        await page.get_by_label("Reason").fill("the bank is migrating")
        await press(page, "Pause")
        await shows(page, "the bank is migrating (ana)")
        await call(rig.store, charge, Payment("K"), timeout=30)
        assert provider.count("K") == (0, 0)
        await press(page, "Resume charge")
        await shows(page, "Resumed")
        await call(rig.store, charge, Payment("K"), timeout=30)
    assert provider.count("K") == (1, 1)


async def test_the_demo_fills_each_view_on_a_phone_and_its_statement_reconciles(
    browser, rig, tmp_path
):
    statement = tmp_path / "statement.csv"
    async with (
        back_office.staged(rig.client, statement, rig.queue) as providers,
        serving(rig.control, user=lambda _: "accounts", roles=ROLES["ana"]) as address,
        tab(browser, address, "", viewport={"width": 1240, "height": 760}) as page,
    ):
        if path := os.environ.get("COUNTERFOIL_TEST_CONSOLE_SCREENSHOT"):
            await page.screenshot(path=path)
        background = "getComputedStyle(document.body).backgroundColor"
        light = await page.evaluate(background)
        await page.emulate_media(color_scheme="dark")
        assert await page.evaluate(background) != light
        await page.set_viewport_size({"width": 340, "height": 700})

        async def fits(*texts):
            await shows(page, *texts)
            assert await page.evaluate("document.documentElement.scrollWidth") <= 340, page.url

        for path, words in {
            "": "The accounting period is locked",
            "record?id=pay-supplier:INV-4030": "Nobody knows",
            "approvals": "Awaiting approval",
            "commands": "Try now",
            "awaits": "approve-invoice:INV-4101",
            "messages": "Scheduled",
            "reconcile": "pay-supplier:INV-3950",
        }.items():
            await page.goto(path or address)
            await fits(words)

        await page.get_by_label("Command").select_option("pay-supplier")
        await page.get_by_label("File").set_input_files(statement)
        await press(page, "Upload")
        await page.get_by_label("Column", exact=True).select_option("Invoice")
        await page.get_by_label("Transfer id").select_option("Transfer")
        await page.get_by_label("Field of what was sent").fill("cents")
        await page.get_by_label("must equal").select_option("Amount")
        await page.get_by_label("Multiply").fill("100")
        await fits("Pick the columns")
        await press(page, "Show the findings")
        await fits("Nothing has been changed yet", "3 unknown writes are not in the export")
        assert len(await rig.control.list(state="AMBIGUOUS")) == 12
        await press(page, "Apply")
        await fits("Findings applied")
        assert len(await rig.control.list(state="AMBIGUOUS")) == 3
        settled = await rig.control.get("pay-supplier:INV-4030")
        assert settled.output == {"transfer_id": "tr_4030"}

        await page.goto("reconcile")
        await press(page, "Dealt with: pay-supplier:INV-3977")
        await page.get_by_label("Reason").fill("paid by hand")
        await press(page, "Confirm")
        await shows(page, "Marked as dealt with")
        left = sorted(found.id for found in await rig.control.findings())
        assert left == ["pay-supplier:INV-3950", "pay-supplier:INV-4007"]
    assert len(providers.transfers) == 33
