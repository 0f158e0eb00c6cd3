"""The rules of a `Breaker`, as pure functions from its row and the time to its next row.

An open breaker lets one *trial* through after each cool-down: the probe if there is one, and else
one write. Only a write's own success closes it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from counterfoil.core.limits import Breaker

# A write that has failed before may be the trial only this long after a new write could have been.
_HEAD_START = 3.0


class Circuit(NamedTuple):
    """The row of a breaker.

    Attributes:
        failures: The retryable or unknown outcomes in a row.
        opened_at: When it opened, or None while it is closed.
        cool_down: The length of the latest cool-down. It is between `shortest` and `longest`.
        until: When a new write or the probe may be the trial.
        retries_until: When a write that has failed before may be the trial.
        trial: The token of the trial in progress, which began at `trial_at`.
        trial_until: When that trial is given up on.
        probed: Whether the probe has succeeded since the last trial failed.
        commands: The commands whose calls have failed, for operators.
    """

    failures: int = 0
    opened_at: float | None = None
    cool_down: float = 0.0
    shortest: float = 0.0
    longest: float = 0.0
    until: float = 0.0
    retries_until: float = 0.0
    trial: str | None = None
    trial_at: float = 0.0
    trial_until: float = 0.0
    probed: bool = False
    commands: tuple[str, ...] = ()

    @property
    def holds_until(self) -> float:
        return max(self.until, self.trial_until)

    @property
    def needed_until(self) -> float:
        return max(self.holds_until, self.retries_until)


class Outcome(NamedTuple):
    """What one call showed of its provider.

    Attributes:
        alive: Whether the provider answered, even with a refusal. None if no call was made.
        breaker: The settings of the command, if it has a breaker of its own.
        trial: The token under which the call was the trial.
        is_retry: Whether the write had failed before.
    """

    alive: bool | None
    command: str = ""
    breaker: Breaker | None = None
    trial: str | None = None
    is_retry: bool = False
    is_probe: bool = False


def trial_at(row: Circuit, is_retry: bool) -> float:
    """From when a write may be the trial. A probe counts as a new write."""
    due = row.retries_until if is_retry and not row.probed else row.until
    return max(due, row.trial_until)


def begin_trial(token: str, is_retry: bool, lasts: float, row: Circuit, now: float) -> Circuit:
    """Make `token` the trial, if one is due."""
    if row.opened_at is None or trial_at(row, is_retry) > now:
        return row
    return row._replace(trial=token, trial_at=now, trial_until=now + lasts)


def report(outcomes: Sequence[Outcome], row: Circuit, now: float) -> Circuit:
    """The row after `outcomes`, which are in the order in which their calls ended."""
    for outcome in outcomes:
        if row.opened_at is None:
            row = _count(outcome, row, now)
        elif outcome.trial is not None and outcome.trial == row.trial:
            row = _end_trial(outcome, row._replace(trial=None, trial_until=0.0), now)
    return row


def end_cool_down(row: Circuit, now: float) -> Circuit:
    """Let the next trial begin at once, because an operator says that the provider is back."""
    if row.opened_at is None:
        return row
    return row._replace(until=now, retries_until=now, cool_down=row.shortest)


def _count(outcome: Outcome, row: Circuit, now: float) -> Circuit:
    breaker = outcome.breaker
    if outcome.alive:
        return Circuit() if row.failures else row
    if outcome.alive is None or breaker is None:
        return row
    commands = tuple(sorted({*row.commands, outcome.command}))
    row = row._replace(failures=row.failures + 1, commands=commands)
    if row.failures < breaker.failures:
        return row
    shortest, longest = breaker.cool_down.total_seconds(), breaker.max_cool_down.total_seconds()
    return _cooling(row._replace(opened_at=now, shortest=shortest, longest=longest), shortest, now)


def _end_trial(outcome: Outcome, row: Circuit, now: float) -> Circuit:
    if outcome.alive is None:
        return row
    if outcome.alive:
        # A health check can pass while writes still fail, so one write goes before the others.
        return row._replace(probed=True) if outcome.is_probe else Circuit()
    if outcome.is_retry and row.probed:
        # The provider is up, so the fault is likely to be in this write's own input.
        return row
    row = _cooling(row._replace(probed=False), min(row.cool_down * 2, row.longest), now)
    # An input that always fails must not make new writes wait longer and longer.
    return row._replace(until=now + row.shortest) if outcome.is_retry else row


def _cooling(row: Circuit, cool_down: float, now: float) -> Circuit:
    until = now + cool_down
    head_start = min(_HEAD_START, row.shortest + 1.0)
    return row._replace(cool_down=cool_down, until=until, retries_until=until + head_start)
