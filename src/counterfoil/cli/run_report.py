"""What `counterfoil run` prints: the result of each row, its progress, and the closing table."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from counterfoil.cli import errors
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.options import RunOptions
from counterfoil.cli.output import as_text, counted, emit, note, say, table
from counterfoil.common.text import trimmed
from counterfoil.core.values import State
from counterfoil.runner.pipelines import PipelineResult
from counterfoil.runner.sending import RowResult
from counterfoil.temporal import wire

_COMMAND_RESULTS = ("sent", "recorded", "failed", "parked")
_PIPELINE_RESULTS = ("completed", "failed", "parked", "waiting")
_LISTED = 20


class CommandReport:
    """Keeps counts and the first few problems, however long the file is."""

    def __init__(self, options: RunOptions, command: str, rows: int) -> None:
        self.draw: Callable[[int], None] = lambda _: None
        self._store_flags = options.store.flags()
        self._decision_flags = decision_flags(options.store, options.converter, options.target)
        self._counts: Counter[str] = Counter()
        self._command = command
        self._rows = rows
        self._as_json = options.as_json
        self._problems: list[RowResult] = []
        self._retryable = 0

    @property
    def exit_code(self) -> int:
        return (
            errors.FAILED if self._counts["failed"] else errors.PARKED * ("parked" in self._counts)
        )

    @property
    def wants_details(self) -> bool:
        return self._as_json or len(self._problems) < _LISTED

    def add(self, outcome: RowResult) -> None:
        if outcome.next_step:
            next_step = with_flags(outcome.next_step, outcome.id, self._decision_flags)
            outcome = replace(outcome, next_step=next_step)
        self._counts[outcome.result] += 1
        self._retryable += outcome.state is State.FAILED_RETRYABLE
        if self._as_json:
            emit(outcome)
        elif outcome.reason and self.wants_details:
            self._problems.append(outcome)

    def progressed(self, rows: int) -> None:
        self.draw(rows)

    def stopping(self) -> None:
        note("Stopping once the calls in flight have ended.")

    def also_called(self, records: int) -> None:
        note(f"Also called: {counted(records, 'record')} that a retry or a redo had left waiting.")

    def close(self) -> None:
        counts = {result: self._counts[result] for result in _COMMAND_RESULTS}
        if left := self._rows - self._counts.total():
            counts["not reached"] = left
        if self._as_json:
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
        unlisted = self._counts["failed"] + self._counts["parked"] - len(self._problems)
        if unlisted > 0:
            say(
                f"And {counted(unlisted, 'more row')}. Run again with --json, or: counterfoil list "
                f"--command {name} --state parked,dlq{self._store_flags}"
            )
        if self._retryable > 1:
            retry = f"counterfoil retry --command {name} --orphans{self._decision_flags}"
            say(f"To retry them all: {retry}")
        if self._problems:
            say()
        width = max(len(f"{number:,}") for number in counts.values())
        table([(result, f"{n:>{width},}") for result, n in counts.items()], heading=False)


class PipelineReport:
    """Prints each workflow of a pipeline as it ends, parks or waits, and then the counts."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._counts: Counter[str] = Counter()

    @property
    def exit_code(self) -> int:
        if self._counts["failed"]:
            return errors.FAILED
        return errors.PARKED if self._counts["parked"] or self._counts["waiting"] else 0

    def add(self, outcome: PipelineResult) -> None:
        options = self._options
        self._counts[outcome.result] += 1
        flags = decision_flags(options.store, options.converter, options.target)
        for step in outcome.steps:
            waiting = step["state"] == wire.AWAITING
            own = step["next"] + decision_flags(options.store, options.converter, None)
            step["next"] = own if waiting else with_flags(step["next"], step["id"], flags)
        if options.as_json:
            emit(outcome)
        elif self._counts[outcome.result] <= _LISTED:
            gave = f": {trimmed(as_text(outcome.output), 100)}" * (outcome.result == "completed")
            say(f"line {outcome.line} {outcome.result} ({outcome.workflow_id}){gave}")
            if outcome.reason:
                say(f"  {outcome.reason}")
            for step in outcome.steps[:_LISTED]:
                say(f"  {step['id']} is {step['state']}: {step['reason']}")
                say(f"    {step['next']}")

    def waiting(self, outcome: PipelineResult) -> None:
        for step in outcome.steps[:_LISTED]:
            note(f"line {outcome.line}: {step['id']} is {step['state']}. {step['next']}")

    def close(self) -> None:
        counts = {result: self._counts[result] for result in _PIPELINE_RESULTS}
        if self._options.as_json:
            emit({"summary": counts})
            return
        if max(counts.values()) > _LISTED:
            say(f"Only the first {_LISTED} of each kind are listed. For all, use --json.")
        if counts["parked"] or counts["waiting"]:
            target = shlex.quote(self._options.target)
            say(f"Those runs go on when a worker has {target}: run this command again.")
        table([(result, f"{n:,}") for result, n in counts.items()], heading=False)


def shown_input(args: Sequence[Any]) -> Any:
    """A row's arguments for `--dry-run --json`: the only one, or else a list of them."""
    shown = [MessageToDict(arg) if isinstance(arg, Message) else arg for arg in args]
    return shown[0] if len(shown) == 1 else shown


@contextmanager
def progress(label: str, total: int | None, *, wanted: bool) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Yields a function that moves the bar."""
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
