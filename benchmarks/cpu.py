"""Where a side's CPU time goes: to its workers, to Temporal or to PostgreSQL."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from benchmarks.measure import Side


class Meter:
    """`processes` are process ids by name. Their children count too."""

    def __init__(self, processes: Mapping[str, Sequence[int]]) -> None:
        self._processes = processes
        self.ms: dict[str, list[float]] = defaultdict(list)

    def around(self, side: Side, writes: int) -> Side:
        async def metered() -> float:
            before = self._read()
            rate = await side()
            for name, seconds in self._read().items():
                self.ms[name].append((seconds - before[name]) * 1000 / writes)
            return rate

        return metered

    def __str__(self) -> str:
        return ", ".join(f"{name} {statistics.median(ms):.2f}" for name, ms in self.ms.items())

    def _read(self) -> dict[str, float]:
        return {name: sum(map(_seconds, pids)) for name, pids in self._processes.items()}


def _seconds(pid: int) -> float:
    root, total = psutil.Process(pid), 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # its own, and that of children that have ended
    return total
