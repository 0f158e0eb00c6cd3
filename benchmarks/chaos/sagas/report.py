"""The findings as a table, which a full run of both sides writes into docs/guarantees.md."""

from pathlib import Path

from benchmarks.chaos.report import GUARANTEES, publish_table, scenario_table
from benchmarks.chaos.sagas.check import BAD, GOOD
from benchmarks.chaos.uptime.check import Findings

_ROWS = (
    *("orders", "refused", "cancelled", "workers killed", "lost requests", "lost replies"),
    *("slow writes", *GOOD, *BAD, "listed for a person", "stalls"),
)


def table(sides: dict[str, Findings]) -> str:
    return scenario_table(sides, (*_ROWS, "seconds"))


def publish(sides: dict[str, Findings], seed: int, page: Path = GUARANTEES) -> None:
    publish_table("sagas", scenario_table(sides, _ROWS), seed, page)
