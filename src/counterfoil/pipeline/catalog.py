"""Loads the pipelines of one worker together, and joins each checkpoint to its subscribers."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from counterfoil.pipeline.check.scope import Command
from counterfoil.pipeline.loading import Loaded, Pipeline, load, name_of, read_structure
from counterfoil.pipeline.parse.model import slug
from counterfoil.pipeline.parse.problems import PipelineError, ProblemReport, quote
from counterfoil.pipeline.plan import CommandPlan, HandoffTarget, PipelinePlan

_ID_CLASH_FIX = (
    "Give the step that has not run yet its own `id`. Under a new id, a step that has run would "
    "make its writes again."
)


def load_all(
    pipelines: Collection[Pipeline],
    task_queue: str,
    commands: Mapping[str, Command],
    *,
    signs_tokens: bool = True,
) -> dict[str, Loaded]:
    """Loads this queue's pipelines and the files that subscribe to them, or raises their errors."""
    pending = [p for p in pipelines if p.task_queue in (None, task_queue)]
    elsewhere = [p for p in pipelines if p not in pending]
    by_path: dict[Path, Loaded] = {}
    while pending:
        pipeline = pending.pop(0)
        if (path := Path(pipeline.path).resolve()) not in by_path:
            by_path[path] = loaded = load(pipeline, commands)
            pending += [sub for sub in _subscriber_files(loaded) if sub.task_queue is None]
    by_name: dict[str, Loaded] = {}
    for loaded in by_path.values():
        if (first := by_name.setdefault(loaded.name, loaded)) is not loaded:
            message = f"{first.source.path} is also named {quote(loaded.name)}"
            loaded.report.error(("appName",), message, "Give each its own `appName`.")
    for loaded in by_name.values():
        _find_subscribers(loaded, [*(other.source for other in by_name.values()), *elsewhere])
    _check_names(by_name.values(), commands)
    _check_awaits(by_name.values(), signs_tokens)
    problems = [problem for loaded in by_path.values() for problem in loaded.report.sorted()]
    if any(problem.severity == "error" for problem in problems):
        raise PipelineError(problems)
    return by_name


def commands_in(plan: PipelinePlan) -> Iterable[tuple[int, CommandPlan]]:
    for index, step in enumerate(plan["steps"]):
        if command := step.get("command") or ("wait" in step and step["wait"]["request"]):
            yield index, command


def _subscriber_files(loaded: Loaded) -> list[Pipeline]:
    checkpoint, settings = loaded.planned.plan["checkpoint"], loaded.settings
    listed = settings.values.publications.get(checkpoint["publication"], []) if checkpoint else []
    return [
        Pipeline(settings.folder / subscriber.file, loaded.source.settings, subscriber.task_queue)
        for subscriber in listed
        if subscriber.file
    ]


def _find_subscribers(loaded: Loaded, others: list[Pipeline]) -> None:
    if (checkpoint := loaded.planned.plan["checkpoint"]) is None:
        return
    publication, targets = checkpoint["publication"], dict[str, HandoffTarget]()
    at, named = ("output", "checkpoint"), _subscriber_files(loaded)
    for other in (*others, *named):
        structure = read_structure(Path(other.path), ProblemReport(str(other.path), "structure"))
        subscription = structure.file.input.subscription if structure else None
        if structure and subscription and subscription.publication == publication:
            name = name_of(structure.file, Path(other.path))
            targets[name] = _target(publication, name, None, other.task_queue)
        elif other in named:
            message = f"{other.path} does not subscribe to {quote(publication)}"
            loaded.report.error(at, message, "Give it that `input.subscription.publication`.")
    listed = loaded.settings.values.publications.get(publication)
    for subscriber in listed or ():
        name = slug(subscriber.pipeline or "")
        if receiver := name or subscriber.workflow:
            queue = subscriber.task_queue
            targets[receiver] = _target(publication, name or None, subscriber.workflow, queue)
    if not targets and listed is None:
        loaded.report.error(
            at,
            f"nothing subscribes to {quote(publication)}",
            f"List its subscribers under `publications` in {loaded.settings.report.file}, "
            "as [] if there are none.",
        )
    checkpoint["targets"] = list(targets.values())


def _target(
    publication: str, pipeline: str | None, workflow: str | None, task_queue: str | None
) -> HandoffTarget:
    name = f"{publication}.to.{pipeline or workflow}"
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}", name):
        readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60]
        name = f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:12]}".lstrip("-")
    return HandoffTarget(name=name, pipeline=pipeline, workflow=workflow, task_queue=task_queue)


def _check_awaits(pipelines: Iterable[Loaded], signs_tokens: bool) -> None:
    owners: dict[str, Loaded] = {}
    for loaded in pipelines:
        for index, step in enumerate(loaded.planned.plan["steps"]):
            if "wait" not in step:
                continue
            if step["wait"]["correlation"] == "signedResumeToken" and not signs_tokens:
                fix = "Set COUNTERFOIL_RESUME_KEYS, or give the plugin `resume_keys`."
                message = "there is no key to sign resume tokens with"
                loaded.report.error(("steps", index, "await", "correlation"), message, fix)
            # Under one name and key, an answer given to one pipeline would count for the other.
            if (first := owners.setdefault(step["id"], loaded)) is not loaded:
                message = f"{first.source.path} also has an await named {quote(step['id'])}"
                loaded.report.error(("steps", index), message, _ID_CLASH_FIX)


def _check_names(pipelines: Iterable[Loaded], commands: Mapping[str, Command]) -> None:
    """Report two different writes under one command name, since they would share records."""
    planned = [(p, i, plan) for p in pipelines for i, plan in commands_in(p.planned.plan)]
    operations: dict[str, object] = dict.fromkeys(commands)
    operations |= {plan["name"]: None for *_, plan in planned if "operation" not in plan}
    for loaded, index, plan in planned:
        if "operation" in plan:
            operation = {**plan["operation"], "pipeline": ""}
            if operations.setdefault(plan["name"], operation) != operation:
                message = f"another command on this worker is named {quote(plan['name'])}"
                loaded.report.error(("steps", index), message, _ID_CLASH_FIX)
