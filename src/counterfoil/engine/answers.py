"""Turns a record into what its caller gets: an output or an error."""

import shlex
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload

from counterfoil.core import advice
from counterfoil.core.admission import next_try
from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import CommandFailed, DuplicateCommand
from counterfoil.core.record import Record
from counterfoil.core.values import OnDuplicate, State
from counterfoil.engine.codec import StorageCodec, size_of
from counterfoil.engine.engine import Services
from counterfoil.engine.job import Job
from counterfoil.engine.observer import Repeat
from counterfoil.engine.outcome_codec import decode_error, reason_of

_SOONEST = 0.05


class CommandResult(NamedTuple):
    output: Any
    command_id: str
    attempt: int
    recorded: bool  # the output came from the store, and this run made no call
    payload: Payload | None = None  # the output, if it has been converted already


def require_deliverable(record: Record, limit: int | None) -> str:
    """The sealed output of a success, if Temporal can carry it."""
    if record.output is None:
        reason = record.reason or "its output has been erased"
        raise _undeliverable(record, reason, advice.next_step(record))
    if limit is not None and len(record.output) * 4 > limit and size_of(record.output) > limit:
        raise _undeliverable(
            record,
            f"its output is over the {limit:,} bytes that Temporal carries",
            f"Return less. To read this one, run: counterfoil show {shlex.quote(record.id)}",
        )
    return record.output


async def recorded(
    services: Services, job: Job, record: Record, limit: int | None
) -> CommandResult:
    step = job.request.caller.step
    own = step != "" and step in (record.step, record.claim and record.claim.step)
    if job.definition.on_duplicate is OnDuplicate.FAIL and not own:
        services.observer.repeated(Repeat.REJECTED, record)
        raise DuplicateCommand(
            f"{record.id} has already been run, and its policy is to fail a repeat. Nothing was "
            "sent. With on_duplicate=OnDuplicate.RETURN_RECORDED, a repeat gets the output.",
            {"command_id": record.id},
        )
    sealed = require_deliverable(record, limit)
    try:
        [output] = await services.codec.decode(sealed, [job.definition.output_type])
    except DecodeError as misfit:
        raise _undeliverable(
            record,
            f"its recorded output cannot be read, since {misfit}",
            "Let the type read old outputs too: a new field needs a default.",
        ) from None
    services.observer.repeated(Repeat.RETURNED, record)
    return CommandResult(output, record.id, record.attempt, True)


async def failure(codec: StorageCodec, job: Job, record: Record, now: float) -> CommandFailed:
    cause = await decode_error(codec, record.error)
    reason = reason_of(record.reason, cause) or (
        "another caller is making the call" if record.state is State.DISPATCHING else "not sent yet"
    )
    again = next_try(job.request, record, now)
    retry_in = None if again is None else round(max(again - now + 0.01, _SOONEST), 3)
    if retry_in is None:
        next_step = advice.next_step(record)
        ending = f"{next_step}\n{advice.missing_option(record, job.request.terms)}".rstrip()
    else:
        ending = next_step = f"It goes on by itself in {retry_in:.0f} s."
    error = CommandFailed(
        f"{record.id} is {record.state}: {reason.rstrip('.')}. {ending}",
        _facts(record, reason, next_step) | {"retry_in": retry_in},
        retry=True,
    )
    error.__cause__ = cause
    return error


def _undeliverable(record: Record, reason: str, next_step: str) -> CommandFailed:
    message = f"{record.id} succeeded and will not be sent again, but {reason}. {next_step}"
    return CommandFailed(message, _facts(record, reason, next_step))


def _facts(record: Record, reason: str, next_step: str) -> dict[str, Any]:
    return {
        "command_id": record.id,
        "state": str(record.state),
        "attempt": record.attempt,
        "reason": reason,
        "next": next_step,
    }
