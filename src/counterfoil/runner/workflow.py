"""The workflow that sends one slice of a file."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.worker import (
    ExecuteWorkflowInput,
    Interceptor,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
)

from counterfoil.common.text import message_of
from counterfoil.core.definition import Definition
from counterfoil.core.errors import CommandFailed, InvalidCommand
from counterfoil.core.plain_json import Arguments
from counterfoil.temporal import wire
from counterfoil.temporal.messages import take_arguments
from counterfoil.temporal.workflow.budget import history_is_full
from counterfoil.temporal.workflow.chunks import Converted
from counterfoil.temporal.workflow.execute import Execution
from counterfoil.temporal.workflow.many import run_many

WORKFLOW = "counterfoil.run"
# The reasons of a whole slice must fit in one payload. They are cut shorter if they do not.
_REASON_BYTES, _SHORT_REASON_BYTES, _RESULT_BYTES = 500, 100, 1_500_000

# A row's attempt number if it succeeded, and else its problem. None means that the history was
# full before the row was sent, so it goes in the next slice.
RowAnswer = int | dict[str, Any] | None


@workflow.defn(name=WORKFLOW, sandboxed=False)
class Slice:
    """Runs the command for each row of a slice, and does not wait for rows that park."""

    definition: Definition

    @workflow.run
    async def run(self, packed: RawValue) -> RawValue:
        head, parts = wire.unpack_json(packed)
        source = iter(parts)
        sent: Sequence[Arguments]
        if "widths" in head:
            sent = [take_arguments(source, width) for width in head["widths"]]
        else:
            sent = wire.lines_in(parts)
        answers = await run_many(
            self.definition,
            map(Converted, sent),
            concurrency=head["concurrency"],
            timeout=timedelta(seconds=head["timeout"]),
            park_for=timedelta(0),
        )
        result = _packed(answers, _REASON_BYTES)
        fits = len(result.payload.data) <= _RESULT_BYTES
        return result if fits else _packed(answers, _SHORT_REASON_BYTES)


def _packed(answers: list[Execution[Any] | Exception], reason_bytes: int) -> RawValue:
    rows = [_problem(a, reason_bytes) if isinstance(a, Exception) else a.attempt for a in answers]
    return wire.compress(wire.pack(rows, []))


def _problem(error: Exception, reason_bytes: int) -> RowAnswer:
    if history_is_full() and isinstance(error, InvalidCommand):
        return None
    reason = message_of(error)
    facts: dict[str, Any] = {}
    if isinstance(error, CommandFailed):
        reason, facts = error.reason, {"state": str(error.state), "attempt": error.attempt}
    cut = reason.encode()[:reason_bytes].decode(errors="ignore")
    return facts | {"reason": cut if cut == reason else f"{cut}…"}


class SliceInterceptor(Interceptor):
    """Hands each slice its command, so that no history has to name a module to import."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition

    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        definition = self._definition

        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                workflow.instance().definition = definition
                return await super().execute_workflow(input)

        return Inbound
