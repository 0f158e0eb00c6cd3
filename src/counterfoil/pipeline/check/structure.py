"""The checks that need the file alone. Nothing is imported, built or resolved here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from counterfoil.pipeline.check.routing import route_by_names
from counterfoil.pipeline.check.step_keys import IN_A_SERVICE, StepCheck
from counterfoil.pipeline.parse.declared import Declarations, read_types
from counterfoil.pipeline.parse.model import PipelineFile
from counterfoil.pipeline.parse.problems import Location, ProblemReport, nearest, quote
from counterfoil.pipeline.parse.sections import Section, read_section
from counterfoil.pipeline.parse.settings import refuse_synchronous

MAX_STEPS = 200

_FROM_A_FILE = "Give the inputs to `counterfoil run`."
_IN_A_COMMAND = "Write the output in a command step."
_UNSUPPORTED = {
    "aspects": ("aspects", IN_A_SERVICE),
    "materialization": ("field materialization", "Pass the value, or its URL."),
    "queries": ("captured queries", IN_A_SERVICE),
    "sources": ("object sources", _FROM_A_FILE),
    "publish": ("object targets", _IN_A_COMMAND),
    "pipelines": ("nested pipelines", "List their steps in place, or hand off."),
    "blockBindings": ("blocks", "List their steps in place."),
    "httpPayloads": ("HTTP payload boundaries", "Pass the value, or its URL."),
}


@dataclass(frozen=True)
class Structure:
    file: PipelineFile
    types: Declarations
    # The steps at these positions are well formed enough to be checked against their code.
    valid_steps: frozenset[int]


def check_structure(data: dict[str, Any], report: ProblemReport) -> Structure:
    file = read_section(PipelineFile, data, report)
    types = read_types(file, report)
    _top_level(file, report)
    _boundaries(file, report)
    _note_java(file, report)
    if len(file.steps) > MAX_STEPS:
        report.error(("steps",), f"over {MAX_STEPS} steps", "Split it with a checkpoint.")
        return Structure(file, types, frozenset())
    valid_steps: set[int] = set()
    names: dict[str, Location] = {}
    for index, step in enumerate(file.steps):
        at = ("steps", index)
        if not report.refused(at):
            check = StepCheck(file, step, at, report)
            check.check_name(names)
            if check.check_kind():
                valid_steps.add(index)
    route_by_names(file, types, report)
    return Structure(file, types, frozenset(valid_steps))


def _top_level(file: PipelineFile, report: ProblemReport) -> None:
    for key, value in (file.model_extra or {}).items():
        if key.startswith(("x-", ".", "$")) or refuse_synchronous({key: value}, (), report):
            continue
        if close := nearest(key, PipelineFile.spellings(), cutoff=0.8):
            report.error((key,), f"unknown key {quote(key)}", f"Did you mean {quote(close)}?")
        else:
            fix = "Start it with `x-` if it only holds anchors."
            report.add("warning", (key,), f"the key {quote(key)} is not read", fix)
    for key, value in file.given().items():
        if key == "aspects" and isinstance(value, dict):
            for name, aspect in value.items():
                if not (isinstance(aspect, dict) and aspect.get("enabled") is False):
                    report.unsupported((key, name), f"the aspect {quote(name)}", IN_A_SERVICE)
        elif key in _UNSUPPORTED and value:
            report.unsupported((key,), f"{_UNSUPPORTED[key][0]} (`{key}`)", _UNSUPPORTED[key][1])
    if "steps" not in file.model_fields_set:
        if not report.refused(("steps",)):
            report.error(("steps",), "the file has no `steps`", "Add a list of steps.")
    elif not file.steps:
        report.unsupported(("steps",), "a pipeline with no steps", "Add a step.")
    for name, connector in file.connectors.items():
        at = ("connectors", name)
        if not connector.provider and not report.refused((*at, "provider")):
            report.error(at, f"the binding {quote(name)} has no `provider`", "Name one.")


def _boundaries(file: PipelineFile, report: ProblemReport) -> None:
    if file.input.object or file.input.from_ or file.input.emits:
        report.unsupported(("input",), "input from an object source", _FROM_A_FILE)
    if file.output.object or file.output.to or file.output.consumes:
        report.unsupported(("output",), "output to an object target", _IN_A_COMMAND)
    ends = {
        ("input", "subscription"): file.input.subscription,
        ("output", "checkpoint"): file.output.checkpoint,
    }
    for at, end in ends.items():
        if report.has(at) and not report.refused(at) and not (end and end.publication):
            report.error(at, f"the {at[1]} has no `publication`", "Name one.")


def _java_keys(section: Section, at: Location) -> Iterator[tuple[str, Location]]:
    for name, field in type(section).model_fields.items():
        key, value = field.alias or name, getattr(section, name)
        if value is not None and (field.description or "").startswith("Only matters to Java"):
            yield key, (*at, key)
        elif isinstance(value, Section):
            yield from _java_keys(value, (*at, key))


def _note_java(file: PipelineFile, report: ProblemReport) -> None:
    found = list(_java_keys(file, ()))
    for index, step in enumerate(file.steps):
        found += _java_keys(step, ("steps", index))
    for name, body in file.types.items():
        found += [(key, ("types", name, key)) for key in ("java", "mappings") if key in body]
    if found:
        keys = ", ".join(dict.fromkeys(key for key, _ in found))
        first = min(report.line(at) for _, at in found)
        report.add("note", first, f"ignored, as they only matter to Java: {keys}")
