"""What a run does: its writes and its faults, all drawn from one seed."""

import random
from dataclasses import dataclass
from enum import StrEnum

KEYED, LOOKUP, BARE = PROVIDERS = ("keyed", "lookup", "bare")
WAYS = ("execute", "execute_activity", "local", "execute_many")
WORKERS = 3
BATCH = 3  # the most writes in one batch call
QUEUE = "chaos"

TIMEOUT = 3.0
SETTLE = 2.0
# The write whose worker freezes between its last deadline check and its send.
PROVOKED = "lookup:provoked"


class Fault(StrEnum):
    KILL = "SIGKILL"
    PAUSE = "short pause"
    LONG_PAUSE = "long pause"
    POSTGRES = "PostgreSQL crash"
    TEMPORAL = "Temporal crash"


@dataclass(frozen=True)
class Job:
    """One workflow. It writes each key to each provider."""

    id: str
    way: str
    providers: list[str]
    keys: list[str]

    @property
    def writes(self) -> list[str]:
        return [f"{provider}:{key}" for provider in self.providers for key in self.keys]


@dataclass(frozen=True)
class Round:
    """Workflows to start, and the fault that strikes while they run."""

    jobs: list[Job]
    fault: Fault
    seconds: float  # of a pause


@dataclass(frozen=True)
class Size:
    kills: int
    pauses: int  # of each length
    restarts: int  # of each server
    steps: int  # for each provider in a workflow; a batch has twice as many
    patience: float  # seconds for the whole of one side


FULL = Size(kills=50, pauses=6, restarts=3, steps=5, patience=900)
SHORT = Size(kills=5, pauses=1, restarts=1, steps=2, patience=330)


def rounds(size: Size, seed: int) -> list[Round]:
    dice = random.Random(seed)
    faults = [Fault.KILL] * size.kills
    faults += [Fault.PAUSE, Fault.LONG_PAUSE] * size.pauses
    faults += [Fault.POSTGRES, Fault.TEMPORAL] * size.restarts
    dice.shuffle(faults)
    planned = []
    for number, fault in enumerate(faults):
        jobs = [_job(f"{number}-{way}", way, size.steps) for way in WAYS]
        long = fault is Fault.LONG_PAUSE
        seconds = TIMEOUT + SETTLE + dice.uniform(2, 5) if long else dice.uniform(0.5, TIMEOUT + 1)
        planned.append(Round(jobs, fault, seconds))
    return planned


def provocation() -> Job:
    provider, _, key = PROVOKED.partition(":")
    return Job(key, "execute", [provider], [key])


def _job(name: str, way: str, steps: int) -> Job:
    count = steps * 2 if way == "execute_many" else steps
    return Job(name, way, list(PROVIDERS), [f"{name}-{step}" for step in range(count)])
