"""The activities that a saga starts as it ends. This is workflow code.

Recorded histories replay through this file. Changing which activities it starts, or their order,
needs `workflow.patched`.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import FailureError

from counterfoil.common.text import code_span
from counterfoil.core.holders import MAX_BLOCKERS
from counterfoil.core.undo_state import Held
from counterfoil.sagas import messages
from counterfoil.sagas.members import SagaStep
from counterfoil.sagas.messages import LetGo, Standing, UndoStatus, packed, unpacked
from counterfoil.sagas.store_calls import STORE_TIMEOUT, WRITES_AT_ONCE, in_store, parts
from counterfoil.temporal import wire
from counterfoil.temporal.messages import Chunk, DecisionSignal
from counterfoil.temporal.workflow.chunks import CHUNK_BYTES
from counterfoil.temporal.workflow.details import add_section, summary
from counterfoil.temporal.workflow.steps import OpenSteps

WAIT_FOR_A_WORKER = timedelta(seconds=20)
# After any of these limits the workflow goes on, and leaves the undo to the workers' sweep.
_UNDO_OPTIONS: dict[str, Any] = {
    "schedule_to_start_timeout": timedelta(seconds=60),
    "retry_policy": RetryPolicy(maximum_attempts=3),
}

_UNFINISHED = ("undo", "waits")
_AS_OF = "That is how it stood when the workflow last asked. `counterfoil show` has the latest."

add_section(messages.UNDOING, lambda entry: [code_span(entry["next"]), _AS_OF])


class Compensation:
    """Lets go of some steps' writes and undoes them. It lists the unfinished ones as open steps."""

    def __init__(self, steps: Sequence[SagaStep], *, from_all: bool = False) -> None:
        self._steps = sorted(steps, key=lambda step: step.began, reverse=True)
        self._from_all = from_all
        self._marks = [step.mark for step in steps if step.mark]
        self._standing: dict[str, Standing] = {}

    async def run(self) -> list[UndoStatus]:
        """Returns how each write stands, the last first."""
        open_steps = OpenSteps.current()
        # It stays listed afterwards, so that the UI of a closed workflow says what was left.
        open_steps.open.append(self)
        for step in self._steps:
            step.is_let_go = True
        for step in self._steps:
            await _identify_or_go_on(step)
        # What has no undo is stopped first, so that nothing can ship after its refund.
        blocking = {step: await self._blockers(step) for step in self._steps if not step.undo}
        await self._reverse([step for step in self._steps if step.undo], blocking)
        for step in self._steps:
            if step.unidentified:
                await identify(step)
                await self._reverse([step], blocking)
            step.is_compensated = True
        ordered = dict.fromkeys(one for step in self._steps for one in step.ids.values())
        statuses = [
            UndoStatus(*self._standing[one][:3]) for one in ordered if one in self._standing
        ]
        self._standing = {id: one for id, one in self._standing.items() if one.next in _UNFINISHED}
        if not self._standing:
            open_steps.open.remove(self)
        return statuses

    async def _reverse(self, steps: list[SagaStep], blocking: dict[SagaStep, list[Held]]) -> None:
        """Let go of all of `steps` before any undo, so that the store knows if this run ends."""
        due: list[tuple[SagaStep, list[str]]] = []
        for step in steps:
            # A step that ran at the same time counts as a later one.
            later = [
                w for other, held in blocking.items() if other.ended > step.began for w in held
            ]
            behind = due[-1][1][-1] if due else None
            standing = await self._let_go(step, later[: MAX_BLOCKERS + 1], behind)
            if ids := [one.command_id for one in standing if one.next == "undo"]:
                due.append((step, ids))
        for step, ids in due:
            for some in parts(ids):
                await self._undo(step, some)

    async def _blockers(self, step: SagaStep) -> list[Held]:
        """Let go of a step that has no undo, and return those of its writes that may be made."""
        writes = [step.held(index) for index in step.ids]
        standing = list(zip(writes, await self._let_go(step, [], None), strict=True))
        # One write that was made is enough to hold the undos back.
        made = [write for write, one in standing if one.next == "made"]
        return made[:1] or [write for write, one in standing if one.next == "blocks"]

    async def _let_go(
        self, step: SagaStep, blockers: list[Held], behind: str | None
    ) -> list[Standing]:
        standing: list[Standing] = []
        marks = self._marks if step.undo else []
        for writes in parts([step.held(index) for index in step.ids]):
            request = LetGo(writes, step.undo, blockers, behind, self._from_all, marks)
            title = _title("Let go:", step, [write.id for write in writes])
            standing += self._noted(await in_store(messages.LET_GO, request, title))
        return standing

    async def _undo(self, step: SagaStep, ids: list[str]) -> None:
        limit = (step.header.timeout or wire.DEFAULT_TIMEOUT) + 10
        options = _UNDO_OPTIONS | {
            "start_to_close_timeout": timedelta(seconds=2 * limit * len(ids)),
            "summary": _title("Undo:", step, ids),
        }
        if not step.local:
            options["heartbeat_timeout"] = timedelta(seconds=min(limit, 20))
        try:
            self._noted(await _beside(step, messages.UNDO, packed(ids), **options))
        except FailureError:
            workflow.logger.warning("The undo of %s is left to the workers.", step.command)

    def _noted(self, reply: RawValue) -> list[Standing]:
        standing = [Standing(*fields) for fields in unpacked(reply)]
        self._standing |= {one.command_id: one for one in standing}
        return standing

    def describe(self, ids: set[str] | None = None) -> Iterator[dict[str, Any]]:
        for one in self._standing.values():
            if one.next in _UNFINISHED:
                yield {
                    "id": one.command_id,
                    "command": one.command_id.partition(":")[0],
                    "state": messages.UNDOING,
                    "attempt": None,
                    "reason": "",
                    "next": one.waits_for,
                    "automatic": True,
                }

    def wake(self, ids: list[str]) -> None:
        """It waits for no record."""

    def decide(self, signal: DecisionSignal) -> None:
        """Decisions about an undo go to the store."""

    def indexed(self) -> set[tuple[str, str]]:
        return set()


async def _identify_or_go_on(step: SagaStep) -> None:
    """The step may have failed because its workers are down, and that must not stop a refund."""
    if step.local or not (step.undo or step.label):
        await identify(step)
        return
    try:
        await identify(step, WAIT_FOR_A_WORKER)
    except FailureError:
        # If this id is wrong, a claim of the step has still noted the true one on earlier writes.
        if not step.undo and step.unidentified:
            step.identified(None, step.label)


async def identify(step: SagaStep, limit: timedelta | None = None) -> list[str]:
    """Ask a worker for the ids that `step` lacks. Returns why any input has none."""
    problems: list[str] = []
    while step.unidentified:
        inputs: dict[int | None, Sequence[Payload]] = {}
        size = 0
        for index, payloads in step.unidentified.items():
            size += sum(payload.ByteSize() for payload in payloads)
            if inputs and (size > CHUNK_BYTES or len(inputs) >= WRITES_AT_ONCE):
                break
            inputs[index] = payloads
        chunk = Chunk(step.command, 1, list(enumerate(inputs.values()))).pack()
        title = summary(step.command, "Find the id:")
        options: dict[str, Any] = {"start_to_close_timeout": STORE_TIMEOUT, "summary": title}
        options["schedule_to_close_timeout"] = limit
        found = unpacked(await _beside(step, messages.IDENTIFY, chunk, **options))
        for index, (command_id, problem) in zip(inputs, found, strict=True):
            step.identified(index, command_id)
            problems += [problem] if problem else []
    return problems


async def complete(steps: Sequence[SagaStep], *, for_good: bool) -> None:
    """Raise `CommandUndone` unless the writes still stand. With `for_good`, then keep them."""
    given = [step.held(index) for step in steps if step.undo for index in step.given]
    asked = [step.held(index) for step in steps for index in step.ids] if for_good else []
    # Nothing is kept until all are checked, or a saga that then failed could not undo it.
    calls: list[tuple[list[Held], list[Held]]] = [(part, []) for part in parts(given)]
    calls += [([], part) for part in parts(asked)]
    if len(given) + len(asked) <= 2 * WRITES_AT_ONCE:
        calls = [(given, asked)]
    for call in calls:
        await in_store(messages.COMPLETE, call, "Complete the saga")


async def _beside(step: SagaStep, name: str, message: RawValue, **options: Any) -> RawValue:
    """Run an activity where the step's own ran, on a worker that has its command."""
    await OpenSteps.current().budget.reserve(message.payload.ByteSize())
    run: Any = workflow.execute_local_activity
    if not step.local:
        run, options["task_queue"] = workflow.execute_activity, step.task_queue
    reply: RawValue = await run(name, message, result_type=RawValue, **options)
    return reply


def _title(verb: str, step: SagaStep, ids: list[str]) -> str | None:
    return summary(ids[0] if len(ids) == 1 else f"{step.command}: {len(ids)} items", verb)
