"""Prints a reconciliation: for a person, as JSON lines, or as CSV."""

import csv
import sys
from collections import Counter
from dataclasses import astuple, fields

from counterfoil.cli.output import counted, emit, note, say, table
from counterfoil.common.text import spreadsheet_text
from counterfoil.control import Finding, Reconciliation
from counterfoil.core.reconciling import DISCREPANCIES, Kind

_SHOWN_OF_EACH = 20


class Printer:
    """Prints each finding as it comes. The summary of JSON or CSV goes to standard error."""

    def __init__(self, as_json: bool, as_csv: bool) -> None:
        self._as_json, self._as_csv = as_json, as_csv
        self._counts: Counter[str] = Counter()
        self._shown: list[Finding] = []
        self._began = False

    def add(self, found: Finding) -> None:
        if self._as_json:
            emit(found)
        elif self._as_csv:
            self._begin_csv()
            lines = " ".join(map(str, found.lines))
            cells = [lines if isinstance(cell, tuple) else cell or "" for cell in astuple(found)]
            _write_row(list(map(spreadsheet_text, cells)))
        elif self._counts[found.finding] < _SHOWN_OF_EACH and found.result != "dismissed":
            self._shown.append(found)
        self._counts[found.finding] += found.result != "dismissed"

    def finish(self, report: Reconciliation, applied: bool, complete: bool, flags: str) -> None:
        if self._as_csv:
            self._begin_csv()
        if self._shown:
            self._print_table()
        tell = note if self._as_json or self._as_csv else say
        left_out = f" ({report.left_out:,} left out)" if report.left_out else ""
        counts = [f"{report.counts[kind]:,} {kind}" for kind in Kind if kind in report.counts]
        totals = ", ".join([f"{report.matched:,} matched", *counts])
        tell(f"{report.command}, {counted(report.rows, 'row')}{left_out}: {totals}.")
        for line in filter(None, [report.doubt, *report.notes]):
            tell(line)
        if report.undecided and not report.doubt:
            why = "their absence proves nothing" if complete else "absence needs --complete"
            tell(f"Unknown and not in the ledger: {report.undecided:,}, left alone since {why}.")
        if not complete:
            note("To find writes that the ledger lacks, add --complete, --since and --until.")
        if results := [f"{n:,} {r}" for r, n in report.results.items() if r != "found"]:
            tell(f"Results: {', '.join(results)}.")
        if not applied and report.counts:
            note("Nothing was changed. To settle and flag these, add --apply.")
        elif applied and report.counts.keys() & set(DISCREPANCIES):
            note(f"To see what is left for a person: counterfoil findings{flags}")

    def _print_table(self) -> None:
        rows = [("FINDING", "ID", "STATE", "LINES", "RESULT", "DETAIL")]
        for f in sorted(self._shown, key=lambda found: list(Kind).index(Kind(found.finding))):
            detail = ". ".join(filter(None, [f.detail, f.message.partition("\n")[0]]))
            lines = ",".join(map(str, f.lines)) or "-"
            rows.append((f.finding, f.id, f.state or "-", lines, f.result, detail))
        table(rows)
        if hidden := self._counts.total() - len(self._shown):
            say(f"… and {hidden:,} more. For all of them, add --csv or --json.")
        say()

    def _begin_csv(self) -> None:
        if not self._began:
            self._began = True
            _write_row([field.name for field in fields(Finding)])


def _write_row(cells: list[str]) -> None:
    # Every cell is quoted, so that a spreadsheet that expects semicolons starts no cell inside one.
    csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(cells)
