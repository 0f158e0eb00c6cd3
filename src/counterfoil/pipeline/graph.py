"""A pipeline's topology as a Mermaid flowchart."""

from collections.abc import Mapping

from counterfoil.core.values import PARKED
from counterfoil.pipeline.parse.declared import simple
from counterfoil.pipeline.parse.model import PipelineFile, Step

_SHAPES = {"command": ("[[", "]]"), "await": ("{{", "}}")}


def mermaid(file: PipelineFile, counts: Mapping[int, Mapping[str, int]] | None = None) -> str:
    """`counts` holds, for a step's position, how many of its records are in each state."""
    lines = ["flowchart TD"]
    subscription, checkpoint = file.input.subscription, file.output.checkpoint
    start = ["subscription", subscription.publication or ""] if subscription else ["input"]
    lines.append(f"    source([{_label(*start)}])")
    bindings = {name: f"binding{n}" for n, name in enumerate(file.connectors, 1)}
    for name, connector in file.connectors.items():
        lines.append(f"    {bindings[name]}[({_label(name, connector.provider or '')})]")
    previous, flowing, many = "source", None, False
    for index, step in enumerate(file.steps):
        node, states = f"step{index + 1}", (counts or {}).get(index)
        left, right = _SHAPES.get(kind_of(step), ("[", "]"))
        lines.append(f"    {node}{left}{_label(step.name or '', *_details(step, states))}{right}")
        lines.append(_edge(previous, node, step.takes or flowing, many))
        binding = step.using or (step.await_ and step.await_.transport.using)
        if binding in bindings:
            lines.append(f"    {node} -.-> {bindings[binding]}")
        if states and any(state.removeprefix("request ") in PARKED for state in states):
            lines.append(f"    style {node} stroke:#c00,stroke-width:3px")
        previous, flowing = node, step.takes if step.passes_input_on else step.gives
        if "MANY" in step.cardinality:
            many = step.cardinality.endswith("MANY")
    end = ["checkpoint", checkpoint.publication or ""] if checkpoint else ["output"]
    lines += [f"    sink([{_label(*end)}])", _edge(previous, "sink", flowing, many)]
    return "\n".join(lines)


def kind_of(step: Step) -> str:
    if step.kind == "command":
        return "command"
    return "await" if step.kind == "await" or step.await_ else step.kind or "service"


def _details(step: Step, states: Mapping[str, int] | None) -> list[str]:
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


def _edge(source: str, target: str, kind: str | None, many: bool) -> str:
    label = f"|{_label(simple(kind))}|" if kind and simple(kind) else ""
    return f"    {source} {'==>' if many else '-->'}{label} {target}"


def _label(*lines: str) -> str:
    """Quoted, with entity codes for all that Mermaid, HTML or a terminal could act on."""
    escaped = (
        "".join(c if c.isalnum() or c in " .,-_" else f"#{ord(c)};" for c in line) for line in lines
    )
    return '"' + "<br/>".join(escaped) + '"'
