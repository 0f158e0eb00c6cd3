"""Checks that a step has the keys that its kind needs, and none that belong to another kind."""

import re
from dataclasses import dataclass
from typing import Any

from counterfoil.pipeline.parse.model import AwaitSection, PipelineFile, PolicySection, StepSection
from counterfoil.pipeline.parse.problems import (
    Location,
    ProblemReport,
    fold,
    nearest,
    quote,
    suggest,
)

TRANSPORTS = ("interaction-api", "webhook", "kafka")
IN_A_SERVICE = "Do it in a `service` step."
_UNSUPPORTED = {
    "pipeline": ("nested pipelines", "List their steps in place, or hand off."),
    "execution": ("remote execution", IN_A_SERVICE),
    "paging": ("paging", "Split the input into several runs."),
    "batchSize": ("batching", "Remove it: a MANY_TO_ONE step gets all the items."),
    "batchTimeoutMs": ("batching", "Remove it: a MANY_TO_ONE step gets all the items."),
    **dict.fromkeys(
        ("query", "capture", "callables", "negativeCacheTtl"), ("captured queries", IN_A_SERVICE)
    ),
}
_CODE_KEYS = ("service", "operator", "delegate")
_COMMAND_KEYS = (
    *("command", "operation", "using", "connector", "commandIdGenerator", "key"),
    *("duplicatePolicy", "policy", "config"),
)


@dataclass
class StepCheck:
    file: PipelineFile
    step: StepSection
    at: Location
    report: ProblemReport

    @property
    def title(self) -> str:
        return f"step {quote(self.step.name) if self.step.name else int(self.at[1]) + 1}"

    def error(self, keys: str, message: str, fix: str) -> None:
        at = (*self.at, *keys.split("."))
        # A refused value reads as a missing one here, and has been reported already.
        if not any(self.report.refused(at[:n]) for n in range(3, len(at) + 1)):
            self.report.error(at, f"{self.title} {message}", fix)

    def unsupported(self, keys: str, feature: str, fix: str) -> None:
        self.report.unsupported((*self.at, *keys.split(".")), f"{feature}, in {self.title}", fix)

    def check_name(self, seen: dict[str, Location]) -> None:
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
                self.error(
                    key,
                    f"repeats the name of the step on line {line}",
                    "Rename the one that has not run yet.",
                )
                return

    def check_kind(self) -> bool:
        """Checks what this kind of step needs, and returns whether its code can be checked."""
        step, given = self.step, self.step.given()
        if self.report.refused((*self.at, "kind")):
            return False
        if step.using and step.using not in self.file.connectors:
            fix = suggest(step.using, self.file.connectors, "Declare it under `connectors`.")
            if not self.report.refused(("connectors", step.using)):
                self.error("using", f"uses the unknown binding {quote(step.using)}", fix)
        if step.kind in ("query", "remote"):
            self.unsupported("kind", f"{step.kind} steps", IN_A_SERVICE)
            return False
        if isinstance(step.operation, dict):
            self.unsupported("operation", "an operation chosen at run time", "Name the operation.")
            return False
        for key in given:
            if key in _UNSUPPORTED:
                self.unsupported(key, f"{_UNSUPPORTED[key][0]} (`{key}`)", _UNSUPPORTED[key][1])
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
        if step.has_undo:
            self.error("undo", "has an `undo` but is no command", "Only `undo: skip` fits here.")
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
        if step.await_:
            self.unsupported(
                "await", "an await on a command", "Follow it with a `kind: await` step."
            )
        return len(forms) == 1

    def _ordinary(self, given: dict[str, Any]) -> bool:
        forms = [key for key in _CODE_KEYS if key in given]
        if len(forms) > 1:
            self.error(forms[1], f"has `{forms[0]}` beside `{forms[1]}`", "Keep one of them.")
        elif not forms and self.step.await_ and not self.step.await_.operation_output.type:
            self.error("kind", "has `await` but no code to run first", "Add `kind: await`.")
        elif not forms and (self.step.gives or self.step.takes):
            self.unsupported("service", "a step whose code is generated", "Add a `service`.")
        elif not forms:
            self.error("service", "names nothing to run", "Give `service`, `operator` or `kind`.")
        if self.step.await_:
            self._await(self.step.await_)
        return len(forms) == 1

    def _await_step(self, given: dict[str, Any]) -> bool:
        if self.step.code:
            self.error("kind", "is an await and also names code", "Remove `kind`, or the code.")
        wait = self.step.await_ or AwaitSection()
        per_item = fold(wait.dispatch.get("mode")) == "peritem"
        if self.step.cardinality != "ONE_TO_ONE" and not (
            self.step.cardinality == "MANY_TO_MANY" and per_item
        ):
            self.unsupported("cardinality", "one await for many items", "Make it ONE_TO_ONE.")
        self._await(wait)
        return not self.step.code

    def _await(self, wait: AwaitSection) -> None:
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
                self.unsupported(f"await.{key}", f"`await.{key}`", "Use a `kind: await` step.")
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
                self.unsupported("await.transport.type", f"the transport {quote(kind)}", fix)
        if binding and binding not in self.file.connectors:
            fix = suggest(binding, self.file.connectors, "Declare it under `connectors`.")
            self.error("await.transport.using", f"uses the unknown binding {quote(binding)}", fix)


def transport_of(wait: AwaitSection) -> str | None:
    return next((t for t in TRANSPORTS if fold(t) == fold(wait.transport.type)), None)


def policy_of(step: StepSection) -> PolicySection:
    return step.policy or (step.connector and step.connector.policy) or PolicySection()
