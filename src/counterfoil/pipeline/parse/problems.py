"""What a check finds: each problem has a file, a line and, where there is one, a fix."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from counterfoil.common.suggestions import closest, folded
from counterfoil.common.text import printable

Location = tuple[str | int, ...]
Severity = Literal["error", "warning", "note"]
Purpose = Literal["structure", "check", "run"]


@dataclass(frozen=True)
class Problem:
    """One finding of `Pipeline.check`. As text it reads `file:line: severity: message. fix`.

    Attributes:
        file: The path of the pipeline or of its settings.
        line: The line of the key that is wrong, counted from 1.
        severity: An `error` stops the pipeline from running. A `warning` or a `note` does not.
        message: What is wrong.
        fix: What to do about it. It may be empty.
    """

    file: str
    line: int
    severity: Severity
    message: str
    fix: str = ""

    def __str__(self) -> str:
        text = f"{self.file}:{self.line}: {self.severity}: {self.message}. {self.fix}".rstrip()
        # Messages quote the file's text, so control characters are escaped.
        return printable(text)


class PipelineError(ValueError):
    """A pipeline or its settings cannot be used.

    Args:
        problems: What a check found. Only the errors are kept.

    Attributes:
        problems: Every error that was found, each with its file, its line and a fix.
    """

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(p for p in problems if p.severity == "error")
        super().__init__("\n".join(map(str, self.problems)))


def fold(word: object) -> str:
    """Normalize a key, so that `duplicatePolicy` and `Duplicate-Policy` compare equal."""
    return folded(unicodedata.normalize("NFKC", str(word)))


def quote(text: object) -> str:
    shown = str(text)
    return f"'{shown}'" if len(shown) <= 120 else f"'{shown[:117]}...'"


def nearest(word: object, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    return closest(fold(word), choices, cutoff)


def suggest(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    names = list(choices)
    if close := nearest(word, names):
        return f"Did you mean {quote(close)}?"
    if not names:
        return otherwise
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"Use one of: {listed}."


@dataclass
class ProblemReport:
    """Collects the problems of one file, and knows the line of each of its keys."""

    file: str
    purpose: Purpose = "check"
    problems: list[Problem] = field(default_factory=list)
    _refused: set[tuple[str, ...]] = field(default_factory=set)
    _lines: dict[tuple[str, ...], int] = field(default_factory=dict)

    def place(self, at: Location, line: int) -> None:
        """Records the line on which a key appears."""
        self._lines.setdefault(tuple(map(fold, at)), line)

    def has(self, at: Location) -> bool:
        """Whether the file has this key, even if its value was refused."""
        return tuple(map(fold, at)) in self._lines

    def mark_refused(self, at: Location) -> None:
        self._refused.add(tuple(map(fold, at)))

    def refused(self, at: Location) -> bool:
        """Whether this key's value has been reported as wrong, and taken out."""
        return tuple(map(fold, at)) in self._refused

    def line(self, at: Location | int) -> int:
        """The line of a key, or of the nearest key above it that the file has."""
        if isinstance(at, int):
            return at
        path = tuple(map(fold, at))
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def add(self, severity: Severity, at: Location | int, message: str, fix: str = "") -> None:
        self.problems.append(Problem(self.file, self.line(at), severity, message, fix))

    def error(self, at: Location | int, message: str, fix: str = "") -> None:
        self.add("error", at, message, fix)

    def unsupported(self, at: Location, feature: str, fix: str) -> None:
        """Reports a feature of the format that Counterfoil cannot run."""
        severity: Severity = "warning" if self.purpose == "structure" else "error"
        self.add(severity, at, f"unsupported: {feature}", fix)

    def unready(self, at: Location, message: str, fix: str) -> None:
        """Reports something that a run needs and this machine lacks, though the file is right."""
        self.add("error" if self.purpose == "run" else "warning", at, message, fix)

    def fails_some_runs(self, at: Location, message: str, fix: str) -> None:
        """Reports a mistake that fails only some values, so it does not stop a worker starting."""
        self.add("warning" if self.purpose == "run" else "error", at, message, fix)

    def sorted(self) -> list[Problem]:
        return sorted(dict.fromkeys(self.problems), key=lambda p: p.line)
