"""Works out which types reach each step, when steps take only some variants of a union.

The steps stay in one line. A value skips each step that does not take its type, and goes on
unchanged. These are the rules of The Pipeline Framework.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from counterfoil.pipeline.parse.declared import Declarations, leaves, unalias
from counterfoil.pipeline.parse.model import PipelineFile, StepSection
from counterfoil.pipeline.parse.problems import ProblemReport, quote, suggest

INPUT = -1
"""The position that stands for the pipeline's input."""


@dataclass(frozen=True)
class Flow:
    """Values of one type that come from the step at position `source`."""

    source: int
    # The name is empty if the type has none.
    type_name: str
    # This names the union that the step gave, if it gave one.
    union: str = ""
    many: bool = False


@dataclass(frozen=True)
class StepRoute:
    taken: list[Flow]
    skipped: list[Flow]


class Router:
    """Follows the flows through the steps, and reports a step that cannot get what it takes.

    Args:
        may_be_union: Whether a type name could stand for a union whose variants are not known.
    """

    def __init__(self, report: ProblemReport, may_be_union: Callable[[str], bool]) -> None:
        self._report = report
        self._may_be_union = may_be_union
        self.flows: list[Flow] = []
        # Whether some value has skipped a step and is still on its way.
        self.has_branched = False

    def give(self, source: int, names: Sequence[str], union: str = "", many: bool = False) -> None:
        union = union if len(names) > 1 else ""
        self.flows += [Flow(source, name, union, many) for name in names or [""]]

    def take(
        self, index: int, step: StepSection, takes: Sequence[str], accepts: Sequence[str]
    ) -> StepRoute:
        """Removes the flows that `step` takes. `takes` has the variants of its `input`."""
        at, title = ("steps", index), f"step {quote(step.name)}"
        if len(takes) > 1 and (stray := [name for name in accepts if name not in takes]):
            message = f"{title} accepts {quote(stray[0])}, which is no variant of its input"
            self._report.error((*at, "accepts"), message, suggest(stray[0], takes))
            accepts = [name for name in accepts if name in takes]
        wanted = accepts or takes
        if accepts or (self.has_branched and takes):
            self._assume_variants(wanted)
        reaching = list(dict.fromkeys(flow.type_name for flow in self.flows))
        taken = [flow for flow in self.flows if flow.type_name in wanted]
        if missing := [name for name in accepts if name not in reaching]:
            message = f"{title} accepts {quote(missing[0])}, but no such value reaches it"
            fix = "Name the union as the `output` of the step that gives it."
            fix = suggest(missing[0], filter(None, reaching), fix)
            self._report.error((*at, "accepts"), message, fix)
        elif self.has_branched and not taken:
            message = f"{title} comes after a branch, and takes none of the types that reach it"
            fix = f"Name {' or '.join(filter(None, reaching)) or 'one'} in `input` or `accepts`."
            self._report.error((*at, "input"), message, fix)
        taken = taken or self.flows
        self.flows = [flow for flow in self.flows if flow not in taken]
        route = StepRoute(taken, list(self.flows))
        self._check_skipping(index, step, route)
        self.has_branched = bool(route.skipped)
        return route

    def _assume_variants(self, wanted: Sequence[str]) -> None:
        """Assumes that a type whose variants are unknown has the ones that a step names."""
        new = [name for name in wanted if all(flow.type_name != name for flow in self.flows)]
        for flow in self.flows:
            if new and self._may_be_union(flow.type_name):
                self.flows += [Flow(flow.source, name, flow.type_name, flow.many) for name in new]
                return

    def _check_skipping(self, index: int, step: StepSection, route: StepRoute) -> None:
        certain = [f.type_name for f in route.skipped if not self._may_be_union(f.type_name)]
        if certain and (step.terminal or step.cardinality.startswith("MANY")):
            what = "terminal" if step.terminal else step.cardinality
            self._report.error(
                ("steps", index, "terminal" if step.terminal else "cardinality"),
                f"step {quote(step.name)} is {what}, so it must take all that reaches it, but "
                f"{quote(certain[0] or 'an earlier output')} would skip it",
                "Add that type to its `accepts`, or handle it in an earlier step.",
            )


def route_by_names(
    file: PipelineFile, types: Declarations, report: ProblemReport
) -> list[StepRoute]:
    """The route into each step and then into the output, from the names in the file alone."""

    def variants(name: str | None) -> list[str]:
        return leaves(name, types) if name else []

    router = Router(report, lambda name: name not in types)
    router.give(INPUT, variants(file.contract.input), file.contract.input or "")
    source, routes = "the pipeline's `contract` takes", []
    given, seen_union = file.contract.input, False
    for index, step in enumerate(file.steps):
        takes = variants(step.takes)
        accepts = [leaf for name in step.accepts for leaf in variants(name)]
        if [flow.type_name for flow in router.flows] == [""] and takes:
            [unnamed], router.flows = router.flows, []
            router.give(unnamed.source, takes, step.takes or "", unnamed.many)
            given = given or step.takes
        seen_union |= len(router.flows) > 1
        is_linear = not (accepts or router.has_branched)
        if is_linear and given and takes and not {*takes} & {f.type_name for f in router.flows}:
            # A block's types are not in this file, and may be unions.
            if given.startswith("<") or any(earlier.pipeline for earlier in file.steps[:index]):
                report.unsupported(("steps", index), "routing by a block's types", "Declare them.")
            else:
                report.error(
                    ("steps", index, "inputTypeName" if step.input_type_name else "input"),
                    f"step {quote(step.name)} takes {quote(step.takes)}, "
                    f"but {source} {quote(given)}",
                    "Make them the same type, or put a step between them. If it takes a variant "
                    "of a Python union, name that in `accepts`.",
                )
        routes.append(route := router.take(index, step, takes, accepts))
        if step.terminal and index < len(file.steps) - 1 and not seen_union:
            fix = "Remove `terminal`, or the steps after it."
            report.error(("steps", index, "terminal"), "a terminal step is not the last", fix)
        many = any(flow.many for flow in route.taken)
        many = step.cardinality.endswith("MANY") if "MANY" in step.cardinality else many
        if step.passes_input_on:
            names = list(dict.fromkeys(flow.type_name for flow in route.taken))
            router.give(index, names, route.taken[0].union if not route.skipped else "", many)
        else:
            router.give(index, variants(step.gives), step.gives or "", many)
            given, source = step.gives, f"step {quote(step.name)} gives"
    _check_contract(file, types, router, source, report, seen_union)
    return [*routes, StepRoute(router.flows, [])]


def _check_contract(
    file: PipelineFile,
    types: Declarations,
    router: Router,
    source: str,
    report: ProblemReport,
    seen_union: bool,
) -> None:
    if not (promised := file.contract.output) or any(step.pipeline for step in file.steps):
        return
    is_declared = unalias(promised, types) in types
    if router.has_branched:
        source = "a run can end with"
    elif seen_union or len(router.flows) > 1:
        return
    for flow in router.flows:
        is_certain = not router.has_branched or (is_declared and flow.type_name in types)
        if flow.type_name and is_certain and flow.type_name not in leaves(promised, types):
            message = (
                f"the `contract` promises {quote(promised)}, but {source} {quote(flow.type_name)}"
            )
            report.error(("contract", "output"), message, "Make them the same type.")
            return
