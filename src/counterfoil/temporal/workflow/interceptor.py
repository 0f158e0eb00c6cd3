"""Gives every workflow the library's signals and query, and labels activities that are commands."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from temporalio import workflow
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.common import RawValue
from temporalio.converter import (
    PayloadConverter,
    WithSerializationContext,
    WorkflowSerializationContext,
)
from temporalio.worker import (
    HandleQueryInput,
    Interceptor,
    StartActivityInput,
    StartLocalActivityInput,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)

from counterfoil.core.definition import Definition
from counterfoil.core.nested import holds_iterator
from counterfoil.core.typed_converter import quickened
from counterfoil.temporal import sdk_internals, wire
from counterfoil.temporal.messages import StepHeader
from counterfoil.temporal.workflow.details import parked_details, summary
from counterfoil.temporal.workflow.scope import require_no_saga
from counterfoil.temporal.workflow.steps import OpenSteps

Start = TypeVar("Start", StartActivityInput, StartLocalActivityInput)

_RETRY_ON_A_TIMER = timedelta(milliseconds=1)


class StepsInterceptor(Interceptor):
    """`commands` are the worker's own, whose plain activities then show their command ids."""

    def __init__(self, commands: Iterable[Definition], *, shadow: bool = False) -> None:
        by_activity = {definition.activity_name: definition for definition in commands}
        settings = {"commands": by_activity, "shadow": shadow}
        self._inbound = type("CounterfoilInterceptor", (_Inbound,), settings)

    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        return self._inbound


def likely_id(definition: Definition, args: Sequence[Any]) -> str | None:
    """The id to show, if it can be told here. The activity works it out, and reports a bad key."""
    try:
        # A key function could use up an iterator before it has been sent.
        if callable(definition.key) and holds_iterator(args):
            return None
        return definition.command_id(args)
    except Exception:
        return None


class _Inbound(WorkflowInboundInterceptor):
    commands: ClassVar[Mapping[str, Definition]]
    shadow: ClassVar[bool]

    def init(self, outbound: WorkflowOutboundInterceptor) -> None:
        # Any later, and a user's dynamic handler would swallow early signals.
        self._steps = OpenSteps()
        super().init(_Outbound(outbound, self._steps, self.commands, self.shadow))

    async def handle_query(self, input: HandleQueryInput) -> Any:
        result = await self.next.handle_query(input)
        # Our details are added to the answer, so that the user's own are never overwritten.
        if input.query == sdk_internals.METADATA_QUERY and isinstance(result, RawValue):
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
        shadow: bool,
    ) -> None:
        super().__init__(next)
        self._steps = steps
        self._commands = commands
        self._shadow = shadow

    def start_activity(self, input: StartActivityInput) -> workflow.ActivityHandle[Any]:
        return self.next.start_activity(self._prepared(input))

    def start_local_activity(self, input: StartLocalActivityInput) -> workflow.ActivityHandle[Any]:
        as_before = self._shadow and self._steps.starting is None
        input = self._prepared(input)
        is_enforced = wire.HEADER in input.headers and not as_before
        ours = is_enforced or input.activity.startswith("counterfoil.")
        if ours and input.local_retry_threshold is None:
            # Retries inside the worker would go on while it stops, and keep it from ever stopping.
            input.local_retry_threshold = _RETRY_ON_A_TIMER
        return self.next.start_local_activity(input)

    def _prepared(self, input: Start) -> Start:
        starting, self._steps.starting = self._steps.starting, None
        if starting is not None:
            # A step that parks starts its activity again, and must send the same bytes each time.
            if starting.sent is None and (converter := self._portable_converter) is not None:
                starting.sent = [RawValue(payload) for payload in converter.to_payloads(input.args)]
            input.args = input.args if starting.sent is None else starting.sent
            input.headers = starting.header.added_to(input.headers)
        elif (definition := self._commands.get(input.activity)) is not None:
            require_no_saga(definition.name)
            label = likely_id(definition, input.args) or definition.name
            untyped = input.ret_type is None or None
            header = StepHeader(self._steps.name_step(label), untyped=untyped)
            input.summary = summary(label, input.summary)
            input.headers = header.added_to(input.headers)
        return input

    @cached_property
    def _portable_converter(self) -> PayloadConverter | None:
        converter = workflow.payload_converter()
        return quickened(converter) if _is_portable(converter) else None


def _is_portable(converter: PayloadConverter) -> bool:
    """Whether the converter gives the same payloads for a workflow as for its activities."""
    if not isinstance(converter, WithSerializationContext):
        return True
    return converter.with_context(WorkflowSerializationContext("default", "")) is converter
