"""The workflow that runs any pipeline, from the plan in its own history.

Recorded histories replay through this file. Changing which activities it starts, or their order,
needs a new version of the plan.
"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from counterfoil.awaits.rules import Interaction
from counterfoil.awaits.wait import wait_for
from counterfoil.core import ids
from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import CommandConflict
from counterfoil.core.typed_json import labels
from counterfoil.pipeline import keys
from counterfoil.pipeline import plan as plans
from counterfoil.pipeline.plan import AwaitPlan, CheckpointPlan, CommandPlan, PipelinePlan, StepPlan
from counterfoil.sagas.workflow import saga
from counterfoil.temporal.workflow.execute import run_step
from counterfoil.temporal.workflow.handoff import hand_off
from counterfoil.temporal.workflow.scope import leave_saga
from counterfoil.temporal.workflow.steps import OpenSteps

_MAX_CARRIED_BYTES = 1024 * 1024
_SCALAR_KEYS_PATCH = "counterfoil-scalar-keys"
_INTERNAL_TIMEOUT = timedelta(seconds=30)
_CORRELATIONS = {
    "interactionId": "interaction-id",
    "businessKey": "business-key",
    "signedResumeToken": "signed-token",
}


@workflow.defn(name=plans.WORKFLOW)
class PipelineWorkflow:
    @workflow.run
    async def run(self, start: Any) -> Any:
        """Run the pipeline that `start` names, as `{"pipeline": name, "input": value}`."""
        if not (isinstance(start, dict) and isinstance(start.get("pipeline"), str)):
            message = 'Start a pipeline with {"pipeline": NAME, "input": VALUE}.'
            raise ApplicationError(message, non_retryable=True)
        state = start.get("continued") or await _begin(start)
        plan: PipelinePlan = state["plan"]
        items, many = state["items"], state["many"]
        async with saga() if "saga" in plan else nullcontext():
            for index, step in list(enumerate(plan["steps"]))[state["next"] :]:
                # Continue-as-new would complete a saga, and its earlier writes would stay.
                may_continue = index > state["next"] and "saga" not in plan
                if may_continue and workflow.info().is_continue_as_new_suggested():
                    carried = {"plan": plan, "next": index, "items": items, "many": many}
                    if len(json.dumps(carried)) < _MAX_CARRIED_BYTES:
                        workflow.continue_as_new({"pipeline": plan["name"], "continued": carried})
                items = await _StepRun(step, plan).run(items)
                if (service := step.get("service")) and (service["many_in"] or service["many_out"]):
                    many = service["many_out"]
        items = [_with_output_tag(item, plan.get("output_tags", {})) for item in items]
        if checkpoint := plan["checkpoint"]:
            await _publish(checkpoint, items, plan["concurrency"])
        return labels.tagged(items if many else items[0])


async def _begin(start: dict[str, Any]) -> dict[str, Any]:
    begun = await workflow.execute_activity(
        plans.BEGIN,
        args=[start["pipeline"], start.get("input"), "publication" in start],
        start_to_close_timeout=_INTERNAL_TIMEOUT,
        summary=start["pipeline"][:100],
    )
    item = begun["labelled" if "version" in begun["plan"] else "input"]
    return {"plan": begun["plan"], "next": 0, "items": [item], "many": False}


def _refusal(message: str) -> ApplicationError:
    return ApplicationError(message, type=plans.REFUSED, non_retryable=True)


def _with_output_tag(item: Any, tags: dict[str, str]) -> Any:
    label, value = labels.split(item)
    return (
        labels.attach(label._replace(tag=tags.get(label.names[0])), value)
        if label and tags
        else item
    )


async def _gather_all(work: Iterable[Awaitable[Any]]) -> list[Any]:
    """Wait for every item to finish, and only then raise the first failure."""
    results = await asyncio.gather(*work, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _key(item: Any, plan: AwaitPlan | CheckpointPlan, position: int, what: str) -> Any:
    """Return an item's key: its key fields, or else the workflow id and the item's position."""
    if not plan["key"]:
        return f"{hashlib.sha256(workflow.info().workflow_id.encode()).hexdigest()[:24]}-{position}"
    try:
        raw = tuple(keys.field_value(labels.bare(item), name) for name in plan["key"])
        # Release 0.1 failed the run on such a key, and its history must replay that way.
        if any(isinstance(part, bool | float) for part in raw) and not workflow.patched(
            _SCALAR_KEYS_PATCH
        ):
            return raw
        return keys.pick(labels.bare(item), plan["key"], plan.get("decimals", ()))
    except DecodeError as error:
        raise _refusal(f"The input of {what} is refused: {error}.") from None


async def _once_for_key(
    act: Callable[[Any, Any], Awaitable[Any]],
    search: plans.KeySearch,
    plan: AwaitPlan | CheckpointPlan,
    key: Any,
    item: Any,
) -> Any:
    """Call `act(key, value)`, in the form that an existing record has them, if there is one.

    An equal amount or an untagged variant then counts as a repeat, and not as a new key or a
    conflict.
    """
    decimals = plan.get("decimals", ())

    async def find(spellings: list[Any]) -> Any:
        return await workflow.execute_activity(
            plans.FIND, args=[search, spellings], start_to_close_timeout=_INTERNAL_TIMEOUT
        )

    try:
        spellings = keys.spellings(labels.bare(item), plan["key"], decimals, key)
    except ValueError:  # No id can be made of this key, as `act` will report.
        spellings = []
    if spellings and (found := await find(spellings)):
        key = found["key"]
        if keys.means_the_same(found["value"], item, decimals):
            return await act(key, found["value"])
    try:
        return await act(key, labels.tagged(item))
    except CommandConflict:
        # Another run may have just made the record, or release 0.1 may have made it with no tags.
        if not decimals and labels.tagged(item) == labels.bare(item):
            raise
        found = await find([list(ids.key_of(ids.command_id("key", key)))])
        if not (found and keys.means_the_same(found["value"], item, decimals)):
            raise
    return await act(key, found["value"])


async def _publish(checkpoint: CheckpointPlan, items: list[Any], concurrency: int) -> None:
    publication, slots = checkpoint["publication"], asyncio.Semaphore(concurrency)

    async def deliver(position: int, item: Any, target: plans.HandoffTarget) -> None:
        name = target["pipeline"]

        async def start(key: Any, value: Any) -> None:
            await hand_off(
                target["workflow"] or plans.WORKFLOW,
                {"pipeline": name, "input": value, "publication": publication} if name else value,
                key=key,
                name=target["name"],
                task_queue=target["task_queue"],
            )

        search = plans.KeySearch(kind="pipeline" if name else "workflow", name=target["name"])
        async with slots:
            key = _key(item, checkpoint, position, publication)
            await _once_for_key(start, search, checkpoint, key, item)

    await _gather_all(
        deliver(*item, to) for item in enumerate(items) for to in checkpoint["targets"]
    )


class _StepRun:
    """Takes all the items of a run through one step."""

    def __init__(self, plan: StepPlan, pipeline: PipelinePlan) -> None:
        self._plan = plan
        self._in_saga = "saga" in pipeline and "skips_saga" not in plan
        self._slots = asyncio.Semaphore(pipeline["concurrency"])
        # A worker of release 0.1 refuses this last argument, and so never misreads a label.
        self._version = [pipeline["version"]] if "version" in pipeline else []

    async def run(self, items: list[Any]) -> list[Any]:
        if (route := self._plan.get("route")) is None:
            results = [result for group in await self._run_on(items) for result in group]
            return items if self._plan["keep_input"] else results
        taken = {n: item for n, item in enumerate(items) if self._type_of(item) in route["accepts"]}
        # A step that takes just one type needs no tag to know which it has.
        given = [_untagged(item) if len(route["accepts"]) == 1 else item for item in taken.values()]
        groups = dict(zip(taken, await self._run_on(given), strict=True))
        if self._plan["keep_input"]:
            return items
        named = {
            n: [_labelled_as(item, route["gives"]) for item in group] for n, group in groups.items()
        }
        return [result for n, item in enumerate(items) for result in named.get(n, [item])]

    def _type_of(self, item: Any) -> str | None:
        label, _ = labels.split(item)
        if label is None and item is not None:
            raise _refusal(
                f"Step {self._plan['name']!r} takes only some variants, and the variant of its "
                "input is not known. It may come from a record that was stored with no tag."
            )
        return label.names[0] if label else None

    async def _run_on(self, items: list[Any]) -> list[list[Any]]:
        """The outputs for each of the step's calls."""
        plan, groups = self._plan, [[item] for item in items]
        if command := plan.get("command"):
            groups = [
                [out] for out in await _gather_all(self._command(command, item) for item in items)
            ]
        if service := plan.get("service"):
            inputs = [items] if service["many_in"] else items
            outputs = await _gather_all(
                self._activity(plans.SERVICE, service, given) for given in inputs
            )
            groups = outputs if service["many_out"] else [[output] for output in outputs]
        items = [item for group in groups for item in group]
        if len(items) > plans.MAX_ITEMS:
            raise _refusal(f"Step {plan['name']!r} gave over {plans.MAX_ITEMS:,} items in all.")
        if wait := plan.get("wait"):
            answers = iter(await _gather_all(self._wait(wait, *item) for item in enumerate(items)))
            groups = [[next(answers) for _ in group] for group in groups]
        return groups

    async def _wait(self, wait: AwaitPlan, position: int, item: Any) -> Any:
        search = plans.KeySearch(kind="await", name=self._plan["id"])
        key = _key(item, wait, position, self._plan["name"])
        answer = await _once_for_key(partial(self._open_await, wait), search, wait, key, item)
        if wait["projector"] is not None:
            return await self._activity(plans.PROJECT, wait["projector"], item, answer)
        if self._version and "answer" in wait:
            return await self._activity(plans.ANSWER, wait["answer"], answer)
        return answer

    async def _open_await(self, wait: AwaitPlan, key: Any, payload: Any) -> Any:
        async def send(opened: Interaction) -> None:
            body = {
                "id": opened.id,
                "token": opened.token,
                "callback_url": opened.callback_url,
                "deadline": opened.deadline.isoformat(),
                "payload": payload,
            }
            if wait["transport"] == "kafka":
                body = {"id": opened.id, "key": opened.id, "value": body}
            assert wait["request"] is not None
            await self._command(wait["request"], body)

        return await wait_for(
            self._plan["id"],
            wait["schema"],
            key=key,
            timeout=timedelta(seconds=wait["timeout"]),
            request=send if wait["request"] else None,
            payload=payload,
            assignee=wait["assignee"],
            tenant=wait["tenant"],
            correlation=_CORRELATIONS[wait["correlation"]],
            transport=wait["transport"],
        )

    async def _activity(self, name: str, *args: Any) -> Any:
        async with self._slots:
            await OpenSteps.current().budget.reserve(len(json.dumps(args)))
            return await workflow.execute_activity(
                name,
                args=[*args, *self._version],
                start_to_close_timeout=timedelta(seconds=self._plan["timeout"]),
                retry_policy=RetryPolicy(maximum_attempts=self._plan["attempts"]),
                summary=self._plan["name"][:100],
            )

    async def _command(self, command: CommandPlan, value: Any) -> Any:
        park_for = self._plan["park_for"]
        if not self._in_saga:
            # Each command runs in a task of its own, so this affects no other step.
            leave_saga()
        command_id = await self._activity(plans.IDENTIFY, command, value) if self._in_saga else None
        async with self._slots:
            return await run_step(
                plans.COMMAND,
                [command, value, *self._version],
                name=command["name"],
                label=command_id,
                label_is_id=True,
                undo=command.get("undo"),
                timeout=timedelta(seconds=self._plan["timeout"]),
                park_for=None if park_for is None else timedelta(seconds=park_for),
            )


def _untagged(item: Any) -> Any:
    label, value = labels.split(item)
    return labels.attach(label._replace(tag=None), value) if label else item


def _labelled_as(item: Any, name: str | None) -> Any:
    """Label `item` with its step's output type, by which later steps take or skip it."""
    if name is None:
        return item
    label, value = labels.split(item)
    classes = [other for other in label.names if other != name] if label else []
    return labels.attach(labels.Label([name, *classes], []), value)
