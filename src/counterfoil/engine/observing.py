"""Applies the provider's word to a record, and keeps what the record cannot use yet."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload

from counterfoil.common.logs import log
from counterfoil.core import observations
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import Definition
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.observations import HAPPENED, Evidence, ObservationCode
from counterfoil.core.record import Applied, Change, Moment, Record
from counterfoil.core.values import State
from counterfoil.engine.operator_values import checked_output
from counterfoil.engine.recorder import Recorder
from counterfoil.engine.values import decode_values
from counterfoil.store.evidence import KeptEvidence, evidence_store
from counterfoil.store.protocol import read

OutputCheck = Callable[[Record, Any], Awaitable[str]]
"""Gives a value as the record's stored output. Raises `Refused` if it is wrong or unchecked."""


class Verdict(NamedTuple):
    """What came of evidence. `problem` says why its output was not used, if it was not."""

    code: ObservationCode
    record: Record | None
    problem: Refused | None = None


def check_by(recorder: Recorder, definition: Definition) -> OutputCheck:
    return partial(checked_output, recorder.codec, definition)


async def apply(recorder: Recorder, command_id: str, evidence: Evidence) -> Verdict:
    """Apply evidence whose output is checked. The caller passes the record to `deliver`."""
    codes: list[ObservationCode] = []

    def rule(record: Record | None, at: Moment) -> Change | None:
        code, change = observations.judge(command_id, evidence, record, at)
        codes.append(code)
        return change

    applied = await recorder.update(command_id, rule, wake=False)
    return Verdict(codes[-1], applied.record)


async def check_and_apply(
    recorder: Recorder, command_id: str, given: KeptEvidence, check: OutputCheck
) -> Verdict:
    """As `apply`, after checking the output. A wrong output does not lose the rest."""
    evidence = Evidence(given.outcome, given.source, *given[3:6], bare=given.output is None)
    record, problem = await read(recorder.store, command_id), None
    if given.outcome == HAPPENED and (record is None or observations.needs_output(record)):
        try:
            [value] = await recorder.codec.decode(given.output or "null")
            output = await check(record or observations.unclaimed(command_id, 0.0), value)
            evidence = evidence._replace(output=output)
        except DecodeError as error:
            problem = Refused(f"It cannot be read, since {error}.", code=RefusalCode.BAD_VALUE)
        except Refused as refusal:
            problem = refusal
    verdict = await apply(recorder, command_id, evidence)
    waits = verdict.record is not None and verdict.record.confirmed
    return verdict._replace(problem=problem if waits else None)


def is_used(given: KeptEvidence, verdict: Verdict) -> bool:
    """Whether the record has all that it can ever get from `given`."""
    code, record, problem = verdict
    if record is None or (problem is not None and problem.code == RefusalCode.UNCHECKED_VALUE):
        return False
    if observations.stays_erased(record):
        return True
    # The record itself remembers a refusal, but has no place for the output of a success.
    may_turn_up = given.outcome == HAPPENED and given.reference not in (None, record.reference)
    return not (code is ObservationCode.KEPT and may_turn_up)


async def apply_kept(recorder: Recorder, record: Record, check: OutputCheck) -> Record:
    """Apply the evidence that was waiting for `record`, and return the record as it then is."""
    if (kept := evidence_store(recorder.store)) is None:
        return record
    before = record
    for given in await kept.about(record):
        # A refusal from before a call was made can only be tied to that call by its reference.
        by_reference = given.reference is not None and given.reference == record.reference
        if given.outcome != HAPPENED and not by_reference and not record.unclaimed:
            continue
        if given.command_id is None and await kept.ids_named(given) != [record.id]:
            continue
        verdict = await check_and_apply(recorder, record.id, given, check)
        if is_used(given, verdict):
            await kept.drop(given.digest)
            if verdict.problem is not None:
                log.warning("The provider's report of %s has no usable output.", record.id)
        record = verdict.record or record
    if record is not before:
        await recorder.deliver([record])
    return record


async def after_call(
    recorder: Recorder, definition: Definition, token: str, payload: Payload | None, saved: Applied
) -> Applied:
    """Hold a call's saved outcome against the evidence that came before it."""
    record = saved.record
    # The items of a batch may share a reference, which shows only once all of them are saved. The
    # first poll applies what was kept for them.
    if record is None or (record.state is State.ACCEPTED and definition.batch is not None):
        return saved
    settled_first = record.settled_by == observations.BY_EVIDENCE
    if (
        settled_first
        and payload is not None
        and await _differs(recorder, definition, record, payload)
    ):
        return await recorder.save(record.id, partial(observations.answer_differs, token))
    return saved._replace(record=await apply_kept(recorder, record, check_by(recorder, definition)))


async def _differs(
    recorder: Recorder, definition: Definition, record: Record, payload: Payload
) -> bool:
    """Whether the call's own output shows another write than the one that was reported."""
    receipts = [note.receipt for note in record.observed if note.outcome == HAPPENED]
    if any(receipt and f'"{receipt}"'.encode() in payload.data for receipt in receipts):
        return False
    try:
        stored, converter = await recorder.codec.decode_payloads(record.output or "")
        reported, own = decode_values(converter, [*stored, payload], [definition.output_type] * 2)
    except (DecodeError, ValueError):
        return True
    return bool(reported != own)
