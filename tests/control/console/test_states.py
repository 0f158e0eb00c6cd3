"""What the page of a record says and offers, in each state that a real record can reach."""

import asyncio
import html
import re

import pytest

from counterfoil import (
    Accepted,
    Backoff,
    Control,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
    command,
    execute,
    saga,
)
from counterfoil.store import SqlStore
from tests.control.console.support import call, person, serving
from tests.recovery.provider import LOST_REPLY, Charge, Gate, Payment, Provider, s
from tests.support import eventually
from tests.support.rig import Rig

MADE, NOT_MADE = "It was made", "It was not made"
BUSY = RetryableFailure("busy")


async def shown(user, id):
    """The page's first words, the decisions that it urges, and the other decisions."""
    page = await user.get("record", id=id)
    card = re.search(r'class="card verdict.*?</section>', page.html, re.S)[0]
    said = html.unescape(re.sub("<[^>]*>", "", re.search("<h2>.*?</p>", card, re.S)[0]))
    urged, _, others = card.partition("<details")
    labels = (re.findall(r'class="button[^>]*>([^<]+)', part) for part in (urged, others))
    return " ".join(said.split()), *labels


async def expect(user, order, words, urged, others):
    said, *offered = await shown(user, order if ":" in order else f"charge:{order}")
    assert (words in said, offered) == (True, [urged, others]), said


class Desk:
    async def send(self, order, *script, timeout=30, **options):
        self.provider.script(order, *script)
        charge = self.provider.command(**options)
        await call(self.store, charge, Payment(order), timeout=timeout)

    async def ledger_differs_on(self, order):
        rows = [{"order": order, "amount": 11}]
        await self.control.reconcile(
            self.charge, rows, key="order", compare={"amount": "amount"}, apply=True
        )


@pytest.fixture
async def desk(sqlite_url):
    desk = Desk()
    desk.provider, desk.store = Provider(), SqlStore(sqlite_url)
    desk.charge = desk.provider.command()
    desk.control = Control(None, store=desk.store, commands=[desk.charge])
    async with (
        serving(desk.control, second_person=True) as address,
        person(address, "ana") as desk.ana,
    ):
        yield desk


async def test_each_outcome_of_a_call(desk):
    ana = desk.ana
    await desk.send("made")
    await expect(ana, "made", "This write was made. There is nothing to do", [], ["Redo"])
    await desk.send("failed", BUSY)
    await expect(ana, "failed", "not made. When the cause", ["Retry"], [MADE, "Redo", "Give up"])
    await desk.send("backoff", BUSY, retry=Backoff(initial=s(99)))
    await expect(ana, "backoff", "automatically", [], ["Retry", MADE, "Redo", "Give up"])
    await desk.send("refused", TerminalFailure("declined"))
    await expect(ana, "refused", "not made. It was refused", [], [MADE, "Redo"])
    await desk.send("asks", UserActionRequired("sign it"))
    await expect(ana, "asks", "needs a person to act", [MADE, NOT_MADE], ["Give up"])
    await desk.send("lost", LOST_REPLY)
    await expect(ana, "lost", "Nobody knows", [MADE], ["Give up"])
    await desk.control.resolve("charge:lost", "abandon")
    await expect(ana, "lost", "given up, and may have been made", [MADE], [])
    await desk.send("accepted", Accepted("tr_1"), completes_within=s(999))
    await expect(ana, "accepted", "accepted, but not finished", [], [MADE, "Give up"])

    sending = asyncio.create_task(desk.send("slow", gate := Gate()))
    await gate.reached()
    await expect(ana, "slow", "is being sent", [], [])
    gate.open()
    await sending


async def test_a_write_that_waits_says_for_what(desk):
    await desk.send("A", BUSY)
    await desk.control.retry("charge:A")
    await expect(desk.ana, "A", "when its own program next asks", [], ["Give up"])
    await desk.control.pause("charge")
    await expect(desk.ana, "A", "held back, and has not been sent", [], ["Give up"])


async def test_not_made_is_never_said_of_a_write_that_may_have_been(desk):
    ana, control, rest = desk.ana, desk.control, ["Redo", "Give up"]
    await desk.send("redone")
    await control.redo("charge:redone", reason="again")
    await desk.send("redone", BUSY)
    words = "An earlier attempt made this write. Its redo was not made."
    await expect(ana, "redone", words, ["Retry"], [MADE, *rest])

    await desk.send("doubt", LOST_REPLY, timeout=1)
    await control.resolve("charge:doubt", "abandon")

    async def is_past_its_deadline():
        return "Redo" in (await shown(ana, "charge:doubt"))[2]

    await eventually(is_past_its_deadline)
    await control.redo("charge:doubt", reason="again")
    await desk.send("doubt", BUSY)
    await expect(ana, "doubt", "and may have made this write. Its redo", ["Retry"], [MADE, *rest])

    await desk.send("differs", BUSY)
    await desk.ledger_differs_on("differs")
    await expect(ana, "differs", "may have made this", [MADE, "Dealt with"], ["Retry", *rest])

    await desk.send("restored", BUSY)
    await desk.store.hold()
    await expect(ana, "restored", "from a restored backup", [MADE, NOT_MADE], ["Give up"])


async def test_what_the_provider_reports_is_put_in_plain_words(desk):
    ana, control = desk.ana, desk.control
    await desk.send("disputed")
    await control.observe("failed", id="charge:disputed")
    await expect(ana, "disputed", "disagrees", ["Dealt with", NOT_MADE], [MADE, "Redo", "Give up"])
    await desk.send("bare", LOST_REPLY)
    await control.observe("happened", id="charge:bare", receipt="r1")
    await expect(ana, "bare", "made, but its result is missing", [MADE], [])
    assert "is still needed. Receipt r1" in (await ana.get("record", id="charge:bare")).text
    await desk.send("differs")
    await desk.ledger_differs_on("differs")
    await expect(ana, "differs", "made, and needs a second look", ["Dealt with"], ["Redo"])
    assert "export has it with another" in (await ana.get("record", id="charge:differs")).text


async def test_a_failed_write_that_a_ledger_has_is_not_retried_by_one_person(desk):
    await desk.send("A", BUSY)
    await desk.ledger_differs_on("A")
    for label in ("Retry", "Dealt with"):
        assert "another person must approve" in (await desk.ana.decide("charge:A", label)).text
    await desk.send("B", BUSY)
    everything = {"action": "retry", "scope": "all"}
    preview = await desk.ana.post("bulk", everything, command="charge", kind="FAILED_RETRYABLE")
    assert "charge:A Failed Flagged May have been made" in preview.text
    form = {"reason": "it is back", "orphans": "yes"}
    assert "1 of 2 applied" in (await desk.ana.post("confirm", form, **preview.url.query)).text
    finding = {"id": "charge:A", "finding": "different"}
    assert "Ask for approval" in (await desk.ana.post("finding", {"reason": "x"}, **finding)).text
    record = await desk.control.get("charge:A")
    assert (record.state, record.flags) == ("FAILED_RETRYABLE", ("different",))


async def test_each_stage_of_an_undo(temporal_address, sqlite_url):
    rig, provider = await Rig.connect(temporal_address, sqlite_url), Provider()
    charge = provider.command()

    @charge.undo
    async def refund(payment: Payment, made: Charge) -> None:
        if payment.order == "stuck":
            raise TerminalFailure("the card is closed")

    @command("ship", key="order")
    async def ship(payment: Payment) -> None:
        raise TimeoutError

    async def order():
        async with saga():
            await execute(charge, Payment("shipped"))
            await execute(ship, Payment("shipped"), park_for=s(0))

    async def flagged(id):
        return (await rig.control.get(id)).flags

    provider.script("unsent", BUSY)
    provider.script("unknown", LOST_REPLY)
    async with (
        rig.worker(charge, ship),
        serving(rig.control) as address,
        person(address, "ana") as ana,
    ):
        saga_run = await rig.start(order)
        orders = ("undone", "stuck", "unsent", "unknown")
        await call(rig.store, charge, *map(Payment, orders), timeout=30, task_queue=rig.queue)
        for each in orders:
            await rig.control.undo(f"charge:{each}", reason="returned")
        await expect(ana, "unsent", "was never made", [], [MADE])
        await expect(ana, "unknown", "If it was made, it is reversed", [MADE], [])
        await rig.record("charge:undone", "UNDONE")
        await expect(ana, "undone", "made, and has been reversed", [], [])
        await rig.control.observe("failed", id="charge:undone")
        await expect(ana, "undone", "reversed, and needs a second look", ["Dealt with"], [])
        await eventually(lambda: flagged("charge:stuck"))
        await expect(ana, "stuck", "Its undo needs a person. See ", [], ["Keep"])

        await asyncio.gather(saga_run.result(), return_exceptions=True)
        await expect(ana, "shipped", "only if a later step", [], ["Undo", "Keep"])
        await ana.decide("ship:shipped", MADE)
        await eventually(lambda: flagged("charge:shipped"))
        await expect(ana, "shipped", "reverse this. See ship:shipped", ["Undo", "Keep"], [])
        await ana.decide("charge:shipped", "Keep")
        await expect(ana, "shipped", "There is nothing to do", [], ["Undo", "Redo"])
