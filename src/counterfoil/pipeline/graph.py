"""A pipeline's topology as a Mermaid flowchart."""

from collections.abc import Mapping

from counterfoil.core.values import PARKED
from counterfoil.pipeline.check.routing import INPUT, StepRoute, route_by_names
from counterfoil.pipeline.parse.declared import read_types, simple
from counterfoil.pipeline.parse.model import PipelineFile, StepSection
from counterfoil.pipeline.parse.problems import ProblemReport

_SHAPES = {"command": ("[[", "]]"), "await": ("{{", "}}")}


def mermaid(file: PipelineFile, counts: Mapping[int, Mapping[str, int]] | None = None) -> str:
    """Draw a pipeline. `counts` maps a step's position to its number of records in each state."""
    lines = ["flowchart TD"]
    subscription, checkpoint = file.input.subscription, file.output.checkpoint
    start = ["subscription", subscription.publication or ""] if subscription else ["input"]
    lines.append(f"    source([{_label(*start)}])")
    bindings = {name: f"binding{n}" for n, name in enumerate(file.connectors, 1)}
    for name, connector in file.connectors.items():
        lines.append(f"    {bindings[name]}[({_label(name, connector.provider or '')})]")
    ignored = ProblemReport("", "structure")
    routes = route_by_names(file, read_types(file, ignored), ignored)
    for index, step in enumerate(file.steps):
        node, states = _node(index), (counts or {}).get(index)
        left, right = _SHAPES.get(kind_of(step), ("[", "]"))
        lines.append(f"    {node}{left}{_label(step.name or '', *_details(step, states))}{right}")
        lines += _edges(routes[index], node, routes)
        binding = step.using or (step.await_ and step.await_.transport.using)
        if binding in bindings:
            lines.append(f"    {node} -.-> {bindings[binding]}")
        if states and any(state.removeprefix("request ") in PARKED for state in states):
            lines.append(f"    style {node} stroke:#c00,stroke-width:3px")
    end = ["checkpoint", checkpoint.publication or ""] if checkpoint else ["output"]
    lines += [f"    sink([{_label(*end)}])", *_edges(routes[-1], "sink", routes)]
    return "\n".join(lines)


def kind_of(step: StepSection) -> str:
    if step.kind == "command":
        return "command"
    return "await" if step.kind == "await" or step.await_ else step.kind or "service"


def _details(step: StepSection, states: Mapping[str, int] | None) -> list[str]:
    details = []
    if step.kind == "command":
        details.append(f"command {step.command or step.operation or ''}".strip())
    elif step.await_:
        details.append(f"await {step.await_.transport.type or ''}".strip())
    if step.cardinality != "ONE_TO_ONE":
        details.append(step.cardinality)
    if states is not None:
        details += [f"{state} {n}" for state, n in sorted(states.items())] or ["no records"]
    return details


def _node(position: int) -> str:
    return "source" if position == INPUT else f"step{position + 1}"


def _edges(route: StepRoute, target: str, routes: list[StepRoute]) -> list[str]:
    """One arrow from each step whose values this one takes, named by their types."""
    edges = []
    for source in dict.fromkeys(flow.source for flow in route.taken):
        flows = [flow for flow in route.taken if flow.source == source]
        is_split = any(flow.source == source for other in routes for flow in other.skipped)
        names = [flow.type_name if is_split else flow.union or flow.type_name for flow in flows]
        shown = [simple(name) for name in dict.fromkeys(names) if simple(name)]
        label = f"|{_label(*shown)}|" if shown else ""
        edges.append(f"    {_node(source)} {'==>' if flows[0].many else '-->'}{label} {target}")
    return edges


def _label(*lines: str) -> str:
    """Quotes the lines, and escapes all that Mermaid, HTML or a terminal could act on."""
    escaped = (
        "".join(c if c.isalnum() or c in " .,-_" else f"#{ord(c)};" for c in line) for line in lines
    )
    return '"' + "<br/>".join(escaped) + '"'
