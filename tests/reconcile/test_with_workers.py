"""Reconciling beside real workers: the schedule, retries, and the sample in the manual."""

import asyncio
import sys
import time
import types
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from temporalio.client import WorkflowFailureError

from counterfoil import LedgerEntry, command, execute
from counterfoil.control import reconcile_schedule
from counterfoil.store.protocol import read
from tests.cli.program import ledger
from tests.reconcile.billing import Books, Payment, charge
from tests.support import eventually
from tests.support.rig import outcome, parked
from tests.test_manual import blocks

SECOND, HOUR = timedelta(seconds=1), timedelta(hours=1)


async def run_now(rig, handle):
    """Trigger a schedule, and return its workflow's result."""
    try:
        await handle.trigger()

        async def started():
            return (await handle.describe()).info.recent_actions

        [action] = await eventually(started)
        return await outcome(rig.client.get_workflow_handle(action.action.workflow_id))
    finally:
        await handle.delete()


async def test_the_schedule_settles_parked_workflows_and_sends_only_what_did_not_happen(rig):
    made, calls = [], []

    @command("pay", key="order", settle=timedelta(0))
    async def pay(order: str) -> str:
        calls.append(order)
        first = calls.count(order) == 1
        if not (first and order in ("lost", "orphan")):
            made.append(order)
        if first and order != "fine":
            raise ConnectionResetError
        return f"ch_{order}"

    @pay.ledger
    async def payments(since, until):
        for order in list(made):
            yield LedgerEntry(key=order, receipt=f"ch_{order}", output=f"ch_{order}")

    async def settled():
        records = [await read(rig.store, f"pay:{order}") for order in ("lost", "orphan")]
        return time.time() > max(record.unknown.quiet_at for record in records) + 1.1

    async with rig.worker(pay):
        await rig.execute(pay, "fine")
        handles = {
            order: await rig.start(lambda order=order: execute(pay, order, timeout=2 * SECOND))
            for order in ("made", "lost", "orphan")
        }
        await asyncio.gather(*(parked(handle, "AMBIGUOUS") for handle in handles.values()))
        await handles.pop("orphan").terminate()
        await eventually(settled)
        options = {"lag": timedelta(0), "complete": True, "retry": True}
        schedule = reconcile_schedule(pay, task_queue=rig.queue, **options)
        result = await run_now(rig, await rig.client.create_schedule(rig.queue, schedule))
        assert (result["counts"], result["ok"]) == ({"happened": 1, "not_happened": 2}, True)
        assert [await outcome(handle) for handle in handles.values()] == ["ch_made", "ch_lost"]
        await rig.record("pay:orphan", "FAILED_RETRYABLE")
        assert sorted(made) == ["fine", "lost", "made"]

        now = datetime.now(UTC)
        period = {"since": now - HOUR, "until": now, "complete": True}
        await rig.control.reconcile("pay", **period, apply=True, retry=True)
        await rig.record("pay:orphan", "SUCCEEDED")
    assert sorted(made) == ["fine", "lost", "made", "orphan"]


async def test_the_sample_in_the_manual(sqlite_rig, monkeypatch):
    rig, listed = sqlite_rig, [{"order": "A", "id": "ch_1", "amount": 1250, "status": "paid"}]

    async def list_charges(since, until):
        for made in listed:
            yield made

    shop = types.SimpleNamespace(
        Payment=Payment, gateway=types.SimpleNamespace(list_charges=list_charges)
    )
    monkeypatch.setitem(sys.modules, "shop", shop)
    page = {}
    exec(blocks("docs/how-to/reconciling.md")[0], page)
    async with rig.worker(page["charge"]):
        await Books(rig.store).fail("A")
        await run_now(rig, await page["schedule_nightly"](rig.client, rig.queue))
        assert (await rig.control.get("charge:A")).output == "ch_1"
        assert await page["check_last_day"](rig.client, datetime.now(UTC))
        listed[0]["amount"] = "a lot"
        with pytest.raises(WorkflowFailureError) as failure:
            await run_now(rig, await page["schedule_nightly"](rig.client, rig.queue))
        assert "'a lot' is not a number" in str(failure.value.cause.cause)


def test_a_schedule_needs_a_ledger():
    with pytest.raises(ValueError, match="has no ledger"):
        reconcile_schedule(charge, task_queue="billing")


def test_retry_sends_what_counterfoil_run_left_unknown(cli):
    Path("run_bank.py").write_text(BANK)
    Path("orders.csv").write_text("order\nA\nlost\n")
    cli("run", "run_bank:pay", "orders.csv", "--timeout", "2s", code=3)
    since = (datetime.now(UTC) - HOUR).isoformat()

    def retried():
        Path("bank.csv").write_text("order\nA\n")
        period = ["--since", since, "--until", datetime.now(UTC).isoformat(), "--complete"]
        flags = ["--key", "order", *period, "--apply", "--retry"]
        return cli.json("reconcile", "run_bank:pay", "bank.csv", *flags)

    deadline = time.monotonic() + 60
    while not (findings := retried()) and time.monotonic() < deadline:
        time.sleep(0.3)
    assert [(f["id"], f["result"]) for f in findings] == [("pay:lost", "retried")]
    assert [entry["id"] for entry in ledger()] == ["pay:A", "pay:lost"]
    assert set(cli.states().values()) == {"SUCCEEDED"}


BANK = """
from datetime import timedelta
from counterfoil import command, current_attempt
from tests.cli.shop import write

@command("pay", key="order", settle=timedelta(0))
async def pay(order: str) -> None:
    if order == "lost" and current_attempt().number == 1:
        raise ConnectionResetError
    write()
"""
