"""Runtime settings: endpoints, credentials, timeouts and names, kept apart from the steps."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from counterfoil.pipeline.parse.document import read_document
from counterfoil.pipeline.parse.model import StepSection, slug
from counterfoil.pipeline.parse.problems import (
    Location,
    ProblemReport,
    Purpose,
    fold,
    quote,
    suggest,
)
from counterfoil.pipeline.parse.sections import Count, Duration, Section, Text, read_section

DEFAULT_NAMES = ("counterfoil.yaml", "counterfoil.yml")


class StepLimits(Section):
    timeout: Duration | None = None
    attempts: Count | None = None
    park_for: Duration | None = None


class Subscriber(Section):
    file: Text | None = None
    pipeline: Text | None = None
    workflow: Text | None = None
    task_queue: Text | None = None


Subscribers = Annotated[
    list[Subscriber], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
]


class SettingsFile(StepLimits):
    model_config = ConfigDict(extra="allow")

    connections: dict[str, dict[str, Any]] = Field(default_factory=dict)
    names: dict[str, Text] = Field(default_factory=dict)
    steps: dict[str, StepLimits] = Field(default_factory=dict)
    publications: dict[str, Subscribers] = Field(default_factory=dict)
    concurrency: Annotated[int, Field(ge=1, le=500)] = 16


@dataclass(frozen=True)
class Settings:
    values: SettingsFile
    folder: Path
    report: ProblemReport

    def python_name(self, name: str) -> str:
        """Maps a name through `names`: exactly, by its class, or by the longest `package.*`."""
        names = self.values.names
        if name in names:
            return names[name]
        owner, _, method = name.partition("::")
        if method:
            return f"{self.python_name(owner)}.{method}"
        prefixes = [key[:-1] for key in names if key.endswith(".*") and name.startswith(key[:-1])]
        if not prefixes:
            return name
        prefix = max(prefixes, key=len)
        return f"{names[prefix + '*'].removesuffix('.*')}.{name.removeprefix(prefix)}"

    def of_step(self, step: StepSection) -> StepLimits:
        spellings = (step.slug, slug(step.name or ""))
        steps = self.values.steps
        return next((steps[name] for name in steps if slug(name) in spellings), StepLimits())

    def limits(self, step: StepSection) -> tuple[timedelta, int, timedelta | None]:
        """A step's timeout, its attempts if it is ordinary, and how long it may stay parked."""
        own = self.of_step(step)
        return (
            own.timeout or self.values.timeout or timedelta(seconds=60),
            own.attempts or self.values.attempts or 3,
            own.park_for or self.values.park_for,
        )


def refuse_synchronous(extra: dict[str, Any], at: Location, report: ProblemReport) -> bool:
    """Refuses TPF's `pipeline.orchestrator.mode=SYNC`. Returns whether any mode was given."""
    found = False
    for key, value in extra.items():
        if isinstance(value, dict):
            found |= refuse_synchronous(value, (*at, key), report)
        elif fold(key).endswith("mode") and fold(value) in ("sync", "synchronous", "queueasync"):
            found = True
            if fold(value) != "queueasync":
                report.error(
                    (*at, key),
                    f"the synchronous mode {quote(value)} is refused: steps need durable execution",
                    "Remove it, or write QUEUE_ASYNC, which Temporal always gives.",
                )
    return found


def read_settings(given: Path | None, pipeline: Path, purpose: Purpose) -> Settings:
    """Reads the settings at `given`, or else beside the pipeline. They may be absent."""
    beside = [pipeline.parent / name for name in DEFAULT_NAMES]
    path = given or next((candidate for candidate in beside if candidate.exists()), None)
    report = ProblemReport(str(path or beside[0]), purpose)
    data = read_document(path, report) if path else None
    values = read_section(SettingsFile, data or {}, report)
    for key, value in (values.model_extra or {}).items():
        if not key.startswith("x-") and not refuse_synchronous({key: value}, (), report):
            fix = suggest(key, SettingsFile.spellings())
            report.error((key,), f"unknown key {quote(key)}", fix)
    for publication, subscribers in values.publications.items():
        for index, subscriber in enumerate(subscribers):
            at = ("publications", publication, index)
            if sum(map(bool, (subscriber.file, subscriber.pipeline, subscriber.workflow))) != 1:
                fix = "Give exactly one of them."
                report.error(at, "a subscriber is a `file`, a `pipeline` or a `workflow`", fix)
    return Settings(values, (path or pipeline).parent, report)
