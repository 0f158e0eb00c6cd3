"""Requests that wait for a confirmation or a second person, on both databases."""

import asyncio

import pytest

from counterfoil import Control, RetryableFailure, TerminalFailure
from counterfoil.control.console_app import bulk
from counterfoil.store import SqlStore
from counterfoil.store.admin.pruning import Pruner
from tests.control.console.support import call, person, serving
from tests.recovery.provider import Payment, Provider
from tests.support import eventually

FAILED = {"command": "charge", "kind": "FAILED_RETRYABLE"}


class Office:
    async def fail(self, error, *orders):
        for order in orders:
            self.provider.script(order, error)
        await call(self.store, self.charge, *map(Payment, orders), timeout=30)

    async def decisions(self, order):
        return [(d.kind, d.by) for d in (await self.control.get(f"charge:{order}")).decisions]

    def sql(self, statement):
        with self.store.database.read() as conn:
            return list(result) if (result := conn.exec_driver_sql(statement)).returns_rows else []


@pytest.fixture
async def office(store_url):
    office = Office()
    office.provider, office.store = Provider(), SqlStore(store_url)
    office.charge = office.provider.command()
    office.control = Control(None, store=office.store, commands=[office.charge])
    async with (
        serving(office.control, second_person=True) as address,
        person(address, "ana") as office.ana,
        person(address, "ben") as office.ben,
        person(address, "clerk") as office.clerk,
    ):
        yield office


async def opened(reply, *people):
    for each in people:
        await each.get(str(reply.url))
    return {"id": reply.url.query["id"]}


async def test_only_another_person_approves_and_only_once(office):
    ana, ben, clerk = office.ana, office.ben, office.clerk
    await office.fail(TerminalFailure("no"), "A")
    request = await opened(await ana.decide("charge:A", "Redo"), ben, clerk)
    assert (await ana.post("approve", **request)).status == 403
    assert (await ana.post("confirm", {"reason": "x"}, **request)).status == 409
    assert (await ana.post("continue", **request)).status == 409
    assert await office.decisions("A") == []
    replies = await asyncio.gather(ben.post("approve", **request), clerk.post("approve", **request))
    assert sorted(reply.status for reply in replies) == [200, 409]
    winner = "ben" if replies[0].status == 200 else "clerk"
    assert await office.decisions("A") == [("redo", f"ana, approved by {winner}")]


async def test_a_request_that_is_declined_expired_or_overtaken_changes_nothing(office):
    ana, ben = office.ana, office.ben
    await office.fail(TerminalFailure("no"), "A")
    expired = await opened(await ana.decide("charge:A", "Redo"), ben)
    office.sql("UPDATE counterfoil_requests SET asked_at = asked_at - 4 * 86400")
    declined = await opened(await ana.decide("charge:A", "Redo"))
    overtaken = await opened(await ana.decide("charge:A", "Redo"))
    assert "Nothing was changed" in (await ben.post("decline", **declined)).text
    for request in (expired, declined):
        assert (await ben.post("approve", **request)).status == 409
    await office.control.resolve("charge:A", "happened", output={"receipt": "r"}, by="cli")
    assert "Changed meanwhile" in (await ben.post("approve", **overtaken)).text
    assert await office.decisions("A") == [("happened", "cli")]


async def test_a_request_from_a_restored_backup_is_not_carried_out_again(office):
    await office.fail(TerminalFailure("no"), "A")
    request = await opened(await office.ana.decide("charge:A", "Redo"), office.ben)
    await office.store.hold()
    assert "restored backup" in (await office.ben.post("approve", **request)).text
    assert await office.decisions("A") == []


async def test_a_corrected_input_is_checked_shown_to_its_approver_and_erased_with_its_record(
    office,
):
    ana, ben, clerk = office.ana, office.ben, office.clerk
    await office.fail(TerminalFailure("no"), "A", "B")
    wrong = await ana.decide("charge:A", "Redo", input='{"order": "Z", "amount": 777}')
    assert wrong.status == 422
    assert "belongs to charge:Z" in wrong.text
    assert '"amount": 777' in wrong.text
    asked = await ana.decide("charge:A", "Redo", input='{"order": "A", "amount": 70707}')
    request = await opened(asked, clerk)
    assert "70707" not in (await clerk.get("request", **request)).text
    assert (await clerk.post("approve", **request)).status == 403
    assert "70707" in (await ben.get("request", **request)).text
    await ben.post("approve", **request)
    assert (await office.control.get("charge:A")).input == {"order": "A", "amount": 70707}

    await ana.decide("charge:B", "Redo", input='{"order": "B", "amount": 1}')
    kept = "SELECT subject FROM counterfoil_request_items WHERE value IS NOT NULL"
    assert office.sql(kept) == [("charge:B",)]
    await asyncio.to_thread(Pruner(office.store).erase, "charge:B")
    assert office.sql(kept) == []


async def test_a_bulk_decision_that_was_interrupted_goes_on_and_repeats_nothing(
    office, monkeypatch
):
    ana, orders = office.ana, [f"A{n:02}" for n in range(12)]
    await office.fail(RetryableFailure("busy"), *orders)
    await ana.get("group", **FAILED)
    request = await opened(await ana.post("bulk", {"action": "abandon", "scope": "all"}, **FAILED))
    await office.fail(RetryableFailure("busy"), "came later")
    assert "Say why" in (await ana.post("confirm", **request)).text
    decide, crashed = bulk._decide, asyncio.Event()

    async def crash_half_way(site, request, items):
        await decide(site, request, items[:5])
        crashed.set()
        raise OSError

    with monkeypatch.context() as patch:
        patch.setattr(bulk, "_decide", crash_half_way)
        await ana.post("confirm", {"reason": "cancelled"}, **request)
        await crashed.wait()
    office.sql("UPDATE counterfoil_requests SET lease_until = 0")
    assert "interrupted" in (await ana.get("request", **request)).text
    await ana.post("continue", **request)

    async def finished():
        return "7 of 12 applied" in (await ana.get("request", **request)).text

    await eventually(finished)
    assert [await office.decisions(order) for order in orders] == [[("abandon", "ana")]] * 12
    assert await office.decisions("came later") == []


async def test_a_bulk_redo_needs_approval_and_one_result_is_not_given_to_many_writes(office):
    ana, ben = office.ana, office.ben
    await office.fail(RetryableFailure("busy"), "A", "B")
    await ana.get("group", **FAILED)
    refused = await ana.post("bulk", {"action": "happened", "scope": "all"}, **FAILED)
    assert "a result of its own" in refused.text
    ticked = {"action": "redo", "record": "1:FAILED_RETRYABLE charge:B"}
    request = await opened(await ana.post("bulk", ticked, **FAILED))
    await ana.post("confirm", {"reason": "new key", "orphans": "yes"}, **request)
    assert await office.decisions("B") == []
    await ben.get("request", **request)
    await ben.post("approve", **request)
    assert await office.decisions("A") == []
    assert await office.decisions("B") == [("redo", "ana, approved by ben")]
