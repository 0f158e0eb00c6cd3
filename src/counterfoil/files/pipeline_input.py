"""Turns a row into a pipeline's input."""

from typing import Any

from temporalio.converter import DataConverter

from counterfoil.common.text import trimmed
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import InvalidCommand
from counterfoil.core.fingerprint import canonical, fingerprint
from counterfoil.engine.inputs.reading import meaning
from counterfoil.files import BadRow, Row
from counterfoil.files.arguments import Checked, adapter_for, schema_of
from counterfoil.files.coercion import RowCoercer
from counterfoil.pipeline.loading import Loaded
from counterfoil.pipeline.run.calling import Code
from counterfoil.pipeline.run.trust import Trust
from counterfoil.temporal import wire


class PipelineRows:
    """Checks a row as the first step will: against its types, and for its key."""

    def __init__(self, loaded: Loaded, converter: DataConverter, reading: dict[str, Any]) -> None:
        self._types = loaded.planned.input_types
        self._code = Code(Trust(loaded.paths, ()))
        self._converter = converter.payload_converter
        self._first = loaded.planned.plan["steps"][0].get("command")
        plain = self._first and "operation" not in self._first
        self._definition = definition_of(loaded.planned.commands[0]) if plain else None
        [schema], shared = schema_of([adapter_for(next(iter(self._types), None))])
        self._shaper = RowCoercer(schema | shared, **reading)
        key = self._first["key"] if self._first else []
        self.fields = self._shaper.fields or [name.split(".")[0] for name in key]

    def check(self, row: Row) -> Checked:
        value = self._shaper.shape(row)
        try:
            for kind in self._types:
                self._code.values.read(value, kind)
            identity, digest = self._identify(value)
        except DecodeError as misfit:
            raise BadRow(row.line, trimmed(str(misfit), 300)) from None
        except InvalidCommand as error:
            raise BadRow(row.line, error.message) from None
        return Checked(identity, digest, [value], [wire.json_payload(value)])

    def _identify(self, value: Any) -> tuple[str, str]:
        plan, code, definition = self._first, self._code, self._definition
        if plan is None:
            return digest_of(value), ""
        if definition is None:
            typed = code.plain(value, plan["takes"], as_json=False)
            return code.command_id(plan, value, value), fingerprint(canonical(typed, str))
        argument = code.read(value, plan["takes"], definition.arg_types[0] or Any)
        meant = meaning(definition, [argument])
        return code.command_id(plan, value, argument), fingerprint(meant)


def digest_of(value: Any) -> str:
    return fingerprint(canonical(value, str)).removeprefix("v1:")[:24]
