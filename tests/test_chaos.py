"""Short chaos runs, and their checks on falsified evidence, to show that they can fail."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.chaos import __main__ as program
from benchmarks.chaos import plan
from benchmarks.chaos.check import Evidence, Pause, Stored, check
from benchmarks.chaos.plan import PROVOKED, Fault
from benchmarks.chaos.providers import Entry
from benchmarks.chaos.run import Outcome
from benchmarks.chaos.uptime import check as uptime
from benchmarks.chaos.uptime.deployment import STREAMS, WORKERS
from benchmarks.chaos.uptime.scenarios import SCENARIOS

ROOT = Path(__file__).parents[1]
WRITES = ("keyed:a", "lookup:a", "bare:a")


def run_short(tmp_path, *parts):
    """Run these parts as `make chaos` would, and return the counts of each."""
    report = tmp_path / "report.json"
    argv = [sys.executable, "-m", "benchmarks.chaos", "--short", "--json", report]
    argv += [f"--only={part}" for part in parts]
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)  # PostgreSQL runs as another user
        env = os.environ | {"TMPDIR": scratch}
        with subprocess.Popen(argv, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True) as run:
            try:
                output, _ = run.communicate()
            finally:
                run.send_signal(signal.SIGTERM)
        assert run.returncode == 0, output
        assert os.listdir(scratch) == []
    return json.loads(report.read_text()).values()


@pytest.mark.timeout(420)
@pytest.mark.usefixtures("temporal_server", "postgres_server")  # They skip where they cannot run.
def test_a_short_run_keeps_every_guarantee_where_plain_activities_write_twice(tmp_path):
    ours, plain = run_short(tmp_path, "counterfoil", "plain")
    assert ours["violations"] == []
    assert [ours["faults"][fault] for fault in Fault] == [5, 1, 1, 1, 1]
    assert ours["faults"]["faults with a call in flight"] > 0 < ours["faults"]["lost replies"]
    batch_mishaps = ("refused items", "batches broken half-way", "lost batch replies")
    assert sum(ours["faults"].get(mishap, 0) for mishap in batch_mishaps) > 0
    assert ours["lookup"]["frozen duplicates flagged"] == ours["lookup"]["frozen duplicates"] >= 1
    assert ours["bare"]["left for a person"] > 0 < plain["bare"]["duplicates"]
    assert ours["bare"]["doctored ledgers judged rightly"] == 8
    settled = [count for name, count in ours["bare"].items() if name.startswith("reconciled")]
    assert sum(settled) >= ours["bare"]["left for a person"]


@pytest.mark.timeout(300)
@pytest.mark.usefixtures("temporal_server", "postgres_server")
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_workers_keep_going_and_write_nothing_twice(tmp_path, scenario):
    [counts] = run_short(tmp_path, scenario)
    assert counts["violations"] == []
    assert counts["writes"] >= 100
    assert counts["faults"] >= 1
    if scenario == "restarts":
        assert counts["calls in flight"] >= len(STREAMS)
    added = {"restarts": counts["faults"], "locked-row": 1}.get(scenario, 0)
    assert counts["workers"] == WORKERS + added


def test_the_full_plan_is_large_enough_and_follows_its_seed():
    rounds = plan.rounds(plan.FULL, 1)
    writes = [write for round_ in rounds for job in round_.jobs for write in job.writes]
    assert len(set(writes)) == len(writes) >= 5000
    assert Counter(round_.fault for round_ in rounds)[Fault.KILL] == 50
    long = [round_.seconds for round_ in rounds if round_.fault is Fault.LONG_PAUSE]
    assert min(long) > plan.TIMEOUT + plan.SETTLE
    assert rounds == plan.rounds(plan.FULL, 1) != plan.rounds(plan.FULL, 2)


def entry(write, number=1):
    return Entry(f"{write}#{number}", at=101, pid=7, began=100, deadline=103)


def sound():
    return Evidence(
        asked=list(WRITES),
        ledger={write: [entry(write)] for write in WRITES},
        records={write: Stored("SUCCEEDED", f"{write}#1") for write in WRITES},
        answers={write: f"{write}#1" for write in WRITES},
        pauses=[],
    )


def frozen(write="lookup:a", flag="possible-duplicate", pause=None, **changes):
    """Worker 8 froze in mid-call from 100.1 to 110, and then sent."""
    evidence = sound()
    evidence.ledger[write].append(replace(entry(write, 2), **({"pid": 8, "at": 110.1} | changes)))
    evidence.records[write] = Stored("SUCCEEDED", f"{write}#1", flag)
    evidence.pauses.append(pause or Pause(8, 100.1, 110))
    return evidence


def test_sound_ledgers_pass():
    assert check(sound()).violations == []


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize(
    ("doctor", "what"),
    [
        (lambda e, w: e.ledger[w].append(entry(w, 2)), "duplicates"),
        (lambda e, w: e.ledger.pop(w), "lost"),
        (lambda e, w: (e.ledger.pop(w), e.records.pop(w)), "lost"),
        (lambda e, w: e.records.update({w: Stored("DISPATCHING")}), "lost"),
        (lambda e, w: e.records.pop(w), "contradicted"),
        (lambda e, w: e.records.update({w: Stored("SUCCEEDED", "forged")}), "contradicted"),
        (lambda e, w: e.records.update({w: Stored("AMBIGUOUS")}), "contradicted"),
        (lambda e, w: e.answers.update({w: "forged"}), "contradicted"),
        (lambda e, w: e.asked.remove(w), "contradicted"),
        (lambda e, w: e.answers.pop(w), "unanswered"),
    ],
)
def test_a_doctored_ledger_fails(write, doctor, what):
    evidence = sound()
    doctor(evidence, write)
    verdict = check(evidence)
    assert verdict.counts[write.partition(":")[0]][what] == 1
    assert {violation.partition(": ")[0] for violation in verdict.violations} == {write}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("written", [True, False])
@pytest.mark.parametrize("state", ["AMBIGUOUS", "FAILED_RETRYABLE"])
def test_only_a_provider_with_no_evidence_may_need_a_person(write, written, state):
    evidence = sound()
    evidence.records[write], evidence.answers[write] = Stored(state), None
    if not written:
        del evidence.ledger[write]
    truthful = state == "AMBIGUOUS" or not written
    assert (check(evidence).violations == []) == (write == "bare:a" and truthful)


def test_a_frozen_workers_duplicate_is_counted_apart_and_must_be_flagged():
    verdict = check(frozen())
    counts = verdict.counts["lookup"]
    assert (verdict.violations, counts["duplicates"], counts["frozen duplicates"]) == ([], 0, 1)
    for flag in (None, "late-success"):
        [violation] = check(frozen(flag=flag)).violations
        assert "is not flagged" in violation


@pytest.mark.parametrize(
    "evidence",
    [
        pytest.param(frozen("keyed:a"), id="the provider has keys"),
        pytest.param(frozen("bare:a"), id="nothing allowed a second send"),
        pytest.param(frozen(pid=9), id="another worker froze"),
        pytest.param(frozen(began=110.05), id="the call began after the thaw"),
        pytest.param(frozen(deadline=109), id="it arrived within settle"),
        pytest.param(frozen(pause=Pause(8, 109, 110)), id="the pause was short"),
        pytest.param(frozen(pause=Pause(8, 120, 130)), id="the pause came later"),
    ],
)
def test_a_flag_excuses_no_other_duplicate(evidence):
    [violation] = check(evidence).violations
    assert "was written 2 times" in violation


def test_a_run_that_never_reached_the_limit_fails():
    evidence = sound()
    evidence.asked.append(PROVOKED)
    evidence.ledger[PROVOKED] = [entry(PROVOKED)]
    evidence.records[PROVOKED] = Stored("SUCCEEDED", f"{PROVOKED}#1")
    evidence.answers[PROVOKED] = f"{PROVOKED}#1"
    [violation] = check(evidence).violations
    assert "the flag went untested" in violation


@pytest.mark.parametrize(("side", "code"), [("counterfoil", 1), ("plain", 0)])
def test_a_violation_of_ours_is_a_failing_exit_code(monkeypatch, side, code):
    async def doctored(*_):
        return Outcome(check(frozen(flag=None)), Counter(), 0)

    monkeypatch.setattr(program, "run_side", doctored)
    assert program.main(["--only", side]) == code


def judged(allow_unknown=False, **changes):
    """The kinds of violation in a scenario of one sound write, after `changes`."""
    sound = uptime.Observed(
        {"a": ["a#1"]}, {"a": ["a#1"]}, {"a": Stored("SUCCEEDED", "a#1")}, {7: 0}
    )
    findings = uptime.Findings()
    uptime.check(replace(sound, **changes), findings, allow_unknown=allow_unknown)
    return [violation.partition(":")[0] for violation in findings.violations]


@pytest.mark.parametrize("allow_unknown", [True, False])
@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({}, []),
        ({"receipts": {"a": ["a#1", "a#2"]}}, ["duplicates"]),
        ({"receipts": {}}, ["lost"]),
        ({"records": {}}, ["lost"]),
        ({"records": {"a": Stored("DISPATCHING")}}, ["lost"]),
        ({"records": {"a": Stored("AMBIGUOUS")}}, ["unknown"]),
        ({"records": {"a": Stored("SUCCEEDED", "forged")}}, ["contradicted"]),
        ({"answers": {"a": ["a#1", "forged"]}}, ["contradicted"]),
        ({"answers": {}}, ["contradicted"]),
        ({"answers": {"a": ["a#1", None]}}, ["unanswered"]),
        ({"answers": {"a": []}}, ["unanswered"]),
        ({"exit_codes": {7: -signal.SIGTERM}}, ["bad exits"]),
        ({"exit_codes": {7: None}}, ["bad exits"]),
    ],
)
def test_a_scenario_fails_on_falsified_evidence(changes, kinds, allow_unknown):
    assert judged(allow_unknown, **changes) == kinds


def test_a_claim_with_no_call_may_stay_unknown_only_where_the_scenario_allows_it():
    unsent = {"receipts": {}, "records": {"a": Stored("AMBIGUOUS")}, "answers": {"a": [None]}}
    assert (judged(True, **unsent), judged(False, **unsent)) == ([], ["unknown"])


def test_a_violation_in_a_scenario_is_a_failing_exit_code(monkeypatch):
    async def stalled(*_):
        return uptime.Findings(violations=["stalls: waited for a worker to stop"])

    monkeypatch.setattr(program, "run_scenario", stalled)
    assert program.main(["--only", "failover"]) == 1
