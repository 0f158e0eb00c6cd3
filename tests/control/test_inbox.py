"""What the inbox lists, and what search finds, on both databases."""

import re

import pytest

from counterfoil import Backoff, Control, RetryableFailure, TerminalFailure, command
from counterfoil.control import inbox
from counterfoil.store import SqlStore
from tests.control.console.support import call, person, serving
from tests.recovery.provider import LOST_REPLY, Payment, Provider, s


@pytest.fixture
async def store(store_url):
    async with SqlStore(store_url) as opened:
        yield opened


async def fail(store, error, *orders, **options):
    provider = Provider()
    for order in orders:
        provider.script(order, error)
    await call(store, provider.command(**options), *map(Payment, orders), timeout=30)


def lines(html):
    return re.findall(r'class="cause">([^<]+).*?<strong>(\d+)', html, re.S)


async def test_records_are_grouped_by_cause_oldest_first_apart_from_what_needs_nobody(store):
    await fail(store, TerminalFailure("declined"), "refused")
    await fail(store, RetryableFailure("busy"), "later", retry=Backoff(initial=s(99)))
    await fail(store, TimeoutError("after 30 s"), "A", "B", "C")
    for order in ("D1", "D2"):
        await fail(store, RetryableFailure(f"it answered 503 to {order}"), order)
    await fail(store, RetryableFailure("it answered 401 to D3"), "D3")
    await fail(store, LOST_REPLY, "E", "F")
    await call(store, Provider().command(), Payment("made"), timeout=30)
    async with serving(Control(None, store=store)) as address, person(address, "ana") as ana:
        page = await ana.get()
        needing, automatic, refused = re.split("Still being tried|Refused or given up", page.html)
        assert lines(needing) == [
            ("TimeoutError: after 30 s", "3"),
            ("It answered 503 to D1", "2"),
            ("It answered 401 to D3", "1"),
            ("ConnectionResetError: the reply was lost", "2"),
        ]
        assert lines(automatic) == [("Busy", "1")]
        assert lines(refused) == [("Declined", "1")]
        group = await ana.get(page.link("charge"))
        assert sorted(re.findall(r"charge:(\w+)", group.text)) == ["A", "B", "C"]
        commands = (await ana.get("commands")).text
        assert re.search("Made 1 Unknown 5 Failed 5", commands)


async def test_a_large_pile_is_counted_and_not_read(store, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_READ", 10)
    monkeypatch.setattr(inbox, "_EACH_END", 2)
    await fail(store, TimeoutError(), *(f"A{n}" for n in range(30)))
    [pile] = await inbox.Inbox(store).piles()
    assert (pile.size, len(pile.records)) == (30, 4)
    async with serving(Control(None, store=store)) as address, person(address, "ana") as ana:
        assert lines((await ana.get()).html) == [("TimeoutError", "30")]


async def test_search_finds_a_record_by_each_of_its_names(store):
    @command("charge-card", key="order")
    async def other(payment: Payment) -> None: ...

    await fail(store, LOST_REPLY, "A-1", "A-10", "B%")
    await call(store, other, Payment("A-1"), timeout=30)
    control = Control(None, store=store)
    await control.observe("happened", id="charge:A-10", reference="tr_9")
    with store.database.read() as conn:
        conn.exec_driver_sql("UPDATE counterfoil_records SET workflow_id = 'of-' || id")

    async def found(text):
        return sorted(record.id for record in await inbox.Inbox(store).search(text, 10))

    assert await found("A-1") == ["charge-card:A-1", "charge:A-1", "charge:A-10"]
    assert await found("charge-card:A-1") == ["charge-card:A-1"]
    for name in ("tr_9", "of-charge:A-10", (await control.get("charge:A-10")).provider_key):
        assert await found(name) == ["charge:A-10"]
    assert await found("%") == []


async def test_a_retry_that_is_long_overdue_needs_a_person_unless_its_command_is_paused(store):
    await fail(store, RetryableFailure("busy"), "A", retry=Backoff(initial=s(99)))

    async def needs_a_person_in_an_hour():
        [pile] = await inbox.Inbox(store).piles()
        return inbox.needs_a_person(pile._replace(now=pile.now + 3600), pile.records[0])

    assert await needs_a_person_in_an_hour()
    await Control(None, store=store).pause("charge")
    assert not await needs_a_person_in_an_hour()
