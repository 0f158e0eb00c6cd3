"""Adds to a worker the local activity through which tools read the store, and their interceptor."""

from temporalio import activity
from temporalio.worker import (
    Interceptor,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)

from counterfoil.agents.conversation import OUTCOMES_ACTIVITY, CarryOver
from counterfoil.agents.replies import UNSETTLED, outcome_of
from counterfoil.core.values import State
from counterfoil.store.protocol import EffectStore, Filter, read
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.runtime import WorkerRuntime

_PAGE = 100
_NOT_MADE = [state for state in State if state is not State.SUCCEEDED]


class AgentsFeature(Feature):
    def add_workflow_code(self, parts: WorkerParts) -> None:
        parts.interceptors.append(_Interceptor())

    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        parts.local_activities.append(_Outcomes(runtime.engine.store).read)


class _Interceptor(Interceptor):
    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        return _Inbound


class _Inbound(WorkflowInboundInterceptor):
    def init(self, outbound: WorkflowOutboundInterceptor) -> None:
        super().init(CarryOver(outbound))


class _Outcomes:
    def __init__(self, store: EffectStore) -> None:
        self._store = store

    @activity.defn(name=OUTCOMES_ACTIVITY)
    async def read(self, command: str, ids: list[str]) -> dict[str, str]:
        """See `read_outcomes`. One page of unsettled records is enough to stop a call."""
        found: dict[str, str] = {}
        ours = Filter(_NOT_MADE, command, activity.info().workflow_id)
        after = None
        while page := await self._store.find(ours, after, _PAGE):
            found = {r.id: str(outcome_of(r)) for r in page if outcome_of(r) in UNSETTLED}
            if found or len(page) < _PAGE:
                break
            after = page[-1].id
        for id in ids:
            if (record := await read(self._store, id)) is not None:
                found[id] = str(outcome_of(record))
        return found
