"""The checks that need the file alone. Nothing is imported, built or resolved here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from counterfoil.pipeline.parse.declared import Declarations, read_types, simple, unalias
from counterfoil.pipeline.parse.model import Await, PipelineFile, Policy, Step
from counterfoil.pipeline.parse.problems import Location, Report, fold, nearest, quote, suggest
from counterfoil.pipeline.parse.sections import Section, read_section

MAX_STEPS = 200
TRANSPORTS = ("interaction-api", "webhook", "kafka")

_IN_A_SERVICE = "Do it in a `service` step."
_FROM_A_FILE = "Give the inputs to `counterfoil run`."
_IN_A_COMMAND = "Write the output in a command step."
_LACKING = {
    "aspects": ("aspects", _IN_A_SERVICE),
    "materialization": ("field materialization", "Pass the value, or its URL."),
    "queries": ("captured queries", _IN_A_SERVICE),
    "sources": ("object sources", _FROM_A_FILE),
    "publish": ("object targets", _IN_A_COMMAND),
    "pipelines": ("nested pipelines", "List their steps in place, or hand off."),
    "blockBindings": ("blocks", "List their steps in place."),
    "httpPayloads": ("HTTP payload boundaries", "Pass the value, or its URL."),
}
_LACKING_IN_STEPS = {
    "pipeline": ("nested pipelines", "List their steps in place, or hand off."),
    "execution": ("remote execution", _IN_A_SERVICE),
    "paging": ("paging", "Split the input into several runs."),
    "batchSize": ("batching", "Remove it: a MANY_TO_ONE step gets all the items."),
    "batchTimeoutMs": ("batching", "Remove it: a MANY_TO_ONE step gets all the items."),
    **dict.fromkeys(
        ("query", "capture", "callables", "negativeCacheTtl"), ("captured queries", _IN_A_SERVICE)
    ),
}
_CODE_KEYS = ("service", "operator", "delegate")
_COMMAND_KEYS = (
    *("command", "operation", "using", "connector", "commandIdGenerator", "key"),
    *("duplicatePolicy", "policy", "config"),
)


@dataclass(frozen=True)
class Structure:
    file: PipelineFile
    types: Declarations
    # Steps with no error of their own, which are worth checking against code.
    sound: frozenset[int]


def check_structure(data: dict[str, Any], report: Report) -> Structure:
    file = read_section(PipelineFile, data, report)
    types = read_types(file, report)
    _top_level(file, report)
    _boundaries(file, report)
    _note_java(file, report)
    if len(file.steps) > MAX_STEPS:
        report.error(("steps",), f"over {MAX_STEPS} steps", "Split it with a checkpoint.")
        return Structure(file, types, frozenset())
    sound: set[int] = set()
    names: dict[str, Location] = {}
    for index, step in enumerate(file.steps):
        at = ("steps", index)
        if not report.refused(at):
            check = _StepCheck(file, step, at, report)
            check.name(names)
            if check.kind():
                sound.add(index)
    _chain(file, types, report)
    return Structure(file, types, frozenset(sound))


def refuse_synchronous(extra: dict[str, Any], at: Location, report: Report) -> bool:
    """Refuses TPF's `pipeline.orchestrator.mode=SYNC`, however it is nested. True if a mode."""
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


def _given(section: Section) -> dict[str, Any]:
    """The keys that the file sets, as it spells them."""
    fields = type(section).model_fields
    names = (name for name in fields if name in section.model_fields_set)
    return {fields[name].alias or name: getattr(section, name) for name in names}


def _top_level(file: PipelineFile, report: Report) -> None:
    for key, value in (file.model_extra or {}).items():
        if key.startswith(("x-", ".", "$")) or refuse_synchronous({key: value}, (), report):
            continue
        if close := nearest(key, PipelineFile.spellings(), cutoff=0.8):
            report.error((key,), f"unknown key {quote(key)}", f"Did you mean {quote(close)}?")
        else:
            fix = "Start it with `x-` if it only holds anchors."
            report.add("warning", (key,), f"the key {quote(key)} is not read", fix)
    for key, value in _given(file).items():
        if key == "aspects" and isinstance(value, dict):
            for name, aspect in value.items():
                if not (isinstance(aspect, dict) and aspect.get("enabled") is False):
                    report.unsupported((key, name), f"the aspect {quote(name)}", _IN_A_SERVICE)
        elif key in _LACKING and value:
            report.unsupported((key,), f"{_LACKING[key][0]} (`{key}`)", _LACKING[key][1])
    if "steps" not in file.model_fields_set:
        if not report.refused(("steps",)):
            report.error(("steps",), "the file has no `steps`", "Add a list of steps.")
    elif not file.steps:
        report.unsupported(("steps",), "a pipeline with no steps", "Add a step.")
    for name, connector in file.connectors.items():
        at = ("connectors", name)
        if not connector.provider and not report.refused((*at, "provider")):
            report.error(at, f"the binding {quote(name)} has no `provider`", "Name one.")


def _boundaries(file: PipelineFile, report: Report) -> None:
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


def _note_java(file: PipelineFile, report: Report) -> None:
    found = list(_java_keys(file, ()))
    for index, step in enumerate(file.steps):
        found += _java_keys(step, ("steps", index))
    for name, body in file.types.items():
        found += [(key, ("types", name, key)) for key in ("java", "mappings") if key in body]
    if found:
        keys = ", ".join(dict.fromkeys(key for key, _ in found))
        first = min(report.line(at) for _, at in found)
        report.add("note", first, f"ignored, as they only matter to Java: {keys}")


@dataclass
class _StepCheck:
    file: PipelineFile
    step: Step
    at: Location
    report: Report

    @property
    def title(self) -> str:
        return f"step {quote(self.step.name) if self.step.name else int(self.at[1]) + 1}"

    def error(self, keys: str, message: str, fix: str) -> None:
        at = (*self.at, *keys.split("."))
        # A refused value reads as a missing one here, and has been reported already.
        if not any(self.report.refused(at[:n]) for n in range(3, len(at) + 1)):
            self.report.error(at, f"{self.title} {message}", fix)

    def lacks(self, keys: str, feature: str, fix: str) -> None:
        self.report.unsupported((*self.at, *keys.split(".")), f"{feature}, in {self.title}", fix)

    def name(self, seen: dict[str, Location]) -> None:
        step = self.step
        if not step.name or not step.slug:
            self.error("name", "has no `name`", "Give it one with a letter or a digit in it.")
            return
        recorded = step.kind == "await" or step.await_ or step.operation or step.connector
        if recorded and not re.fullmatch(r"[a-z0-9._-]{1,80}", step.slug):
            fix = "Add an `id` of up to 80 ASCII letters, digits and dashes."
            message = f"{self.title} has a name that cannot be part of a record's id"
            self.report.unsupported((*self.at, "name"), message, fix)
        for key, spelling in (("name", step.name), ("id", step.slug)):
            first = seen.setdefault(spelling, self.at)
            if first != self.at:
                line = self.report.line(first)
                self.error(key, f"repeats the name of the step on line {line}", "Rename one.")
                return

    def kind(self) -> bool:
        """Checks what this kind of step needs. True if there is code to check it against."""
        step, given = self.step, _given(self.step)
        if self.report.refused((*self.at, "kind")):
            return False
        if step.using and step.using not in self.file.connectors:
            fix = suggest(step.using, self.file.connectors, "Declare it under `connectors`.")
            if not self.report.refused(("connectors", step.using)):
                self.error("using", f"uses the unknown binding {quote(step.using)}", fix)
        if step.kind in ("query", "remote"):
            self.lacks("kind", f"{step.kind} steps", _IN_A_SERVICE)
            return False
        if isinstance(step.operation, dict):
            self.lacks("operation", "an operation chosen at run time", "Name the operation.")
            return False
        for key in given:
            if key in _LACKING_IN_STEPS:
                self.lacks(key, f"{_LACKING_IN_STEPS[key][0]} (`{key}`)", _LACKING_IN_STEPS[key][1])
        if step.pipeline or step.execution:
            return False
        if step.kind != "await" and (step.await_ is None or step.kind == "command"):
            if step.timeout:
                self.error("timeout", "has a `timeout`", "Set it in the runtime settings.")
            for key in ("idempotencyKeyFields", "idempotency"):
                if key in given:
                    self.error(key, f"has `{key}` but is no await", "A command takes `key`.")
        if step.keep_input and step.cardinality not in ("ONE_TO_ONE", "SIDE_EFFECT"):
            self.error("keepInput", "keeps its input, so must be ONE_TO_ONE", "Remove one.")
        if step.kind == "command":
            return self._command(given)
        if stray := [key for key in _COMMAND_KEYS if given.get(key)]:
            self.error(stray[0], f"has `{stray[0]}` but is no command", "Add `kind: command`.")
            return False
        return self._await_step(given) if step.kind == "await" else self._ordinary(given)

    def _command(self, given: dict[str, Any]) -> bool:
        step = self.step
        if step.cardinality != "ONE_TO_ONE":
            fix = "One command makes one write: split the input in a step before it."
            self.error("cardinality", f"is a command, so ONE_TO_ONE, not {step.cardinality}", fix)
        forms = [key for key in ("command", "operation", "connector", *_CODE_KEYS) if key in given]
        if len(forms) > 1:
            self.error(forms[1], f"has `{forms[0]}` beside `{forms[1]}`", "Keep one of them.")
        elif step.command and step.using:
            self.error("using", "has `using` beside `command`", "`using` goes with `operation`.")
        elif step.operation and not step.using:
            self.error("using", "has an `operation` but no `using`", "Name its binding.")
        elif step.connector and not (step.connector.provider and step.connector.operation):
            self.error("connector", "needs `provider` and `operation` in `connector`", "Add them.")
        elif not (step.command or step.operation or step.connector):
            fix = "Give `command`, or `operation` and `using`."
            self.error("command", "names nothing to run", fix)
        if step.key and step.command_id_generator:
            self.error("key", "has `key` beside `commandIdGenerator`", "Keep one of them.")
        elif not (step.key or step.command_id_generator or self.report.refused((*self.at, "key"))):
            fix = "Add it, or `key: [field]`, so that a repeat can be recognised."
            self.error("commandIdGenerator", "has no `commandIdGenerator`", fix)
        if step.command and step.config:
            self.lacks("config", "`config` for a plain command", "Move it into the function.")
        if step.await_:
            self.lacks("await", "an await on a command", "Follow it with a `kind: await` step.")
        return len(forms) == 1

    def _ordinary(self, given: dict[str, Any]) -> bool:
        forms = [key for key in _CODE_KEYS if key in given]
        if len(forms) > 1:
            self.error(forms[1], f"has `{forms[0]}` beside `{forms[1]}`", "Keep one of them.")
        elif not forms and self.step.await_ and not self.step.await_.operation_output.type:
            self.error("kind", "has `await` but no code to run first", "Add `kind: await`.")
        elif not forms and (self.step.gives or self.step.takes):
            self.lacks("service", "a step whose code is generated", "Add a `service`.")
        elif not forms:
            self.error("service", "names nothing to run", "Give `service`, `operator` or `kind`.")
        if self.step.await_:
            self._await(self.step.await_)
        return len(forms) == 1

    def _await_step(self, given: dict[str, Any]) -> bool:
        if self.step.code:
            self.error("kind", "is an await and also names code", "Remove `kind`, or the code.")
        wait = self.step.await_ or Await()
        per_item = fold(wait.dispatch.get("mode")) == "peritem"
        if self.step.cardinality != "ONE_TO_ONE" and not (
            self.step.cardinality == "MANY_TO_MANY" and per_item
        ):
            self.lacks("cardinality", "one await for many items", "Make it ONE_TO_ONE.")
        self._await(wait)
        return not self.step.code

    def _await(self, wait: Await) -> None:
        step = self.step
        if step.timeout and wait.timeout and step.timeout != wait.timeout:
            self.error("await.timeout", "has two timeouts", "Keep one of them.")
        elif not (step.timeout or wait.timeout or self.report.refused((*self.at, "timeout"))):
            self.error("await.timeout", "has no `timeout`", "Add one, such as `timeout: PT30M`.")
        keys = (step.idempotency_key_fields, step.idempotency.fields, wait.idempotency.fields)
        if len({tuple(fields) for fields in keys if fields}) > 1:
            self.error("idempotencyKeyFields", "has two lists of key fields", "Keep one of them.")
        if not wait.correlation.strategy:
            fix = "Use one of: interactionId, businessKey, signedResumeToken."
            self.error("await.correlation.strategy", "has no `await.correlation.strategy`", fix)
        elif wait.correlation.strategy == "businessKey" and not any(keys):
            fix = "Add `idempotencyKeyFields`."
            self.error("await.correlation.strategy", "correlates by a key that it lacks", fix)
        for key in ("callback", "accepts", "output"):
            if getattr(wait, key):
                self.lacks(f"await.{key}", f"`await.{key}`", "Use a `kind: await` step.")
        kind, binding = wait.transport.type, wait.transport.using
        if not kind:
            if not wait.callback:
                fix = f"Use one of: {', '.join(TRANSPORTS)}."
                self.error("await.transport.type", "has no `await.transport.type`", fix)
        elif transport_of(wait) is None:
            fix = suggest(kind, TRANSPORTS)
            if nearest(kind, TRANSPORTS, cutoff=0.8):
                self.error("await.transport.type", f"has the unknown transport {quote(kind)}", fix)
            else:
                self.lacks("await.transport.type", f"the transport {quote(kind)}", fix)
        if binding and binding not in self.file.connectors:
            fix = suggest(binding, self.file.connectors, "Declare it under `connectors`.")
            self.error("await.transport.using", f"uses the unknown binding {quote(binding)}", fix)


def transport_of(wait: Await) -> str | None:
    return next((t for t in TRANSPORTS if fold(t) == fold(wait.transport.type)), None)


def policy_of(step: Step) -> Policy:
    return step.policy or (step.connector and step.connector.policy) or Policy()


def _chain(file: PipelineFile, types: Declarations, report: Report) -> None:
    """Each step must take what the one before it gives, by name."""
    given, source = file.contract.input, "the pipeline's `contract` takes"
    routed = False  # after a union, TPF sends each item to the steps that accept its variant
    for index, step in enumerate(file.steps):
        at = ("steps", index, "inputTypeName" if step.input_type_name else "input")
        variants = {
            simple(v) for v in types.get(unalias(given or "", types), {}).get("variants", ())
        }
        routed |= bool(variants)
        differs = given and step.takes and unalias(given, types) != unalias(step.takes, types)
        partial = step.accepts and variants - {unalias(name, types) for name in step.accepts}
        if (differs and (routed or step.accepts)) or (partial and given not in step.accepts):
            feature = f"routing by a union's variant, in step {quote(step.name)}"
            report.unsupported(at, feature, "Take the whole union, and branch in the code.")
        elif differs:
            report.error(
                at,
                f"step {quote(step.name)} takes {quote(step.takes)}, but {source} {quote(given)}",
                "Make them the same type, or put a step between them.",
            )
        if step.terminal and index < len(file.steps) - 1 and not routed:
            fix = "Remove `terminal`, or the steps after it."
            report.error(("steps", index, "terminal"), "a terminal step is not the last", fix)
        if step.passes_input_on:
            given = given or step.takes
        else:
            given, source = step.gives, f"step {quote(step.name)} gives"
        # A block's types are not in this file, and may be unions.
        routed |= bool(step.pipeline) or (given or "").startswith("<")
    promised = file.contract.output
    if promised and given and not routed and unalias(promised, types) != unalias(given, types):
        message = f"the `contract` promises {quote(promised)}, but {source} {quote(given)}"
        report.error(("contract", "output"), message, "Make them the same type.")
