"""The activities that run a plan's steps. Each gets its part of the plan from the history."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from temporalio import activity
from temporalio.exceptions import ApplicationError

from counterfoil.connectors import ConfigError
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.record import BackoffSchedule
from counterfoil.core.values import Backoff, OnDuplicate
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.pipeline import plan as plans
from counterfoil.pipeline import usercode
from counterfoil.pipeline.check.scope import Command
from counterfoil.pipeline.loading import Loaded
from counterfoil.pipeline.parse.model import slug
from counterfoil.pipeline.parse.problems import quote, suggest
from counterfoil.pipeline.plan import CommandPlan, ProjectorPlan, ServicePlan
from counterfoil.pipeline.run.calling import Code, call, collect
from counterfoil.pipeline.run.operations import OperationCommands, meaning, stored_input
from counterfoil.pipeline.usercode import CodeError
from counterfoil.temporal.worker.interceptor import run_as_activity
from counterfoil.temporal.worker.runtime import WorkerRuntime


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except DecodeError as misfit:
        raise ApplicationError(f"{what}: {misfit}.", type="Misfit", non_retryable=True) from None
    except (CodeError, ConfigError) as error:
        # Retryable, since another worker or the next deploy may have the code.
        message = f"This run's definition names code that this worker cannot use: {error}"
        raise ApplicationError(message, type="MissingCode") from None


class Activities:
    def __init__(
        self,
        pipelines: Mapping[str, Loaded],
        runtime: WorkerRuntime,
        operations: OperationCommands,
        code: Code,
    ) -> None:
        self._pipelines = pipelines
        self._runtime = runtime
        self._operations = operations
        self._code = code

    def all(self) -> list[Callable[..., Any]]:
        return [self.begin, self.service, self.command, self.project]

    @activity.defn(name=plans.BEGIN)
    async def begin(self, name: str, value: Any, handed_off: bool) -> dict[str, Any]:
        """Puts this worker's definition of the pipeline into the run's history."""
        if (loaded := self._pipelines.get(slug(name))) is None:
            message = f"This worker has no pipeline {quote(name)}. {suggest(name, self._pipelines)}"
            # A handoff is made once, so its run waits for a worker that has the pipeline.
            raise ApplicationError(message, type="UnknownPipeline", non_retryable=not handed_off)
        values = self._code.values
        with _refusing(f"The input of {name} is refused"):
            if handed_off and loaded.planned.mapper:
                mapper = self._code.function(loaded.planned.mapper, "map")
                value = values.write(
                    await call(mapper, values.read(value, mapper.takes[0])), mapper.gives
                )
            for kind in loaded.planned.input_types:
                values.read(value, kind)
        return {"plan": loaded.planned.plan, "input": value}

    @activity.defn(name=plans.SERVICE)
    async def service(self, given: dict[str, Any], value: Any) -> Any:
        plan, code = cast(ServicePlan, given), self._code
        with _refusing(f"The input of {plan['function']} is refused"):
            function = code.function(plan["function"], "process")
            if plan["many_in"]:
                kind = usercode.element(function.takes[0])
                argument = [code.read(item, plan["takes"], kind) for item in value]
            else:
                argument = code.read(value, plan["takes"], function.takes[0])
        result = await call(function, argument)
        with _refusing(f"The output of {plan['function']} is refused"):
            if not plan["many_out"]:
                return code.write(result, function.gives, plan["gives"])
            kind = usercode.element(function.gives)
            return [code.write(item, kind, plan["gives"]) for item in await collect(result)]

    @activity.defn(name=plans.PROJECT)
    async def project(self, given: dict[str, Any], request: Any, answer: Any) -> Any:
        plan, code = cast(ProjectorPlan, given), self._code
        with _refusing(f"A value of {plan['function']} is refused"):
            function = code.function(plan["function"], "project", 2)
            request = code.read(request, plan["request"], function.takes[0])
            answer = code.read(answer, plan["answer"], function.takes[1])
            return code.values.write(await call(function, request, answer), function.gives)

    @activity.defn(name=plans.COMMAND)
    async def command(self, given: dict[str, Any], value: Any) -> Any:
        plan = cast(CommandPlan, given)
        prepare = self._operation if "operation" in plan else self._plain
        with _refusing(f"{plan['name']} was not run, as its input is refused"):
            fn, declared, argument, command_id = prepare(plan, value)
        definition = dataclasses.replace(
            declared,
            on_duplicate=OnDuplicate(plan["on_duplicate"] or declared.on_duplicate),
            backoff=_backoff(plan["attempts"]) if "attempts" in plan else declared.backoff,
        )
        info = activity.info()
        converter = self._runtime.engine.codec.converter((info.namespace, info.workflow_id))
        sent = CommandInput(definition, converter, converter.to_payloads([argument]), [argument])
        output = (await run_as_activity(self._runtime, fn, sent, command_id=command_id)).output
        with _refusing(f"{command_id} succeeded, but its output cannot go to the next step"):
            return self._code.values.write(output, declared.output_type or Any)

    def _plain(self, plan: CommandPlan, value: Any) -> tuple[Command, Definition, Any, str]:
        name, code = plan["name"], self._code
        if name not in self._runtime.commands and "function" in plan:  # it has left the file
            code.trust.require(plan["function"], is_command=True)
            found = usercode.resolve(plan["function"])
            if definition_of(found).name == name:
                self._runtime.commands[name] = found
        definition = definition_of(fn := self._runtime.command(name))
        argument = code.read(value, plan["takes"], definition.arg_types[0] or Any)
        return fn, definition, argument, code.command_id(plan, value, argument)

    def _operation(self, plan: CommandPlan, value: Any) -> tuple[Command, Definition, Any, str]:
        name, operation, code = plan["name"], plan["operation"], self._code
        fn = self._operations.command(name, operation)
        if name not in self._runtime.commands:  # it has left the file
            self._runtime.commands[name] = self._operations.for_lookups(name, operation)

        def typed_meaning(stored: dict[str, Any]) -> dict[str, Any]:
            # As the step's type, for which "10.0" and "10.00" are one amount.
            typed = code.plain(stored["input"], plan["takes"], as_json=False)
            return meaning(stored) | {"input": typed}

        command_id = code.command_id(plan, value, value)
        argument = stored_input(command_id, operation, code.plain(value, plan["takes"]))
        definition = dataclasses.replace(definition_of(fn), fingerprint=typed_meaning)
        return fn, definition, argument, command_id


def _backoff(attempts: int) -> BackoffSchedule:
    usual = Backoff()
    first, longest = usual.initial.total_seconds(), usual.maximum.total_seconds()
    return BackoffSchedule(attempts, first, usual.factor, longest)
