"""A shadow worker changes nothing, and tells what enforcing would have changed."""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from click.testing import CliRunner
from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError

from counterfoil import CounterfoilPlugin, State, command, current_attempt, execute, execute_many
from counterfoil.cli import main
from counterfoil.engine import shadow
from tests.shadow.fleet import ONCE, Declined, Fleet
from tests.store.proxy import Proxy
from tests.support import eventually
from tests.support.rig import Rig
from tests.test_manual import blocks

LIMIT = timedelta(seconds=60)
PAGE = "docs/how-to/shadow-mode.md"


async def a_week(fleet):
    """What each workflow got, and what the bank saw."""
    fleet.bank.plan |= {
        "lost": [ConnectionResetError],
        "busy": [ConnectionRefusedError],
        "declined": [Declined],
    }

    async def pay(order, *amounts):
        try:
            return [await fleet.pay(order, cents) for cents in amounts]
        except WorkflowFailureError as error:
            return error.cause.cause.type, error.cause.retry_state

    orders = {"once": [1], "repeated": [1, 1, 1], "parts": [1, 2], "": [1]}
    orders |= {order: [1] for order in ("lost", "busy", "declined")}
    got = await asyncio.gather(*(pay(order, *amounts) for order, amounts in orders.items()))
    return got, fleet.bank.payments, {order: len(c) for order, c in fleet.bank.calls.items()}


WEEK = {"writes": 6, "tries": 12, "twice": 1, "maybe_twice": 1, "conflict": 1, "unknown": 1}
WEEK |= {"stopped": 2, "refused": 1}


async def test_a_week_goes_as_it_did_without_counterfoil(temporal_address, store_url, caplog):
    plain, fleet = [await Fleet.connect(temporal_address, store_url) for _ in range(2)]
    async with plain.worker("plain"), fleet.worker("shadow"), fleet.control:
        before, after = await asyncio.gather(a_week(plain), a_week(fleet))
        assert before == after
        await fleet.counts(**WEEK)
        repeated = await fleet.control.get("pay:repeated")
    assert (after[1]["repeated"], after[1]["lost"]) == (3, 2)
    assert repeated.output == "repeated #1"
    assert [d.reason.split(" ", 1)[1] for d in repeated.decisions] == ["made the write again"] * 2
    assert "enforcing would refuse: pay was not run: its key 'order'" in caplog.text


async def test_stats_prints_the_findings_and_their_ids(fleet, sqlite_url):
    async def stats(*args):
        line = ["stats", "--store", sqlite_url, *args]
        return (await asyncio.to_thread(CliRunner().invoke, main, line)).stdout

    async with fleet.worker("shadow"):
        await a_week(fleet)
        await fleet.counts(**WEEK)
    text, lines, ids = await stats(), await stats("--json"), await stats("--shadow-ids")
    heading, row = text.split("In shadow mode:\n")[1].splitlines()[:2]
    assert heading.split()[1:5] == ["WRITES", "TRIES", "TWICE", "MAYBE-TWICE"]
    assert row.split() == ["pay", "6", "12", "1", "1", "1", "1", "2", "1", "0"]
    assert json.loads(lines.splitlines()[-1])["shadow"] == WEEK | {"unrecorded": 0}
    assert ids.splitlines() == [
        "pay:busy  STOPPED",
        "pay:lost  MAYBE-TWICE, UNKNOWN, STOPPED",
        "pay:parts  CONFLICT",
        "pay:repeated  TWICE",
    ]
    [shown] = blocks(PAGE, "console")
    printed = [line.split() for line in (text + ids).splitlines()]
    assert all(line.split() in printed for line in shown.splitlines() if line[0] not in "$…")


def test_the_how_tos_plugin_is_in_shadow_mode(sqlite_url, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_STORE", sqlite_url)
    exec(*blocks(PAGE), page := {})
    assert page["plugin"].installation.shadow


async def test_two_calls_at_once_both_go_through_and_the_provider_is_asked_nothing(fleet):
    fleet.bank.plan |= {"A": [(gate := asyncio.Event(), None)] * 2, "B": [ConnectionResetError]}
    async with fleet.worker("shadow", lookup=True):
        with pytest.raises(WorkflowFailureError):
            await fleet.pay("B", retries=ONCE)
        handles = [await fleet.start("A"), await fleet.start("A")]
        await eventually(lambda: len(fleet.bank.calls["A"]) == 2)
        gate.set()
        assert sorted([await handle.result() for handle in handles]) == ["A #1", "A #2"]
        await fleet.counts(writes=2, tries=3, twice=1, unknown=1)

        async def is_swept():
            return not await fleet.rig.store.due(["pay"], 10)

        await eventually(is_swept)
    assert fleet.bank.lookups == []


async def test_tries_go_on_while_the_store_is_down_and_are_recorded_later(
    temporal_address, postgres_url, monkeypatch
):
    monkeypatch.setattr(shadow, "MAX_WAITING", 2)
    fleet = await Fleet.connect(temporal_address, postgres_url)
    with Proxy(postgres_url) as proxy:
        proxy.new_links = "reset"
        async with fleet.worker("shadow", store=proxy.url), fleet.control:
            assert [await fleet.pay("A") for _ in range(3)] == ["A #1", "A #2", "A #3"]
            await fleet.counts()
            proxy.new_links = "pass"
            await fleet.counts(writes=1, tries=3, twice=1, unrecorded=1)


async def test_a_store_that_hangs_holds_up_no_call_past_its_timeout(fleet, tmp_path):
    async with fleet.worker("shadow"):
        with closing(sqlite3.connect(tmp_path / "effects.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            assert [await fleet.pay("A", retries=ONCE) for _ in range(2)] == ["A #1", "A #2"]
        await fleet.counts(writes=1, tries=2, twice=1)


async def test_a_worker_stops_although_its_store_never_came(fleet, tmp_path, caplog):
    (tmp_path / "file").touch()
    async with fleet.worker("shadow", store=f"sqlite:///{tmp_path}/file/effects.db"):
        assert await fleet.pay("A") == "A #1"
    assert "stops with 1 tries unrecorded" in caplog.text


async def test_what_did_not_exist_before_counterfoil_is_enforced(fleet):
    @command("post", key="ref", completes_within=timedelta(hours=1))
    async def post(ref: str) -> str:
        return await fleet.bank.pay("shadow", ref)

    pay = fleet.activity("shadow")

    async def twice():
        for _ in range(2):
            await execute(pay, "A", 1)
            await execute_many(pay, [("B", 1)])
            await workflow.execute_activity(post, "C", start_to_close_timeout=LIMIT)

    async with fleet.worker("shadow", post):
        await fleet.rig.run(twice)
        await fleet.counts()
    assert fleet.bank.payments == {"A": 1, "B": 1, "C": 1}


async def test_a_direct_call_a_cancellation_and_async_completion_go_as_before(
    temporal_address, sqlite_url, caplog
):
    seen = asyncio.Queue()

    @command("mail", key="to", provider_key=lambda to: f"own-{to}")
    def mail(to: str) -> str:
        return current_attempt().provider_key

    @activity.defn
    def welcome(to: str) -> str:
        return mail(to)

    @command("later", key="id")
    async def later(id: str) -> str:
        seen.put_nowait(activity.info().task_token)
        activity.raise_complete_async()

    @command("slow", key="id")
    async def slow(id: str) -> None:
        seen.put_nowait("began")
        try:
            await asyncio.Event().wait()
        finally:
            seen.put_nowait("cancelled")

    def start(cmd):
        return rig.start(lambda: workflow.execute_activity(cmd, "A", start_to_close_timeout=LIMIT))

    rig = await Rig.connect(temporal_address, sqlite_url, shadow=True)
    async with rig.worker(mail, welcome, later, slow):
        assert await rig.plain(welcome, "kim") == await rig.plain(mail, "kim") == "own-kim"
        handle = await start(later)
        unaware = await Client.connect(temporal_address)
        await unaware.get_async_activity_handle(task_token=await seen.get()).complete("done")
        assert await handle.result() == "done"
        await start(slow)
        assert await seen.get() == "began"
    assert seen.get_nowait() == "cancelled"
    totals = {c.command: (c.refused, c.unknown) for c in await rig.control.shadow_stats()}
    assert totals == {"later": (0, 0), "mail": (1, 0), "slow": (0, 1)}
    assert (await rig.control.get("later:A")).state is State.AMBIGUOUS
    assert "the activity welcome calls mail directly" in caplog.text


def test_shadow_mode_needs_the_sql_store():
    with pytest.raises(ValueError, match="needs the SQL store"):
        CounterfoilPlugin(None, shadow=True)
