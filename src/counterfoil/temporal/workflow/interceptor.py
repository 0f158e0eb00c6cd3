"""Gives every workflow its signals and query, and labels the activities that are commands."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from temporalio import workflow
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.common import RawValue
from temporalio.converter import PayloadConverter
from temporalio.worker import (
    ExecuteWorkflowInput,
    HandleQueryInput,
    HandleSignalInput,
    StartActivityInput,
    StartLocalActivityInput,
    WorkflowInboundInterceptor,
    WorkflowOutboundInterceptor,
)

from counterfoil.core.definition import Definition
from counterfoil.temporal import wire
from counterfoil.temporal.workflow.details import parked_details, summary
from counterfoil.temporal.workflow.steps import OpenSteps

Start = TypeVar("Start", StartActivityInput, StartLocalActivityInput)


def interceptor_class(commands: Mapping[str, Definition]) -> type[WorkflowInboundInterceptor]:
    """`commands` are the worker's own, by activity name."""
    return type("CounterfoilInterceptor", (_Inbound,), {"commands": commands})


def likely_id(definition: Definition, args: Sequence[Any]) -> str | None:
    """The id to show. The activity works it out again, and reports a bad key."""
    try:
        return definition.command_id(args)
    except Exception:
        return None


class _Inbound(WorkflowInboundInterceptor):
    commands: ClassVar[Mapping[str, Definition]]

    def init(self, outbound: WorkflowOutboundInterceptor) -> None:
        # Any later, and a user's dynamic handler would swallow early signals.
        self._steps = OpenSteps()
        super().init(_Outbound(outbound, self._steps, self.commands))

    async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
        try:
            return await self.next.execute_workflow(input)
        except workflow.ContinueAsNewError:
            await self._steps.inbox.bequeath()
            raise

    async def handle_signal(self, input: HandleSignalInput) -> None:
        try:
            await self.next.handle_signal(input)
        except workflow.ContinueAsNewError:
            await self._steps.inbox.bequeath()
            raise

    async def handle_query(self, input: HandleQueryInput) -> Any:
        result = await self.next.handle_query(input)
        # Added to the answer, so that the user's own current details are never touched.
        if input.query == "__temporal_workflow_metadata" and isinstance(result, RawValue):
            if not (ours := parked_details(self._steps.entries())):
                return result
            converter = PayloadConverter.default
            metadata = converter.from_payload(result.payload, WorkflowMetadata)
            metadata.current_details = f"{metadata.current_details}\n\n{ours}".lstrip("\n")
            return RawValue(converter.to_payload(metadata))
        return result


class _Outbound(WorkflowOutboundInterceptor):
    def __init__(
        self,
        next: WorkflowOutboundInterceptor,
        steps: OpenSteps,
        commands: Mapping[str, Definition],
    ) -> None:
        super().__init__(next)
        self._steps = steps
        self._commands = commands

    def start_activity(self, input: StartActivityInput) -> workflow.ActivityHandle[Any]:
        return self.next.start_activity(self._labelled(input))

    def start_local_activity(self, input: StartLocalActivityInput) -> workflow.ActivityHandle[Any]:
        return self.next.start_local_activity(self._labelled(input))

    def _labelled(self, input: Start) -> Start:
        header, self._steps.header = self._steps.header, None
        if header is None:
            definition = self._commands.get(input.activity)
            if definition is None:
                return input
            label = likely_id(definition, input.args) or definition.name
            header = {"step": self._steps.name_step(label)}
            input.summary = summary(label, input.summary)
        input.headers = {**input.headers, wire.HEADER: wire.json_payload(header)}
        return input
