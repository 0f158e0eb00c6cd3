"""Checks a pipeline file, and loads it to be run."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from counterfoil.pipeline.check.bindings import warn_of_missing_providers
from counterfoil.pipeline.check.planning import Planned, Planner
from counterfoil.pipeline.check.scope import Command, NameScope
from counterfoil.pipeline.check.structure import Structure, check_structure
from counterfoil.pipeline.parse.document import read_document
from counterfoil.pipeline.parse.model import PipelineFile, slug
from counterfoil.pipeline.parse.problems import (
    PipelineError,
    Problem,
    ProblemReport,
    Purpose,
    quote,
    suggest,
)
from counterfoil.pipeline.parse.settings import Settings, read_settings

File = str | PathLike[str]


@dataclass(frozen=True)
class Pipeline:
    """A pipeline file, with its runtime settings. Creating one reads no file.

    Args:
        path: The YAML file.
        settings: The file of runtime settings. By default it is `counterfoil.yaml` beside the
            pipeline, if there is one.
        task_queue: Only the workers of this queue run the pipeline. By default all of them do.
    """

    path: File
    settings: File | None = None
    task_queue: str | None = None

    def check(self, *, structure_only: bool = False) -> list[Problem]:
        """Check the pipeline and its settings, without building a provider or reading a secret.

        Args:
            structure_only: Import no code, and only warn of features that cannot run here.

        Returns:
            Every error, warning and note. A mistake in a file is returned, not raised.
        """
        if not structure_only:
            return _examine(self, "check", {})[1]
        report = ProblemReport(str(self.path), "structure")
        if structure := read_structure(Path(self.path), report):
            warn_of_missing_providers(structure.file, report)
        return report.sorted()


@dataclass(frozen=True)
class Loaded:
    """A checked pipeline, with its plan, its settings and the problems found in it."""

    source: Pipeline
    planned: Planned
    settings: Settings
    report: ProblemReport
    # These are the Python paths that the file names.
    paths: frozenset[str]

    @property
    def name(self) -> str:
        return self.planned.plan["name"]


def read_structure(path: Path, report: ProblemReport) -> Structure | None:
    data = read_document(path, report)
    return None if data is None else check_structure(data, report)


def name_of(file: PipelineFile, path: Path) -> str:
    return slug(file.app_name or "") or slug(path.stem) or "pipeline"


def load(pipeline: Pipeline, commands: Mapping[str, Command]) -> Loaded:
    """Checks a pipeline for a worker that has these commands. Raises `PipelineError`."""
    loaded, problems = _examine(pipeline, "run", commands)
    if loaded is None or any(problem.severity == "error" for problem in problems):
        raise PipelineError(problems)
    return loaded


def _examine(
    pipeline: Pipeline, purpose: Purpose, commands: Mapping[str, Command]
) -> tuple[Loaded | None, list[Problem]]:
    path = Path(pipeline.path)
    report = ProblemReport(str(path), purpose)
    structure = read_structure(path, report)
    given = None if pipeline.settings is None else Path(pipeline.settings)
    settings = read_settings(given, path, purpose)
    loaded = None
    if structure:
        name = name_of(structure.file, path)
        scope = NameScope(name, structure, settings, path.resolve().parent, report, commands)
        planned = Planner(scope).plan()
        loaded = Loaded(pipeline, planned, settings, report, frozenset(scope.paths))
        _check_settings(structure.file, settings)
    return loaded, report.sorted() + settings.report.sorted()


def _check_settings(file: PipelineFile, settings: Settings) -> None:
    names = [step.name or "" for step in file.steps]
    known = {*map(slug, names), *(step.slug for step in file.steps)}
    for name in settings.values.steps:
        if slug(name) not in known:
            # This is only a warning, since the settings may serve other pipelines too.
            message = f"this pipeline has no step {quote(name)}"
            settings.report.add("warning", ("steps", name), message, suggest(name, names))
    for publication, subscribers in settings.values.publications.items():
        for index, subscriber in enumerate(subscribers):
            if subscriber.file and not (settings.folder / subscriber.file).is_file():
                at = ("publications", publication, index, "file")
                fix = "Give its path from the folder of the settings."
                settings.report.error(at, f"there is no file {quote(subscriber.file)}", fix)
