"""The workflow that runs any pipeline, from the plan in its own history.

Recorded histories replay through this file. Changing which activities it starts, or their order,
needs `workflow.patched`.
"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Iterable
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from counterfoil.awaits.rules import Interaction
from counterfoil.awaits.wait import wait_for
from counterfoil.core.decoding import DecodeError
from counterfoil.pipeline import plan as plans
from counterfoil.pipeline.plan import AwaitPlan, CheckpointPlan, CommandPlan, Plan, StepPlan
from counterfoil.pipeline.values import pick
from counterfoil.temporal.workflow.execute import run_step
from counterfoil.temporal.workflow.handoff import hand_off

_CARRIED_BYTES = 1024 * 1024
_CORRELATIONS = {
    "interactionId": "interaction-id",
    "businessKey": "business-key",
    "signedResumeToken": "signed-token",
}


@workflow.defn(name=plans.WORKFLOW)
class PipelineWorkflow:
    @workflow.run
    async def run(self, start: Any) -> Any:
        """`start` is `{"pipeline": name, "input": value}`. Many items come back as a list."""
        if not (isinstance(start, dict) and isinstance(start.get("pipeline"), str)):
            message = 'Start a pipeline with {"pipeline": NAME, "input": VALUE}.'
            raise ApplicationError(message, non_retryable=True)
        state = start.get("continued") or await _begin(start)
        plan: Plan = state["plan"]
        items, many = state["items"], state["many"]
        for index, step in list(enumerate(plan["steps"]))[state["next"] :]:
            if index > state["next"] and workflow.info().is_continue_as_new_suggested():
                carried = {"plan": plan, "next": index, "items": items, "many": many}
                if len(json.dumps(carried)) < _CARRIED_BYTES:
                    workflow.continue_as_new({"pipeline": plan["name"], "continued": carried})
            items = await _Step(step, plan["concurrency"]).run(items)
            if (service := step.get("service")) and (service["many_in"] or service["many_out"]):
                many = service["many_out"]
        if checkpoint := plan["checkpoint"]:
            await _publish(checkpoint, items, plan["concurrency"])
        return items if many else items[0]


async def _begin(start: dict[str, Any]) -> dict[str, Any]:
    begun = await workflow.execute_activity(
        plans.BEGIN,
        args=[start["pipeline"], start.get("input"), "publication" in start],
        start_to_close_timeout=timedelta(seconds=30),
        summary=start["pipeline"][:100],
    )
    return {"plan": begun["plan"], "next": 0, "items": [begun["input"]], "many": False}


async def _all(work: Iterable[Awaitable[Any]]) -> list[Any]:
    """One item's failure ends the run only when the others have finished this step."""
    results = await asyncio.gather(*work, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _key(value: Any, fields: list[str], position: int, what: str) -> Any:
    """With no key fields, an item is known by its workflow id and its position."""
    if not fields:
        return f"{hashlib.sha256(workflow.info().workflow_id.encode()).hexdigest()[:24]}-{position}"
    try:
        return pick(value, fields)
    except DecodeError as misfit:
        message = f"The input of {what} is refused: {misfit}."
        raise ApplicationError(message, type="Misfit", non_retryable=True) from None


async def _publish(checkpoint: CheckpointPlan, items: list[Any], concurrency: int) -> None:
    publication, slots = checkpoint["publication"], asyncio.Semaphore(concurrency)

    async def deliver(position: int, item: Any, target: plans.Target) -> None:
        name = target["pipeline"]
        start = {"pipeline": name, "input": item, "publication": publication} if name else item
        async with slots:
            await hand_off(
                target["workflow"] or plans.WORKFLOW,
                start,
                key=_key(item, checkpoint["key"], position, publication),
                name=target["name"],
                task_queue=target["task_queue"],
            )

    await _all(deliver(*item, to) for item in enumerate(items) for to in checkpoint["targets"])


class _Step:
    def __init__(self, plan: StepPlan, concurrency: int) -> None:
        self._plan = plan
        self._slots = asyncio.Semaphore(concurrency)

    async def run(self, entering: list[Any]) -> list[Any]:
        plan, items = self._plan, entering
        if command := plan.get("command"):
            items = await _all(self._command(command, item) for item in items)
        if service := plan.get("service"):
            inputs = [items] if service["many_in"] else items
            items = await _all(self._activity(plans.SERVICE, service, given) for given in inputs)
            if service["many_out"]:
                items = [item for some in items for item in some]
        if len(items) > plans.MAX_ITEMS:
            message = f"Step {plan['name']!r} gave over {plans.MAX_ITEMS:,} items in all."
            raise ApplicationError(message, type="Misfit", non_retryable=True)
        if wait := plan.get("wait"):
            items = await _all(self._wait(wait, *item) for item in enumerate(items))
        return entering if plan["keep_input"] else items

    async def _wait(self, wait: AwaitPlan, position: int, item: Any) -> Any:
        async def send(opened: Interaction) -> None:
            body = {
                "id": opened.id,
                "token": opened.token,
                "callback_url": opened.callback_url,
                "deadline": opened.deadline.isoformat(),
                "payload": item,
            }
            if wait["transport"] == "kafka":
                body = {"id": opened.id, "key": opened.id, "value": body}
            assert wait["request"] is not None
            await self._command(wait["request"], body)

        answer = await wait_for(
            self._plan["id"],
            wait["schema"],
            key=_key(item, wait["key"], position, self._plan["name"]),
            timeout=timedelta(seconds=wait["timeout"]),
            request=send if wait["request"] else None,
            payload=item,
            assignee=wait["assignee"],
            tenant=wait["tenant"],
            correlation=_CORRELATIONS[wait["correlation"]],
            transport=wait["transport"],
        )
        if wait["projector"] is None:
            return answer
        return await self._activity(plans.PROJECT, wait["projector"], item, answer)

    async def _activity(self, name: str, *args: Any) -> Any:
        async with self._slots:
            return await workflow.execute_activity(
                name,
                args=args,
                start_to_close_timeout=timedelta(seconds=self._plan["timeout"]),
                retry_policy=RetryPolicy(maximum_attempts=self._plan["attempts"]),
                summary=self._plan["name"][:100],
            )

    async def _command(self, command: CommandPlan, value: Any) -> Any:
        park_for = self._plan["park_for"]
        async with self._slots:
            return await run_step(
                plans.COMMAND,
                [command, value],
                name=command["name"],
                timeout=timedelta(seconds=self._plan["timeout"]),
                park_for=None if park_for is None else timedelta(seconds=park_for),
            )
