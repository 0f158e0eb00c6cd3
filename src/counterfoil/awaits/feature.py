"""Adds awaits to a worker."""

from typing import Any

from temporalio import workflow
from temporalio.worker import (
    ExecuteWorkflowInput,
    HandleSignalInput,
    Interceptor,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)

from counterfoil.awaits.activity import AwaitActivity
from counterfoil.awaits.inbox import Inbox
from counterfoil.awaits.service import AwaitService
from counterfoil.awaits.tokens import Tokens
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.runtime import WorkerRuntime


class AwaitsFeature(Feature):
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def add_workflow_code(self, parts: WorkerParts) -> None:
        parts.interceptors.append(_InboxInterceptor())

    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        service = AwaitService(runtime.client, runtime.engine, self.tokens)
        parts.local_activities.append(AwaitActivity(service).visit)
        parts.loops.append(service.sweep)


class _InboxInterceptor(Interceptor):
    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        return _Inbound


class _Inbound(WorkflowInboundInterceptor):
    def init(self, outbound: WorkflowOutboundInterceptor) -> None:
        # The handlers are set first, or a user's dynamic handler would swallow early signals.
        self._inbox = Inbox()
        super().init(outbound)

    async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
        try:
            return await self.next.execute_workflow(input)
        except workflow.ContinueAsNewError:
            await self._inbox.carry_over_answers()
            raise

    async def handle_signal(self, input: HandleSignalInput) -> None:
        try:
            await self.next.handle_signal(input)
        except workflow.ContinueAsNewError:
            await self._inbox.carry_over_answers()
            raise
