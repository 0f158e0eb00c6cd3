"""Runs the sides of a comparison in turns, so that a drifting machine slows each alike."""

import gc
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Side = Callable[[], Awaitable[float]]


@dataclass(frozen=True)
class Bench:
    """What a section runs against."""

    temporal: str
    stores: Mapping[str, Callable[[], str]]  # by database name, each giving a new, empty one
    scratch: Path
    rounds: int
    quick: bool  # small sizes, which show that the code runs and nothing more
    servers: Mapping[str, int]  # process ids, by name

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full


@dataclass(frozen=True)
class Comparison:
    work: str
    beside: str
    database: str
    unit: str
    ours: Sequence[float]
    theirs: Sequence[float]
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratios(self) -> list[float]:
        return [a / b for a, b in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def miss(self) -> str | None:
        """How the ratio falls short of what is required of it, if it does."""
        found = f"{self.work}, beside {self.beside}, on {self.database}, is {self.ratio:.3g}"
        if self.at_least is not None and self.ratio < self.at_least:
            return f"{found}. It must be at least {self.at_least:g}."
        if self.at_most is not None and self.ratio > self.at_most:
            return f"{found}. It must be at most {self.at_most:g}."
        return None


@dataclass
class Findings:
    comparisons: list[Comparison] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)


async def in_turns(sides: Mapping[str, Side], rounds: int) -> dict[str, list[float]]:
    """Each side's readings. The order is reversed every other round."""
    readings: dict[str, list[float]] = {name: [] for name in sides}
    for round_ in range(rounds):
        for name in list(sides)[:: -1 if round_ % 2 else 1]:
            gc.collect()
            readings[name].append(await sides[name]())
    for name, values in readings.items():
        print(f"  {name}: {' '.join(f'{value:.4g}' for value in values)}", file=sys.stderr)
    return readings


async def seconds(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def median_ms(work: Callable[[], Awaitable[object]], times: int) -> float:
    return statistics.median([await seconds(work()) for _ in range(times)]) * 1000
