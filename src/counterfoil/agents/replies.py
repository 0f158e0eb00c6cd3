"""What a model is told. No text here names a key, or suggests a way around a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic_core import to_json

from counterfoil.core.record import Flag, Record
from counterfoil.core.values import State


class ToolOutcome(StrEnum):
    """What came of one call of a tool.

    Attributes:
        DONE: This call made the write.
        ALREADY_DONE: The write had been made, and was not repeated.
        REFUSED: The write was refused for good.
        FAILED: Nothing was written, and only an operator can have it tried again.
        UNDONE: The write was withdrawn.
        UNKNOWN: Nobody knows whether the write was made.
        IN_PROGRESS: The write has not finished: it is being sent, held back or worked on.
        NEEDS_PERSON: The provider needs a person to act first.
        BLOCKED: The call was not sent, because of an earlier call under another key.
        NOT_APPROVED: A person said no, or nobody answered in time.
        INVALID: The arguments are wrong, and nothing was sent.
    """

    DONE = "DONE"
    ALREADY_DONE = "ALREADY_DONE"
    REFUSED = "REFUSED"
    FAILED = "FAILED"
    UNDONE = "UNDONE"
    UNKNOWN = "UNKNOWN"
    IN_PROGRESS = "IN_PROGRESS"
    NEEDS_PERSON = "NEEDS_PERSON"
    BLOCKED = "BLOCKED"
    NOT_APPROVED = "NOT_APPROVED"
    INVALID = "INVALID"


# A write with one of these outcomes may have been made, or may yet be.
UNSETTLED = frozenset({ToolOutcome.UNKNOWN, ToolOutcome.IN_PROGRESS, ToolOutcome.NEEDS_PERSON})

_BY_STATE = {
    State.PENDING: ToolOutcome.IN_PROGRESS,
    State.DISPATCHING: ToolOutcome.IN_PROGRESS,
    State.ACCEPTED: ToolOutcome.IN_PROGRESS,
    State.SUCCEEDED: ToolOutcome.ALREADY_DONE,
    State.FAILED_RETRYABLE: ToolOutcome.FAILED,
    State.AMBIGUOUS: ToolOutcome.UNKNOWN,
    State.USER_ACTION_REQUIRED: ToolOutcome.NEEDS_PERSON,
    State.DLQ: ToolOutcome.REFUSED,
    State.UNDONE: ToolOutcome.UNDONE,
}

_STOP = "Do not try it again, with these arguments or any others."
_TEXTS = {
    ToolOutcome.DONE: "The action was carried out. Do not repeat it.",
    ToolOutcome.ALREADY_DONE: (
        "The action had already been carried out, so it was not repeated. Do not repeat it."
    ),
    ToolOutcome.REFUSED: f"The action was refused, and was not carried out. {_STOP} Tell the user.",
    ToolOutcome.FAILED: (
        f"The action failed, and was not carried out. {_STOP} Tell the user that staff must look "
        "at it."
    ),
    ToolOutcome.UNDONE: (
        f"The action was withdrawn: it does not stand, or is being reversed. {_STOP} Tell the user."
    ),
    ToolOutcome.UNKNOWN: (
        f"The action may or may not have been carried out. {_STOP} Another try could do it twice. "
        "Tell the user that staff must check it."
    ),
    ToolOutcome.IN_PROGRESS: (
        f"The action has been requested, and has not finished. {_STOP} Another try could do it "
        "twice. Tell the user that it is not confirmed yet."
    ),
    ToolOutcome.NEEDS_PERSON: (
        f"The action is waiting for a person to take a further step. {_STOP} Tell the user."
    ),
    ToolOutcome.BLOCKED: (
        "This call was not sent. An earlier call of this tool may have been carried out, and its "
        f"outcome is not known yet. {_STOP} Tell the user."
    ),
    ToolOutcome.NOT_APPROVED: (
        f"The action needs a person's approval and did not get it, so it was not sent. {_STOP} "
        "Tell the user."
    ),
}


@dataclass(frozen=True)
class ToolReply:
    """The answer to one call of a tool.

    Attributes:
        outcome: What came of the call.
        text: What to give the model. It begins with the outcome.
        command_id: The write's id, if the arguments were valid. The model is not told it.
        output: What the command returned, if this call got its output.
        error: What `execute` or the approval raised, if anything. The model is not told it.
    """

    outcome: ToolOutcome
    text: str
    command_id: str | None = None
    output: Any = None
    error: Exception | None = None


def outcome_of(record: Record) -> ToolOutcome:
    """What is true of a record's write, which its state alone does not always say."""
    if record.state is State.SUCCEEDED and record.unwanted:
        return ToolOutcome.UNDONE
    if record.state is State.SUCCEEDED:
        in_doubt = Flag.CONTRADICTED in record.flags
    else:
        given_up_on = record.state is State.DLQ and record.unknown is not None
        in_doubt = given_up_on or Flag.POSSIBLE_DUPLICATE in record.flags
    return ToolOutcome.UNKNOWN if in_doubt else _BY_STATE[record.state]


def plain(outcome: ToolOutcome, command_id: str, error: Exception | None = None) -> ToolReply:
    return ToolReply(outcome, f"{outcome}: {_TEXTS[outcome]}", command_id, error=error)


def with_output(outcome: ToolOutcome, command_id: str, output: Any) -> ToolReply:
    result = "" if output is None else f" Its result: {as_json(output)}"
    return ToolReply(outcome, f"{outcome}: {_TEXTS[outcome]}{result}", command_id, output)


def differing(outcome: ToolOutcome, command_id: str, error: Exception | None) -> ToolReply:
    """For a call that was not sent, since its write is on record with arguments of its own."""
    text = (
        f"{outcome}: This call was not sent, because the same action was requested earlier. The "
        f"earlier request's arguments apply, and not this call's. {_TEXTS[outcome]}"
    )
    return ToolReply(outcome, text, command_id, error=error)


def earlier_call_was_made(command_id: str) -> ToolReply:
    text = (
        f"{ToolOutcome.BLOCKED}: This call was not sent. The earlier call of this tool, whose "
        "outcome was not known, has turned out to be carried out. Do not repeat it. Tell the user."
    )
    return ToolReply(ToolOutcome.BLOCKED, text, command_id)


def invalid(problems: Sequence[str], error: Exception | None = None) -> ToolReply:
    text = f"{ToolOutcome.INVALID}: This call was not sent, because its arguments are not valid: "
    return ToolReply(ToolOutcome.INVALID, f"{text}{'; '.join(problems)}.", error=error)


def as_json(value: Any) -> str:
    return to_json(value, bytes_mode="base64", fallback=str).decode()
