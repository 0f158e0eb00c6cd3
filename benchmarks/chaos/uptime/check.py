"""Compares what the provider wrote with the store's records and with what the callers got."""

from collections import Counter
from dataclasses import dataclass, field

from benchmarks.chaos.check import Stored


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)
    violations: list[str] = field(default_factory=list)

    def violate(self, kind: str, detail: str) -> None:
        self.counts[kind] += 1
        self.violations.append(f"{kind}: {detail}")


@dataclass
class Observed:
    """What one scenario left behind. The dicts but the last are keyed by command id."""

    answers: dict[str, list[str | None]]  # One for each caller that has ended. None is an error.
    receipts: dict[str, list[str]]
    records: dict[str, Stored]
    exit_codes: dict[int, int | None]  # By pid. None means that the worker did not stop.


def check(observed: Observed, findings: Findings, *, allow_unknown: bool) -> None:
    """Add to `findings`. `allow_unknown` is for a fault that can lose the reply to a claim."""
    for command_id in sorted({*observed.receipts, *observed.records} - {*observed.answers}):
        findings.violate("contradicted", f"{command_id} was never asked for")
    for command_id, answers in observed.answers.items():
        receipts = observed.receipts.get(command_id, [])
        record = observed.records.get(command_id, Stored("not recorded"))
        findings.counts["writes"] += 1
        if len(receipts) > 1:
            findings.violate("duplicates", f"{command_id} was written {len(receipts)} times")
        if record.state == "AMBIGUOUS" and allow_unknown and not receipts:
            findings.counts["unknown"] += 1
        elif record.state == "AMBIGUOUS":
            findings.violate("unknown", f"{command_id} was written {len(receipts)} times")
        elif record.state != "SUCCEEDED" or not receipts:
            findings.violate("lost", f"{command_id} is {record.state}, with receipts {receipts}")
        elif not {record.output, *filter(None, answers)} <= {*receipts}:
            findings.violate("contradicted", f"{command_id} has an output that was never issued")
        elif not (answers and all(answers)):
            findings.violate("unanswered", f"{command_id} succeeded, and a caller was not told")
    for pid, code in observed.exit_codes.items():
        findings.counts["workers"] += 1
        if code != 0:
            findings.violate("bad exits", f"worker {pid} has the exit code {code}")
