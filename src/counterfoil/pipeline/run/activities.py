"""The activities that run a plan's steps. Each gets its part of the plan from the history.

The last argument of a step's activity is the plan's version. It is absent if the plan has none.
"""

from collections.abc import Callable, Mapping
from typing import Any, cast

from temporalio import activity
from temporalio.exceptions import ApplicationError

from counterfoil.core.decoding import DecodeError
from counterfoil.core.typed_json import labels
from counterfoil.pipeline import plan as plans
from counterfoil.pipeline import usercode
from counterfoil.pipeline.loading import Loaded
from counterfoil.pipeline.parse.model import slug
from counterfoil.pipeline.parse.problems import quote, suggest
from counterfoil.pipeline.plan import CommandPlan, KeySearch, ProjectorPlan, ServicePlan, TypeRef
from counterfoil.pipeline.run.calling import StepCode, call, collect, refusing
from counterfoil.pipeline.run.commands import CommandSteps
from counterfoil.pipeline.run.operations import OperationCommands
from counterfoil.pipeline.run.recorded import RecordedInputs
from counterfoil.pipeline.run.trust import Trust
from counterfoil.temporal.worker.runtime import WorkerRuntime


class PipelineActivities:
    def __init__(
        self,
        pipelines: Mapping[str, Loaded],
        runtime: WorkerRuntime,
        operations: OperationCommands,
        trust: Trust,
    ) -> None:
        self._pipelines = pipelines
        self._commands = CommandSteps(runtime, operations)
        self._recorded = RecordedInputs(runtime.engine)
        self._code = {
            None: StepCode(trust, labelled=False),
            plans.LABELLED: StepCode(trust, labelled=True),
        }

    def all(self) -> list[Callable[..., Any]]:
        steps: list[Callable[..., Any]] = [self.service, self.command, self.project, self.answer]
        return [self.begin, *steps, self.identify, self.find]

    @activity.defn(name=plans.BEGIN)
    async def begin(self, name: str, value: Any, handed_off: bool) -> dict[str, Any]:
        """Puts this worker's definition of the pipeline into the run's history."""
        if (loaded := self._pipelines.get(slug(name))) is None:
            message = f"This worker has no pipeline {quote(name)}. {suggest(name, self._pipelines)}"
            # A handoff is made once, so its run waits for a worker that has the pipeline.
            raise ApplicationError(message, type="UnknownPipeline", non_retryable=not handed_off)
        planned = loaded.planned
        code = self._code[planned.plan.get("version")]
        with refusing(f"The input of {name} is refused"):
            if labels.any_in(value):
                raise DecodeError("it holds a key that is reserved for the pipeline's own use")
            if handed_off and planned.mapper:
                mapper = code.function(planned.mapper, "map")
                given = code.read(code.admit(value, mapper.takes), {}, mapper.takes[0])
                value = code.dump(await call(mapper, given), mapper.gives)
            value = code.admit(value, planned.input_types)
        if "version" in planned.plan:
            # A 0.1 worker expects the key "input". It fails its workflow task without it, so a
            # newer worker takes the run.
            return {"plan": planned.plan, "labelled": value}
        return {"plan": planned.plan, "input": labels.tagged(value)}

    @activity.defn(name=plans.SERVICE)
    async def service(self, given: dict[str, Any], value: Any, version: int | None = None) -> Any:
        plan, code = cast(ServicePlan, given), self._code[version]
        with refusing(f"The input of {plan['function']} is refused"):
            function = code.function(plan["function"], "process")
            if plan["many_in"]:
                kind = usercode.element(function.takes[0])
                argument = [code.read(item, plan["takes"], kind) for item in value]
            else:
                argument = code.read(value, plan["takes"], function.takes[0])
        result = await call(function, argument)
        with refusing(f"The output of {plan['function']} is refused"):
            if not plan["many_out"]:
                return code.write(result, function.gives, plan["gives"])
            kind = usercode.element(function.gives)
            return [code.write(item, kind, plan["gives"]) for item in await collect(result)]

    @activity.defn(name=plans.COMMAND)
    async def command(self, given: dict[str, Any], value: Any, version: int | None = None) -> Any:
        return await self._commands.run(self._code[version], cast(CommandPlan, given), value)

    @activity.defn(name=plans.IDENTIFY)
    async def identify(self, given: dict[str, Any], value: Any, version: int) -> str:
        """The id of a command step's write, which a saga must know before that is sent."""
        code, plan = self._code[version], cast(CommandPlan, given)
        return (await self._commands.prepare(code, plan, value))[1]

    @activity.defn(name=plans.PROJECT)
    async def project(
        self, given: dict[str, Any], request: Any, answer: Any, version: int | None = None
    ) -> Any:
        plan, code = cast(ProjectorPlan, given), self._code[version]
        with refusing(f"A value of {plan['function']} is refused"):
            function = code.function(plan["function"], "project", 2)
            request = code.read(request, plan["request"], function.takes[0])
            answer = code.read(answer, plan["answer"], function.takes[1])
            result = await call(function, request, answer)
            return code.write(result, function.gives, plan.get("gives", {}))

    @activity.defn(name=plans.ANSWER)
    async def answer(self, kind: dict[str, Any], answer: Any, version: int) -> Any:
        """Labels an await's answer with its variant, and fills in its empty lists."""
        with refusing("The answer is refused"):
            return self._code[version].output(answer, cast(TypeRef, kind), guess=True)

    @activity.defn(name=plans.FIND)
    async def find(self, search: dict[str, Any], keys: list[list[str]]) -> dict[str, Any] | None:
        return await self._recorded.find(cast(KeySearch, search), keys)
