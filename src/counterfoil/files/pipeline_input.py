"""Turns a row into a pipeline's input."""

from typing import Any

from counterfoil.awaits.tagged_schemas import with_tagged_forms
from counterfoil.common.text import trimmed
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.fingerprint import canonical, fingerprint
from counterfoil.core.typed_json import labels, values
from counterfoil.engine.inputs.reading import meaning
from counterfoil.files import BadRow, Row
from counterfoil.files.arguments import Checked
from counterfoil.files.coercion import RowCoercer
from counterfoil.files.schemas import adapter_for, schema_of
from counterfoil.pipeline.keys import with_amounts
from counterfoil.pipeline.loading import Loaded
from counterfoil.pipeline.run.calling import StepCode, command_id
from counterfoil.pipeline.run.commands import typed_input
from counterfoil.pipeline.run.trust import Trust
from counterfoil.temporal import wire


class PipelineRows:
    """Checks a row as the first step will: against its types, and for its key."""

    def __init__(self, loaded: Loaded, reading: dict[str, Any]) -> None:
        self._types = loaded.planned.input_types
        self._code = StepCode(Trust(loaded.paths, ()), labelled="version" in loaded.planned.plan)
        step = loaded.planned.plan["steps"][0]
        # A step that some rows skip cannot give every row its id.
        self._first = None if "route" in step else step.get("command")
        plain = self._first and "operation" not in self._first
        self._definition = definition_of(loaded.planned.commands[0]) if plain else None
        kind = next(iter(self._types), None)
        [schema], shared = schema_of([adapter_for(kind)])
        self._coercer = RowCoercer(with_tagged_forms(schema | shared, kind), **reading)
        key = self._first["key"] if self._first else []
        self.fields = self._coercer.fields or [name.split(".")[0] for name in key]

    def check(self, row: Row) -> Checked:
        value = self._coercer.shape(row)
        try:
            identity, digest = self._identify(self._code.admit(value, self._types))
        except DecodeError as error:
            raise BadRow(row.line, trimmed(str(error), 300)) from None
        except InvalidCommand as error:
            raise BadRow(row.line, error.message) from None
        return Checked(identity, digest, [value], [wire.json_payload(value)])

    def _identify(self, value: Any) -> tuple[str, str]:
        """The row's id, and a digest that differs between two rows whose inputs would conflict."""
        plan, code, definition = self._first, self._code, self._definition
        if plan is None:
            return digest_of(labels.tagged(value)), ""
        annotated = (definition and definition.arg_types[0]) or Any
        kind = code.argument_type(plan["takes"], annotated)
        argument = code.argument(value, plan["takes"], kind)
        meant = labels.tagged(argument)
        if definition and (definition.fingerprint or meant == labels.bare(argument)):
            args = [values.read(argument, kind), *([plan["config"]] if "config" in plan else [])]
            meant = meaning(definition, definition.complete(args))
            meant = meant if definition.fingerprint else meant[0]
        elif not definition:
            meant = typed_input(code, meant, plan["takes"])
        digest = fingerprint(canonical(with_amounts(meant, plan.get("decimals", ())), str))
        return command_id(plan, code.key(plan, value, kind)), digest


def digest_of(value: Any) -> str:
    return fingerprint(canonical(value, str)).removeprefix("v1:")[:24]
