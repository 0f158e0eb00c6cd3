"""Checks a step's `undo`, and adds it to the step's plan."""

from counterfoil.connectors import ConfigError
from counterfoil.connectors.framework.provider import Operation, find_operation
from counterfoil.connectors.framework.undos import choose
from counterfoil.core.definition import definition_of
from counterfoil.pipeline.check.bindings import find_provider, report_config
from counterfoil.pipeline.check.scope import Command, NameScope
from counterfoil.pipeline.parse.model import StepSection
from counterfoil.pipeline.parse.problems import Location, quote
from counterfoil.pipeline.plan import CommandPlan


def plan_function_undo(
    scope: NameScope, step: StepSection, at: Location, command: Command, plan: CommandPlan
) -> None:
    """The undo of a `@command` is the one that its code declares."""
    definition, asked, where = definition_of(command), step.undo, (*at, "undo")
    if definition.undo is not None:
        plan["undo"] = definition.undo.name
    if asked is None or not step.has_undo:
        return
    name = quote(definition.name)
    if definition.undo is None:
        scope.report.error(where, f"the command {name} has no undo", "Declare one with its .undo.")
    elif asked.operation not in (None, definition.undo.name, definition.undo.fn.__name__):
        message = f"the undo of {name} is {quote(definition.undo.fn.__name__)}"
        scope.report.error(where, message, "Name that one, or write `undo: true`.")
    elif asked.config or asked.again:
        message = f"the options of the undo of {name} belong in its code"
        scope.report.error(where, message, "Write `undo: true`.")


def plan_operation_undo(
    scope: NameScope, step: StepSection, at: Location, write: Operation, plan: CommandPlan
) -> None:
    """The undo of an operation is another operation of the same binding."""
    if (asked := step.undo) is None or not step.has_undo:
        return
    operation = plan["operation"]
    setting = {"operation": asked.operation, "config": asked.config, "again": asked.again}
    try:
        choice = choose(write, setting)
    except ConfigError as error:
        report_config(error, at, scope.report)
        return
    try:
        provider = find_provider(operation["provider"], operation["provider_version"])
        find_operation(provider, choice.operation, asked.operation_version).check(asked.config)
    except ConfigError as error:
        report_config(error, (*at, "undo"), scope.report)
        return
    operation["undo"] = setting | {
        "operation": choice.operation,
        "version": asked.operation_version,
    }
    plan["undo"] = f"{plan['name']}.undo"
