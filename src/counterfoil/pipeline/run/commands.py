"""Runs a command step: works out its id and its input, and hands them to the engine."""

import dataclasses
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from temporalio import activity

from counterfoil.core import typed_json
from counterfoil.core.decoding import DecodeError, decode
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import CommandConflict
from counterfoil.core.fingerprint import canonical, fingerprint
from counterfoil.core.record import BackoffSchedule
from counterfoil.core.typed_json import labels, values
from counterfoil.core.typed_json.validators import adapter
from counterfoil.core.values import Backoff, OnDuplicate
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.pipeline import keys, usercode
from counterfoil.pipeline.check.scope import Command
from counterfoil.pipeline.plan import CommandPlan, TypeRef
from counterfoil.pipeline.run.calling import StepCode, command_id, refusing
from counterfoil.pipeline.run.operations import OperationCommands, compared_fields, stored_input
from counterfoil.pipeline.run.recorded import RecordedInputs
from counterfoil.temporal.worker.interceptor import HEADER, run_as_activity
from counterfoil.temporal.worker.runtime import WorkerRuntime


class _PreparedCommand(NamedTuple):
    fn: Command
    definition: Definition
    key: Any
    # This is the JSON of the command's first argument.
    argument: Any
    # This tells whether a record's first argument describes the same write.
    matches: Callable[[Any], bool]


class CommandSteps:
    def __init__(self, runtime: WorkerRuntime, operations: OperationCommands) -> None:
        self._runtime = runtime
        self._operations = operations
        self._recorded = RecordedInputs(runtime.engine)

    async def prepare(
        self, code: StepCode, plan: CommandPlan, value: Any
    ) -> tuple[_PreparedCommand, str]:
        """The step's command and input, and the id of its write."""
        prepare = self._prepare_operation if "operation" in plan else self._prepare_function
        with refusing(f"{plan['name']} was not run, as its input is refused"):
            step = prepare(code, plan, value)
            return step, await self._command_id(plan, value, step.key)

    async def run(self, code: StepCode, plan: CommandPlan, value: Any) -> Any:
        step, id = await self.prepare(code, plan, value)
        definition = dataclasses.replace(
            step.definition,
            on_duplicate=OnDuplicate(plan["on_duplicate"] or step.definition.on_duplicate),
            backoff=_backoff(plan["attempts"]) if "attempts" in plan else step.definition.backoff,
        )
        info = activity.info()
        converter = self._runtime.engine.codec.converter((info.namespace, info.workflow_id))
        # The next step reads the output's JSON as its own type, so the engine need not decode it.
        HEADER.set(HEADER.get()._replace(untyped=True))

        async def send(argument: Any) -> Any:
            if "operation" in plan:
                argument = argument | {"id": id}
            sent = [argument, plan["config"]] if "config" in plan else [argument]
            given = CommandInput(definition, converter, list(map(typed_json.json_payload, sent)))
            return await run_as_activity(self._runtime, step.fn, given, command_id=id)

        try:
            result = await send(step.argument)
        except CommandConflict:
            # The engine compares inputs by the command's types. The step's types may show that they
            # are equal after all, and then the recorded input is sent, which cannot conflict.
            recorded = await self._recorded.of_command(id)
            if not (recorded and step.matches(recorded[0])):
                raise
            result = await send(recorded[0])
        with refusing(f"{id} succeeded, but its output cannot go to the next step"):
            kind = definition.output_type or Any
            if not result.payload.metadata.get("encoding", b"").startswith(b"json/"):
                return code.dump(decode(converter, [result.payload], [kind])[0], kind)
            output = code.labelled(json.loads(result.payload.data), kind)
            return code.labelled(output, code.type(plan["gives"])) if "gives" in plan else output

    async def _command_id(self, plan: CommandPlan, value: Any, key: Any) -> str:
        """Return the id for `key`, or that of a record which has the key in an older form."""
        id = command_id(plan, key)
        for spelled in keys.spellings(
            labels.bare(value), plan["key"], plan.get("decimals", ()), key
        ):
            with suppress(DecodeError):
                if await self._recorded.of_command(other := command_id(plan, spelled)) is not None:
                    return other
        return id

    def _prepare_function(self, code: StepCode, plan: CommandPlan, value: Any) -> _PreparedCommand:
        name, commands = plan["name"], self._runtime.commands
        # A run may outlive its step in the file, and then only the plan knows the command.
        if name not in commands and "function" in plan:
            code.trust.require(plan["function"], is_command=True)
            found = usercode.resolve(plan["function"])
            if definition_of(found).name == name:
                commands[name] = found
        definition = definition_of(fn := self._runtime.command(name))
        kind = code.argument_type(plan["takes"], definition.arg_types[0] or Any)
        definition = dataclasses.replace(
            definition,
            arg_types=(kind, *definition.arg_types[1:]),
            output_type=definition.output_type
            or (code.type(plan["gives"]) if "gives" in plan else None),
        )
        argument = code.argument(value, plan["takes"], kind)
        return _PreparedCommand(
            fn,
            definition,
            code.key(plan, value, kind),
            labels.tagged(argument),
            lambda recorded: keys.means_the_same(recorded, argument, plan.get("decimals", ())),
        )

    def _prepare_operation(self, code: StepCode, plan: CommandPlan, value: Any) -> _PreparedCommand:
        name, operation, takes = plan["name"], plan["operation"], plan["takes"]
        fn = self._operations.command(name, operation)
        if name not in self._runtime.commands:  # The step is no longer in the file.
            self._runtime.commands[name] = self._operations.for_lookups(name, operation)
        stated, kind = code.type(takes), self._operations.input_type(operation)
        argument = code.argument(value, takes, kind)
        extra, spellings = {}, [argument]
        if "python" in takes:
            spellings.append(code.respelled(argument, takes))
            if kind != stated:
                # The step's type selects the fields to send, and may generate some afresh each
                # time. So a digest of the step's input is stored, by which to recognize a repeat.
                argument = spellings[-1]
                extra = {"sent": fingerprint(canonical(labels.tagged(value), str))}
        call = stored_input(operation, labels.tagged(argument)) | extra

        def typed_fields(stored: dict[str, Any]) -> dict[str, Any]:
            return compared_fields(stored) | {"input": typed_input(code, stored["input"], takes)}

        def matches(recorded: Any) -> bool:
            with suppress(LookupError, TypeError):
                if compared_fields(recorded | {"input": call["input"]}) == compared_fields(call):
                    return bool(extra and recorded.get("sent") == extra["sent"]) or any(
                        keys.means_the_same(recorded["input"], one, plan.get("decimals", ()))
                        for one in spellings
                    )
            return False

        definition = dataclasses.replace(definition_of(fn), fingerprint=typed_fields)
        return _PreparedCommand(fn, definition, code.key(plan, value), call, matches)


def typed_input(code: StepCode, value: Any, ref: TypeRef) -> Any:
    """An operation's input in the types of the step's fields, in which 10.0 equals 10.00."""
    stated = code.type(ref)
    with suppress(DecodeError):
        labelled = values.label(value, stated, guess=True)
        if labels.tagged(labelled) == labels.bare(labelled):
            typed = values.read(value, stated, guess=True)
            return adapter(stated).dump_python(
                typed, by_alias=True, exclude_unset="declared" in ref, warnings=False
            )
    return value  # Only the JSON has the tags that tell two variants apart.


def _backoff(attempts: int) -> BackoffSchedule:
    default = Backoff()
    first, longest = default.initial.total_seconds(), default.maximum.total_seconds()
    return BackoffSchedule(attempts, first, default.factor, longest)
