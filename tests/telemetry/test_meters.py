import asyncio
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from ruamel.yaml import YAML

from counterfoil import (
    Accepted,
    Breaker,
    CommandFailed,
    DuplicateCommand,
    LedgerEntry,
    command,
    execute,
    wait_for,
)
from counterfoil.core.errors import StoreError
from counterfoil.delay import DelayClient
from counterfoil.store import SqlStore
from counterfoil.store.sql.findings import FindingStore
from counterfoil.telemetry import labels
from counterfoil.telemetry.observer import Telemetry
from tests.delay.shard_rig import ShardRig
from tests.support import eventually
from tests.support.programs import unavailable
from tests.support.rig import NOW, Rig, outcome
from tests.telemetry.conftest import CARD, ROOT, pay, refund, ship

ORDER = "order-77"
DAY = timedelta(days=1)


async def test_every_metric_is_exported_under_the_name_that_the_alerts_and_docs_use(
    scrape, sqlite_rig
):
    released = asyncio.Event()

    @command("slow", key="order")
    async def slow(order: str) -> str:
        await released.wait()
        return "done"

    @command("flaky", key="order", breaker=Breaker(1, DAY, DAY))
    async def flaky(order: str) -> str:
        raise ConnectionError

    @command("later", key="order", completes_within=DAY)
    async def later(order: str) -> None:
        raise Accepted(order)

    async with sqlite_rig.worker(pay, ship, refund, slow, flaky, later) as rig:
        await rig.execute(pay, ORDER, CARD)
        await rig.execute(pay, ORDER, CARD)
        assert scrape("transitions_total", **{"from": "NONE", "to": "DISPATCHING"}) == 1
        assert scrape("transitions_total", command="pay", to="SUCCEEDED") == 1
        assert scrape("duplicates_total", command="pay", outcome="returned") == 1
        assert scrape("call_duration_seconds_count", command="pay") == 1
        assert scrape("store_commit_duration_seconds_count") == 2
        assert scrape("store_commit_size_sum") == 2

        await rig.execute(ship, ORDER)
        with pytest.raises(DuplicateCommand):
            await rig.execute(ship, ORDER)
        assert scrape("duplicates_total", command="ship", outcome="rejected") == 1

        with pytest.raises(CommandFailed):
            await rig.execute(refund, ORDER, CARD)
        parked = {"command": "refund", "state": "FAILED_RETRYABLE"}
        await eventually(lambda: scrape("parked_records", **parked) == 1)
        await eventually(lambda: scrape("parked_oldest_age_seconds", **parked) > 0.1)
        await rig.control.resolve(f"refund:{ORDER}", "abandon")
        await eventually(lambda: scrape("parked_records", **parked) == 0)
        assert scrape("transitions_total", command="refund", to="DLQ") == 1

        callers = asyncio.gather(rig.execute(slow, ORDER), rig.execute(slow, ORDER))
        await eventually(lambda: scrape("duplicates_total", outcome="in_progress") == 1)
        released.set()
        await callers

        released.clear()
        with pytest.raises(CommandFailed):
            await rig.execute(slow, "overruns", timeout=timedelta(seconds=1))
        await rig.control.resolve("slow:overruns", "abandon")
        released.set()
        await eventually(lambda: scrape("flags_total", command="slow", flag="late-success") == 1)

        waiting = await rig.start(partial(wait_for, "approve", bool, key=ORDER, timeout=DAY))
        await eventually(lambda: scrape("awaits_open", step="approve") == 1)
        await rig.control.complete("approve", ORDER, True)
        await outcome(waiting)
        await eventually(lambda: scrape("awaits_open", step="approve") == 0)

        await rig.start(partial(execute, later, ORDER))
        await rig.control.observe("failed", reference="unheard of")
        await eventually(lambda: scrape("accepted_records", command="later") == 1)
        await eventually(lambda: scrape("evidence_kept") == 1)
        await FindingStore(rig.store).add("later", [("later:unasked", "extra", "-")])
        await eventually(lambda: scrape("findings_open", command="later", finding="extra") == 1)

        async with DelayClient(rig.client) as delay:
            await delay.schedule(ship, "later", task_queue=rig.queue, after=NOW)
        await eventually(lambda: scrape("delivery_lateness_seconds_count", command="ship") == 1)
        await eventually(lambda: scrape("shard_lag") == 0)

        with pytest.raises(CommandFailed):
            await rig.execute(flaky, "opens")
        await rig.start(partial(execute, flaky, "waits"))
        await eventually(lambda: scrape("held_back_total", command="flaky", cause="breaker"))
        await eventually(lambda: scrape("gate_holding", cause="breaker") == 1)
        assert scrape("gate_wait_seconds") > 3600
        assert scrape("breaker_openings_total") == 1
        assert scrape("store_up") == 1
        text, samples = scrape.text(), scrape.samples()

    assert ORDER not in text and CARD not in text
    exported = {sample.name for sample in samples}
    rules = (ROOT / "monitoring/alerts.yml").read_text()
    assert set(re.findall(r"counterfoil_\w+", rules)) - exported == set()
    families = {re.sub("_(bucket|count|sum)$", "", name) for name in exported}
    page = (ROOT / "docs/telemetry.md").read_text()
    assert set(re.findall(r"^\| `(counterfoil_\w+)`", page, re.M)) == families
    assert scrape("store_up") is None


async def test_a_store_that_cannot_be_read_is_shown_down_with_no_stale_count(scrape, sqlite_rig):
    async def down(states):
        raise StoreError("down")

    async with sqlite_rig.worker(refund) as rig:
        with pytest.raises(CommandFailed):
            await rig.execute(refund, ORDER, CARD)
        await eventually(lambda: scrape("parked_records") == 1)
        rig.store.counts = down
        await eventually(lambda: scrape("store_up") == 0)
        assert scrape("parked_records") is None
        del rig.store.counts
        await eventually(lambda: scrape("parked_records") == scrape("store_up") == 1)


async def test_a_fault_of_the_store_is_counted_by_its_reason(scrape, sqlite_rig):
    async with sqlite_rig.worker(pay) as rig:
        await rig.execute(pay, ORDER, CARD)
        assert scrape("store_faults_total") == 0
        with rig.store.database.write() as conn:
            conn.execute(rig.store.tables.records.update().values(detail="{", due_at=1.0))
        await eventually(lambda: scrape("store_faults_total", reason="damaged"))
        assert scrape("store_faults_total", reason="locked") == 0


async def test_a_shard_with_no_owner_is_reported_by_a_worker_of_another_queue(scrape, rig):
    async def shows(lag, age):
        await eventually(lambda: scrape("shard_lag", shard="q/0") == lag)
        await eventually(lambda: age(scrape("shard_oldest_age_seconds", shard="q/0")))

    async with rig.worker(pay), DelayClient(rig.client) as client:
        shards = ShardRig(client)
        shards.run()
        await shards.schedule("later")
        await shards.stop()
        await shows(0, lambda age: age == 0)

        await client.submit(await shards.prepare("queued"))
        outboxed = await shards.prepare("in the outbox")
        with shards.sql.write() as conn:
            await client.enqueue(conn, outboxed)
        await shows(2, lambda age: 0 < age < 3600)

        with shards.sql.write() as conn:
            yesterday = datetime.now(UTC) - DAY
            conn.execute(shards.sql.messages.update().values(wake_at=yesterday.timestamp()))
        await shows(2, lambda age: age > 3600)


async def test_a_second_plugin_in_one_process_has_its_gauges(scrape, temporal_address, tmp_path):
    first, second = [
        await Rig.connect(temporal_address, f"sqlite:///{tmp_path / name}") for name in "ab"
    ]
    async with first.worker(pay), second.worker(refund):
        with pytest.raises(CommandFailed):
            await second.execute(refund, ORDER, CARD)
        await eventually(lambda: scrape("parked_records", command="refund") == 1)


async def test_a_finding_is_counted_until_it_is_dealt_with(scrape, sqlite_rig):
    async with sqlite_rig.worker(pay):
        await sqlite_rig.control.reconcile(pay, [LedgerEntry(key="Z")], apply=True)
        await eventually(lambda: scrape("findings_open", command="pay", finding="extra") == 1)
        await sqlite_rig.control.dismiss("pay:Z")
        await eventually(lambda: scrape("findings_open", command="pay", finding="extra") == 0)


def test_names_past_the_limit_share_one_label(scrape, sqlite_url, monkeypatch):
    monkeypatch.setattr(labels, "MAX_NAMES", 10)
    observer = Telemetry(SqlStore(sqlite_url), None).observer()
    for number in range(labels.MAX_NAMES + 7):
        observer.published(f"made-up-{number}", 1.0)
    counts = [s for s in scrape.samples() if s.name.endswith("lateness_seconds_count")]
    assert len(counts) == labels.MAX_NAMES + 1
    assert [s.value for s in counts if s.labels["command"] == labels.OTHER] == [7]


def test_promtool_accepts_the_rules_and_each_fires_when_it_should():
    promtool = shutil.which("promtool") or unavailable("promtool is not on PATH")
    cases = ROOT / "tests/telemetry/alerts_test.yml"
    for arguments in (
        ["check", "config", ROOT / "monitoring/prometheus.yml"],
        ["test", "rules", cases],
    ):
        done = subprocess.run([promtool, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    [group] = YAML().load(ROOT / "monitoring/alerts.yml")["groups"]
    checks = [check for case in YAML().load(cases)["tests"] for check in case["alert_rule_test"]]
    fired = {check["alertname"] for check in checks if check.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in group["rules"]}
