"""Follows the real types from step to step, once the code has been imported."""

from typing import Annotated, Any, Union

from counterfoil.common.suggestions import folded
from counterfoil.core.typed_json import shapes
from counterfoil.core.typed_json.shapes import Declared
from counterfoil.pipeline.check.routing import INPUT, Flow, Router
from counterfoil.pipeline.check.scope import NameScope
from counterfoil.pipeline.parse import declared
from counterfoil.pipeline.parse.model import StepSection
from counterfoil.pipeline.parse.problems import quote


class Branches:
    """Runs a `Router` on the imported types, so that Python unions are routed too."""

    def __init__(self, scope: NameScope) -> None:
        self._scope = scope
        self._router = Router(scope.report, lambda _: self._types_unknown)
        # After a step with an error, nothing is known of the types, and nothing more is reported.
        self._types_unknown = False
        # These hold each step's whole output type, and each named type with its tag.
        self._given: dict[int, Any] = {}
        self._named: dict[str, tuple[Any, str]] = {}
        self._taken: list[Flow] = []

    @property
    def input_type(self) -> Any:
        return self._given[INPUT]

    def give(self, source: int, kind: Any, stated: str | None) -> str | None:
        """Notes a step's output. Returns the name of its type, or None if that is a union."""
        self._given[source] = kind
        if variants := shapes.variants(kind):
            self._named |= {v.type_name: (v.kind, v.tag) for v in variants}
            self._router.give(source, list(dict.fromkeys(v.type_name for v in variants)))
            return None
        name = self._name(kind, stated)
        tag = self._named[name][1] if name in self._named else shapes.tag_for(name)
        self._named[name] = (kind, tag)
        self._router.give(source, [name])
        return name or f"output {source}"

    def pass_on(self, source: int, kind: Any) -> None:
        """Notes that a step passes its input on."""
        self._given[source] = kind
        self._router.give(source, list(dict.fromkeys(flow.type_name for flow in self._taken)))

    def forget(self, source: int) -> None:
        """Notes that a step has an error, so the types after it are unknown."""
        self._types_unknown, self._router.flows, self._router.has_branched = True, [], False
        self.give(source, Any, None)

    def take(self, index: int, step: StepSection, kind: Any) -> tuple[Any, list[str]]:
        """The type that a step gets, and the names of its variants if other values skip it."""
        takes = [variant.type_name for variant in shapes.variants(kind)]
        takes = takes or ([self._name(kind, step.takes)] if step.takes else [])
        types = self._scope.structure.types
        accepts = [leaf for name in step.accepts for leaf in declared.leaves(name, types)]
        [first, *rest] = self._router.flows
        if accepts and not rest and not first.type_name and len(takes) > 1:
            self._router.flows = []
            self.give(first.source, kind, step.takes)
            if index and {*takes} - {*accepts} and not self._types_unknown:
                message = f"step {quote(step.name)} has `accepts`, but its input has no known type"
                fix = "Name the union as the `output` of the step before it."
                self._scope.report.error(("steps", index, "accepts"), message, fix)
        route = self._router.take(index, step, takes, accepts)
        self._taken = route.taken
        names = list(dict.fromkeys(flow.type_name for flow in route.taken))
        if not route.skipped:
            return self._type_of(route.taken), []
        return self._union(names), names

    def reaching(self) -> Any:
        """The type of the values that have passed all the steps so far."""
        return self._type_of(self._router.flows)

    def output_tags(self) -> dict[str, str]:
        """The tags that tell apart the records with which different branches end."""
        names = dict.fromkeys(flow.type_name for flow in self._router.flows)
        if not self._router.has_branched or len(names) < 2:
            return {}
        contract = self._scope.structure.file.contract.output
        promised = shapes.variants(self._scope.type(("contract", "output"), contract)[1])
        tags = {name: self._named[name][1] for name in names if name}
        tags |= {v.type_name: v.tag for v in promised if v.type_name in tags}
        is_unique = len({*tags.values()}) == len(tags)
        return {folded(name): tag if is_unique else name for name, tag in tags.items()}

    def _name(self, kind: Any, stated: str | None) -> str:
        if stated:
            return declared.unalias(stated, self._scope.structure.types)
        cls = shapes.class_of(kind)
        return cls.__name__ if shapes.has_identity(cls) else ""

    def _type_of(self, flows: list[Flow]) -> Any:
        names = list(dict.fromkeys(flow.type_name for flow in flows))
        whole = self._given[flows[0].source]
        is_whole = len(shapes.variants(whole)) <= len(names) or not self._taken
        if is_whole and all(flow.source == flows[0].source for flow in flows):
            return whole
        return self._union(names)

    def _union(self, names: list[str]) -> Any:
        if len(names) == 1:
            return self._named.get(names[0], (Any,))[0]
        members = []
        for name in names:
            kind, tag = self._named.get(name, (Any, name))
            members.append(Annotated[kind, Declared(tag, name, getattr(kind, "__name__", None))])
        return Union[tuple(members)]  # noqa: UP007
