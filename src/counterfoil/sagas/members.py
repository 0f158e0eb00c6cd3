"""What a saga remembers of each of its steps. This is workflow code."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import Payload

from counterfoil.core.errors import CommandFailed, CommandUndone, CounterfoilError, InvalidCommand
from counterfoil.core.undo_state import Held
from counterfoil.core.values import State
from counterfoil.sagas import messages
from counterfoil.sagas.store_calls import in_store, parts
from counterfoil.temporal.messages import StepHeader
from counterfoil.temporal.workflow.execute import Execution
from counterfoil.temporal.workflow.parking import Again
from counterfoil.temporal.workflow.scope import Joining

Index = int | None
"""An item's place in `execute_many`, or None for the only write of `execute`."""


class SagaStep:
    """One step, and the writes that it has asked for.

    Attributes:
        began: With `ended`, orders the steps of a workflow's sagas.
        to_check: The saga's earlier writes, if the step's claims cannot see to them all.
        mark: What it has left on those writes, to hold back their undos.
        label: The id that the workflow worked out for its only write.
        ids: The id of each write, once a worker has said what it is.
        unidentified: The input of each write that was asked for, and whose id is not known.
        given: The writes whose outputs the step got.
        is_let_go: Whether its saga has failed.
        is_compensated: Whether that saga has also done what it can about the step's writes.
    """

    def __init__(self, joining: Joining, header: StepHeader, began: int) -> None:
        self.command, self.undo, _, self.local, self.task_queue, _ = joining
        self.header = header
        self.began = began
        self.ended: float = math.inf
        self.to_check: list[Held] = []
        self.mark: str | None = None
        self.label: str | None = None
        self.ids: dict[Index, str] = {}
        self.unidentified: dict[Index, Sequence[Payload]] = {}
        self.given: dict[Index, None] = {}
        self.is_let_go = self.is_compensated = False

    def held(self, index: Index) -> Held:
        step = self.header.step or ""
        return Held(self.ids[index], step if index is None else f"{step}/{index}")

    async def check_earlier(self) -> None:
        writes, self.to_check = self.to_check, []
        if writes:
            # A reset to before this point changes the workflow's random numbers. The new run then
            # cannot remove this mark, just as it does not know what this step went on to send.
            self.mark = workflow.uuid4().hex
        for part in parts(writes):
            await in_store(messages.CHECK, [part, self.mark], "Check the saga's writes")

    def sending_one(self, args: Sequence[Any], label: str | None, is_id: bool) -> None:
        self.label = label
        if label is not None and is_id:
            self.ids[None] = label
        else:
            self.unidentified[None] = workflow.payload_converter().to_payloads(args)

    def sending(self, items: Iterable[tuple[int, Sequence[Payload]]]) -> None:
        if self.is_let_go:
            raise saga_has_failed(self.command)
        self.unidentified.update(item for item in items if item[0] not in self.ids)

    def answered(self, index: Index, answer: Any) -> None:
        if isinstance(answer, Again | InvalidCommand):
            # An earlier try, under another deploy, may still have made a record.
            return
        if isinstance(answer, CounterfoilError):
            # `CommandUndone` may be about an earlier write of the saga.
            names_it = "command_id" in answer.facts and not isinstance(answer, CommandUndone)
            if names_it and index not in self.ids:
                self.identified(index, answer.facts["command_id"])
            if isinstance(answer, CommandFailed) and answer.state is State.SUCCEEDED:
                self.given[index] = None
            return
        if isinstance(answer, Execution) and index not in self.ids:
            self.identified(index, answer.command_id)
        self.given[index] = None
        if self.is_let_go:
            raise saga_has_failed(self.ids[index])

    def identified(self, index: Index, command_id: str | None) -> None:
        self.unidentified.pop(index, None)
        if command_id is not None:
            self.ids[index] = command_id


def saga_has_failed(name: str) -> CommandUndone:
    return CommandUndone(
        f"{name} belongs to a saga that has failed, and is not handed out or sent.",
        {"command_id": name},
    )
