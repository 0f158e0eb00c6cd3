"""Turns a record into what its caller gets: an output or an error."""

import shlex
from typing import Any

from temporalio.common import RawValue

from counterfoil.core import advice, typed_json
from counterfoil.core.admission import ClaimRequest, next_try
from counterfoil.core.decoding import DecodeError
from counterfoil.core.errors import CommandFailed, DuplicateCommand
from counterfoil.core.record import Flag, Record
from counterfoil.core.values import OnDuplicate, State
from counterfoil.engine.codec import StorageCodec, size_of
from counterfoil.engine.job import CommandResult, Job
from counterfoil.engine.observer import Repeat
from counterfoil.engine.outcome_codec import decode_error, reason_of
from counterfoil.engine.recorder import Recorder
from counterfoil.engine.values import decode_values, is_typed

_SHORTEST_WAIT = 0.05


def require_deliverable(record: Record, max_bytes: int | None) -> str:
    """The stored output of a success. Raises `CommandFailed` if it cannot reach the caller."""
    _require_undisputed(record)
    output = record.output
    if output is None:
        reason = record.reason or "its output has been erased"
        raise _undeliverable(record, reason, advice.next_step(record))
    # A character has at most four bytes, so most outputs need not be measured.
    if max_bytes is not None and len(output) * 4 > max_bytes and size_of(output) > max_bytes:
        raise _undeliverable(
            record,
            f"its output is over the {max_bytes:,} bytes that Temporal carries",
            f"Return less. To read this one, run: counterfoil show {shlex.quote(record.id)}",
        )
    return output


async def recorded(recorder: Recorder, job: Job, record: Record) -> CommandResult:
    """The result for a caller that finds its write already made."""
    definition, codec, step = job.input.definition, recorder.codec, job.caller.step
    _require_undisputed(record)
    own = step != "" and step in (record.step, record.claim and record.claim.step)
    if definition.on_duplicate is OnDuplicate.FAIL and not own:
        recorder.observer.repeated(Repeat.REJECTED, record)
        raise DuplicateCommand(
            f"{record.id} has already been run, and its policy is to fail a repeat. Nothing was "
            "sent. With on_duplicate=OnDuplicate.RETURN_RECORDED, a repeat gets the output.",
            {"command_id": record.id},
        )
    stored = require_deliverable(record, job.max_output_bytes)
    try:
        [payload], converter = await codec.decode_payloads(stored)
        output: Any = RawValue(payload)
        convert_again = not codec.is_portable
        if is_typed([payload]):
            # A plain workflow's converter cannot read the tag of a variant.
            is_plain = not is_typed(job.input.payloads)
            convert_again = is_plain and typed_json.has_tags(payload, definition.output_type)
        # A workflow that cannot decode a result is stuck, so the failure is found here instead.
        if job.check_output or convert_again:
            [output] = decode_values(converter, [payload], [definition.output_type])
    except DecodeError as error:
        raise _undeliverable(
            record,
            f"its recorded output cannot be read, since {error}",
            "Let the type read old outputs too: a new field needs a default.",
        ) from None
    if convert_again:
        [payload] = codec.converter(job.caller_context).to_payloads([output])
    recorder.observer.repeated(Repeat.RETURNED, record)
    return CommandResult(payload, output, record.id, record.attempt, True)


async def failure(
    codec: StorageCodec,
    job: Job,
    request: ClaimRequest,
    record: Record,
    now: float,
    *,
    left_early: bool = False,
) -> CommandFailed:
    """The error for a record with no output. `left_early` is for a caller that could not wait."""
    cause = await decode_error(codec, record.error)
    reason = reason_of(record.reason, cause) or (
        "another caller is making the call" if record.state is State.DISPATCHING else "not sent yet"
    )
    again = next_try(request, record, now)
    if left_early and record.state is State.DISPATCHING and record.claim:
        # One that will be woken need not look before the deadline. Others look ever more rarely.
        again = record.claim.deadline
        if request.caller.waiter is None:
            again = min(again, now + max(now - record.claim.at, 1.0))
    retry_in = None if again is None else round(max(again - now + 0.01, _SHORTEST_WAIT), 3)
    next_step = advice.next_step(record)
    if retry_in is None:
        ending = f"{next_step}\n{advice.missing_option(record, request.terms)}".rstrip()
    elif retry_in > job.returns_within:
        retry_in = None
        ending = next_step = (
            "The activity's retry policy or timeout allows no more tries, so nothing more will be "
            f"sent. {next_step}"
        )
    else:
        ending = next_step = f"It goes on by itself in {max(retry_in, 1):.0f} s."
    error = CommandFailed(
        f"{record.id} is {record.state}: {reason.rstrip('.')}. {ending}",
        _facts(record, reason, next_step) | {"retry_in": retry_in},
        retry=True,
    )
    error.__cause__ = cause
    return error


def _require_undisputed(record: Record) -> None:
    if record.disputed:
        reason, next_step = advice.FLAG_MEANINGS[Flag.CONTRADICTED], advice.next_step(record)
        # Nobody knows which is true, so the caller waits for a person as for any unknown outcome.
        facts = _facts(record, reason, next_step) | {"state": str(State.AMBIGUOUS)}
        raise CommandFailed(f"{record.id} is contradicted. {next_step}", facts)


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
