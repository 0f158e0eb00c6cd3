"""Checks each step against the code and the providers that it names, and makes the plan."""

from dataclasses import dataclass
from typing import Any

from counterfoil.awaits.tagged_schemas import answer_schema
from counterfoil.common.suggestions import folded
from counterfoil.core.definition import definition_of
from counterfoil.core.typed_json import shapes
from counterfoil.pipeline import usercode
from counterfoil.pipeline.check.bindings import Bindings
from counterfoil.pipeline.check.branches import Branches
from counterfoil.pipeline.check.commands import check_command
from counterfoil.pipeline.check.routing import INPUT
from counterfoil.pipeline.check.scope import Command, NameScope
from counterfoil.pipeline.check.step_keys import transport_of
from counterfoil.pipeline.check.transports import ReplyTopic, plan_request
from counterfoil.pipeline.check.type_fit import json_schema
from counterfoil.pipeline.check.undos import plan_function_undo, plan_operation_undo
from counterfoil.pipeline.parse.model import AwaitSection, ConnectorSection, StepSection
from counterfoil.pipeline.parse.problems import Location, quote
from counterfoil.pipeline.plan import (
    LABELLED,
    AwaitPlan,
    CheckpointPlan,
    CommandPlan,
    PipelinePlan,
    ProjectorPlan,
    RoutePlan,
    ServicePlan,
    StepPlan,
    TypeRef,
)
from counterfoil.pipeline.type_refs import has_repeated_field


@dataclass(frozen=True)
class Planned:
    plan: PipelinePlan
    # An input must fit these types, which are in the order that the first step reads them.
    input_types: tuple[Any, ...]
    mapper: str | None
    commands: tuple[Command, ...]
    replies: tuple[ReplyTopic, ...]
    connectors: dict[str, ConnectorSection]


def _first_known(*kinds: Any) -> Any:
    return next((kind for kind in kinds if kind is not Any), Any)


class Planner:
    """Walks the steps, carrying the type of the value that flows between them."""

    def __init__(self, scope: NameScope) -> None:
        self._scope = scope
        self._bindings = Bindings(scope)
        self._commands: list[Command] = []
        self._replies: list[ReplyTopic] = []
        self._current_type: Any = Any
        self._reads: list[Any] = []
        self._branches = Branches(scope)
        self._needs_labels = False

    def plan(self) -> Planned:
        scope, file = self._scope, self._scope.structure.file
        steps: list[StepPlan] = []
        _, self._current_type = scope.type(("contract", "input"), file.contract.input)
        input_types = [self._current_type]
        self._branches.give(INPUT, self._current_type, file.contract.input)
        for index, step in enumerate(file.steps):
            if index not in scope.structure.valid_steps:
                self._branches.forget(index)
                continue
            self._reads = []
            steps.append(self._step(step, index))
            if index == 0 and "route" in steps[0]:
                input_types = [self._branches.input_type]
            elif index == 0:
                input_types += self._reads
        self._current_type = self._branches.reaching()
        mapper = self._mapper()
        plan = PipelinePlan(
            name=scope.name,
            concurrency=scope.settings.values.concurrency,
            steps=steps,
            checkpoint=self._checkpoint(),
        )
        if tags := self._branches.output_tags():
            plan["output_tags"] = tags
        if any(step.has_undo for step in file.steps):
            plan["saga"] = self._needs_labels = True
        if self._needs_labels or scope.has_variants:
            plan["version"] = LABELLED
        return Planned(
            plan,
            tuple(kind for kind in input_types if kind is not Any),
            mapper,
            tuple(self._commands),
            tuple(self._replies),
            scope.structure.file.connectors,
        )

    def _step(self, step: StepSection, index: int) -> StepPlan:
        scope, at = self._scope, ("steps", index)
        timeout, attempts, park_for = scope.settings.limits(step)
        plan = StepPlan(
            name=step.name or "",
            id=step.slug,
            timeout=timeout.total_seconds(),
            attempts=attempts,
            park_for=park_for.total_seconds() if park_for else None,
            keep_input=step.passes_input_on,
        )
        if step.undo is not None and not step.has_undo:
            plan["skips_saga"] = True
        takes, takes_type = scope.type((*at, "input"), step.input, step.input_type_name)
        gives, gives_type = scope.type((*at, "output"), step.output, step.output_type_name)
        self._current_type, accepted = self._branches.take(index, step, takes_type)
        if accepted and shapes.variants(takes_type):
            # The code need not read the variants that skip it.
            if len(accepted) == 1:
                takes = scope.type(at, accepted[0])[0] if "declared" in takes else {}
        else:
            self._check_input(takes_type, step, at)
        entering = self._current_type
        if step.kind == "command":
            plan["command"] = self._command(step, at, takes)
            if shapes.all_variants(gives_type) and not step.passes_input_on:
                plan["command"]["gives"] = gives
            self._check_output(Any if step.passes_input_on else gives_type, step, at)
        elif step.kind == "await":
            plan["wait"] = self._await(step, at, takes, gives, gives_type)
        elif step.await_:
            where = (*at, "await", "operationOutput")
            pending, pending_type = scope.type(where, step.await_.operation_output.type)
            plan["service"] = self._service(step, at, takes, pending)
            self._check_output(pending_type, step, at)
            plan["wait"] = self._await(step, at, pending, gives, gives_type)
        else:
            plan["service"] = self._service(step, at, takes, {} if step.passes_input_on else gives)
            self._check_output(Any if step.passes_input_on else gives_type, step, at)
        if step.passes_input_on:
            self._branches.pass_on(index, entering)
            name = None
        else:
            name = self._branches.give(index, self._current_type, step.gives)
        if accepted:
            self._needs_labels = True
            plan["route"] = RoutePlan(
                accepts=list(map(folded, accepted)), gives=name and folded(name)
            )
        return plan

    def _check_input(self, kind: Any, step: StepSection, at: Location) -> None:
        what = f"step {quote(step.name)} cannot take its input"
        self._scope.fit(self._current_type, kind, (*at, "input"), what)
        self._reads.append(kind)
        self._current_type = _first_known(kind, self._current_type)

    def _check_output(self, declared: Any, step: StepSection, at: Location) -> None:
        what = f"step {quote(step.name)} does not give its `output`"
        self._scope.fit(self._current_type, declared, (*at, "output"), what)
        self._current_type = _first_known(declared, self._current_type)

    def _service(
        self, step: StepSection, at: Location, takes: TypeRef, gives: TypeRef
    ) -> ServicePlan:
        scope, name = self._scope, step.code or ""
        where = (*at, "service" if step.service else "operator" if step.operator else "delegate")
        many_in, many_out = step.cardinality.startswith("MANY"), step.cardinality.endswith("MANY")
        found = scope.function(name, where, "process")
        argument, result = (found.takes[0], found.gives) if found else (Any, Any)
        argument = usercode.element(argument) if many_in else argument
        result = usercode.element(result) if many_out else result
        if argument is None or result is None:
            verb = "take" if argument is None else "return"
            message = f"step {quote(step.name)} is {step.cardinality}, so its code must {verb} many"
            scope.report.error(where, message, "Annotate it with `list[...]`.")
        elif not many_out and usercode.is_stream(result):
            message = f"step {quote(step.name)} is {step.cardinality}, but its code yields many"
            scope.report.error(where, message, "Add `cardinality: ONE_TO_MANY`.")
            result = Any
        self._check_input(argument or Any, step, at)
        self._current_type = Any
        with scope.reporting(where):
            json_schema(result or Any, written=True)
            self._current_type = result or Any
        return ServicePlan(
            function=scope.path(name), takes=takes, gives=gives, many_in=many_in, many_out=many_out
        )

    def _command(self, step: StepSection, at: Location, takes: TypeRef) -> CommandPlan:
        scope, generator = self._scope, step.command_id_generator
        plan = CommandPlan(
            name=step.slug,
            takes=takes,
            key=step.key,
            generator=generator and scope.path(generator),
            on_duplicate=step.duplicate_policy,
        )
        # The file-wide `attempts` does not apply: retrying a write must be chosen for each step.
        if attempts := scope.settings.of_step(step).attempts:
            plan["attempts"] = attempts
        # The key is read before the operation narrows the input to the fields that it needs.
        keyed = self._current_type
        argument = result = Any
        if step.command:
            argument, result = self._function_command(step, at, plan)
        elif found := self._bindings.of_step(step, at):
            operation, plan["operation"] = found
            plan_operation_undo(scope, step, at, operation, plan)
            argument, result = operation.input_type, operation.output_type
        keyed = _first_known(keyed, argument)
        scope.key_fields(step.key, keyed, (*at, "key"))
        if decimals := shapes.decimal_paths(keyed):
            plan["decimals"] = decimals
        where = (*at, "commandIdGenerator")
        if generator and (function := scope.function(generator, where, "command_id")):
            scope.fit(keyed, function.takes[0], where, "the id generator cannot take the input")
        self._check_input(argument, step, at)
        self._current_type = result
        return plan

    def _function_command(
        self, step: StepSection, at: Location, plan: CommandPlan
    ) -> tuple[Any, Any]:
        """Completes `plan` for a `@command`, and returns the types of its input and its output."""
        if (found := self._scope.command(step.command or "", (*at, "command"))) is None:
            return Any, Any
        command, path = found
        plan["name"] = definition_of(command).name
        if path:
            plan["function"] = path
        if step.config:
            plan["config"] = step.config
        self._commands.append(command)
        plan_function_undo(self._scope, step, at, command, plan)
        return check_command(self._scope, step, at, command)

    def _await(
        self, step: StepSection, at: Location, request: TypeRef, gives: TypeRef, gives_type: Any
    ) -> AwaitPlan:
        scope, wait = self._scope, step.await_ or AwaitSection()
        key = step.idempotency_key_fields or step.idempotency.fields or wait.idempotency.fields
        where = ("await", "idempotency") if wait.idempotency.fields else ("idempotencyKeyFields",)
        scope.key_fields(key, self._current_type, (*at, *where))
        decimals = shapes.decimal_paths(self._current_type)
        answer, answer_type = gives, gives_type
        completion, projector = (*at, "await", "completion"), None
        if wait.completion.type:
            answer, answer_type = scope.type((*completion, "type"), wait.completion.type)
        result = answer_type
        if name := wait.completion.projector:
            projector = ProjectorPlan(function=scope.path(name), request=request, answer=answer)
            if shapes.all_variants(gives_type):
                projector["gives"] = gives
            result = Any
            if found := scope.function(name, (*completion, "projector"), "project", 2):
                what = "the projector cannot take"
                scope.fit(self._current_type, found.takes[0], completion, f"{what} the request")
                if not wait.completion.type:
                    projector["answer"], answer_type = {}, Any
                scope.fit(answer_type, found.takes[1], completion, f"{what} the answer")
                answer_type, result = _first_known(answer_type, found.takes[1]), found.gives
        if answer_type is Any:
            fix = "Declare its type under `types`, or name a Python class."
            message = f"step {quote(step.name)} will take an answer of any shape"
            scope.report.add("warning", (*at, "output"), message, fix)
        self._current_type = result
        self._check_output(gives_type, step, at)
        sent = plan_request(scope, self._bindings, step, at)
        self._replies += sent.replies
        timeout = step.timeout or wait.timeout
        plan = AwaitPlan(
            timeout=timeout.total_seconds() if timeout else 0,
            key=key,
            correlation=wait.correlation.strategy or "",
            transport=transport_of(wait) or "",
            schema=answer_schema(json_schema(answer_type), answer_type),
            assignee=wait.assignee,
            tenant=wait.tenant,
            projector=projector,
            request=sent.command,
        )
        if projector is None and answer:
            plan["answer"] = answer
        self._needs_labels |= has_repeated_field(plan.get("answer", {}))
        self._note_decimals(plan, decimals)
        return plan

    def _note_decimals(self, plan: AwaitPlan | CheckpointPlan, decimals: list[str]) -> None:
        if {*decimals} & {*plan["key"]}:
            self._needs_labels = True
            plan["decimals"] = decimals

    def _checkpoint(self) -> CheckpointPlan | None:
        checkpoint = self._scope.structure.file.output.checkpoint
        if not (checkpoint and checkpoint.publication):
            return None
        key = checkpoint.idempotency_key_fields
        self._scope.key_fields(
            key, self._current_type, ("output", "checkpoint", "idempotencyKeyFields")
        )
        plan = CheckpointPlan(publication=checkpoint.publication, key=key, targets=[])
        self._note_decimals(plan, shapes.decimal_paths(self._current_type))
        return plan

    def _mapper(self) -> str | None:
        subscription = self._scope.structure.file.input.subscription
        if not (subscription and subscription.mapper):
            return None
        at = ("input", "subscription", "mapper")
        if found := self._scope.function(subscription.mapper, at, "map"):
            self._needs_labels |= bool(shapes.all_variants(found.gives))
        return self._scope.path(subscription.mapper)
