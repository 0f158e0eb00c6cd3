"""What became of each row, and the closing table."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from counterfoil.cli import errors
from counterfoil.cli.output import counted, emit, note, say, table
from counterfoil.core.values import State

RESULTS = ("sent", "recorded", "failed", "parked")
_LISTED = 20


@dataclass(frozen=True)
class Outcome:
    line: int
    id: str
    command: str
    result: Literal["sent", "recorded", "failed", "parked"]
    state: State | None  # None if the row was refused before it had a record of its own
    attempts: int
    reason: str = ""
    next_step: str = ""


class Tally:
    """Keeps counts and the first few problems, however long the file is."""

    def __init__(
        self, command: str, rows: int, as_json: bool, store_flags: str, decision_flags: str
    ) -> None:
        self._flags = (store_flags, decision_flags)
        self.counts: Counter[str] = Counter()
        self._command = command
        self._rows = rows
        self.as_json = as_json
        self._problems: list[Outcome] = []
        self._retryable = 0

    @property
    def exit_code(self) -> int:
        return errors.FAILED if self.counts["failed"] else errors.PARKED * ("parked" in self.counts)

    @property
    def wants_details(self) -> bool:
        return self.as_json or len(self._problems) < _LISTED

    def add(self, outcome: Outcome) -> None:
        self.counts[outcome.result] += 1
        self._retryable += outcome.state is State.FAILED_RETRYABLE
        if self.as_json:
            emit(outcome)
        elif outcome.reason and self.wants_details:
            self._problems.append(outcome)

    def close(self) -> None:
        store_flags, decision_flags = self._flags
        counts = {result: self.counts[result] for result in RESULTS}
        if left := self._rows - self.counts.total():
            counts["not reached"] = left
        if self.as_json:
            emit({"summary": {name.replace(" ", "_"): n for name, n in counts.items()}})
            return
        for problem in self._problems:
            say(
                f"{problem.id} (line {problem.line}) {problem.result}: {problem.state or 'refused'}"
            )
            say(f"  {problem.reason}")
            if problem.next_step:
                say(f"  {problem.next_step}")
        name = shlex.quote(self._command)
        unlisted = self.counts["failed"] + self.counts["parked"] - len(self._problems)
        if unlisted > 0:
            say(
                f"And {counted(unlisted, 'more row')}. Run again with --json, or: counterfoil list "
                f"--command {name} --state parked,dlq{store_flags}"
            )
        if self._retryable > 1:
            say(f"To retry them all: counterfoil retry --command {name} --orphans{decision_flags}")
        if self._problems:
            say()
        width = max(len(f"{number:,}") for number in counts.values())
        table([(result, f"{n:>{width},}") for result, n in counts.items()], heading=False)


@contextmanager
def progress(label: str, total: int | None, *, wanted: bool) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Gives a function to tell it how far."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich import progress as parts
    from rich.console import Console

    columns = (
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.MofNCompleteColumn(),
        parts.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with parts.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def also_sent(count: int) -> None:
    if count:
        note(f"Also called: {counted(count, 'record')} that a retry or a redo had left waiting.")
