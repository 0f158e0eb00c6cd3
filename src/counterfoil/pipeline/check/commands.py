"""Checks that a step can run a `@command`: its parameters, its types and the step's policy."""

import inspect
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from counterfoil.connectors import Guarantees
from counterfoil.connectors.framework.config import read_config
from counterfoil.connectors.framework.guarantees import Policy
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import definition_of
from counterfoil.core.typed_json import values
from counterfoil.pipeline.check.bindings import policy_config
from counterfoil.pipeline.check.scope import Command, NameScope
from counterfoil.pipeline.check.step_keys import policy_of
from counterfoil.pipeline.check.type_fit import json_schema
from counterfoil.pipeline.parse.model import StepSection
from counterfoil.pipeline.parse.problems import Location, quote


def check_command(
    scope: NameScope, step: StepSection, at: Location, command: Command
) -> tuple[Any, Any]:
    """Returns the types of the command's input and output, or `Any` after reporting a problem."""
    definition, where = definition_of(command), (*at, "command")
    window = definition.resend_within
    offered = Guarantees(
        resend_within=timedelta(seconds=window) if window else None,
        lookup=definition.lookup is not None,
    )
    for problem in read_config(Policy, policy_config(policy_of(step))).unmet(offered):
        scope.report.error((*at, "policy", *problem.path), f"policy.{problem}")
    if definition.is_method and not inspect.ismethod(command):
        message = f"the command {quote(definition.name)} is a method with no object"
        scope.report.error(where, message, "Name it on an instance, under `names`.")
    if step.config:
        _check_config(scope, step, at, definition.name, definition.arg_types[1:2])
    unfilled = definition.parameters[2 if step.config else 1 :]
    required = [parameter for parameter in unfilled if parameter.default is parameter.empty]
    if required or not definition.parameters:
        message = f"the command {quote(definition.name)} must take one argument"
        scope.report.error(
            where,
            message,
            "Put its arguments in one dataclass. A second one gets the step's `config`.",
        )
        return Any, Any
    with scope.reporting(where):
        kinds = (definition.arg_types[0] or Any, definition.output_type or Any)
        for kind in kinds:
            json_schema(kind)
        return kinds
    return Any, Any


def _check_config(
    scope: NameScope, step: StepSection, at: Location, name: str, kinds: Sequence[Any]
) -> None:
    where = (*at, "config")
    if not kinds:
        message = f"the command {quote(name)} has no parameter for the step's `config`"
        scope.report.error(where, message, "Give it a second one, such as `config: dict`.")
        return
    with scope.reporting(where):
        json_schema(kinds[0] or Any)
        try:
            values.read(step.config, kinds[0] or Any)
        except DecodeError as error:
            scope.report.error(where, f"`config` is refused: {error}", "Correct it.")
