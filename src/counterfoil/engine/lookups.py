"""Asks a provider whether a write happened, and records the answer."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from counterfoil.common.logs import describe, log
from counterfoil.core import evidence, reports
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import Definition
from counterfoil.core.outcomes import NotFound, TerminalFailure
from counterfoil.core.record import Record, Step
from counterfoil.core.values import State
from counterfoil.engine import holding, observing
from counterfoil.engine.attempt import ACTIVE_CALL, ActiveCall
from counterfoil.engine.classify import classify
from counterfoil.engine.gates.permit import Permit
from counterfoil.engine.inputs.comparing import stored_input
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import in_thread
from counterfoil.engine.outcome_codec import encode_error, encode_output
from counterfoil.engine.recorder import Recorder

_DECODES_DIFFERENTLY = (
    "its input gets a new value each time that it is decoded, so the lookup may have searched for "
    "another value than the call used"
)


class _NoAnswer(Exception):
    """The lookup could not be asked, or gave no answer. The message is safe for a log."""


async def look_up(
    recorder: Recorder,
    fn: Callable[..., Any],
    definition: Definition,
    command_id: str,
    *,
    trust_absence: bool = True,
) -> None:
    """Run the lookup that is due, unless another worker has taken it. It needs its own task.

    Without `trust_absence`, only an answer that the write was made counts.
    """
    permit = await holding.permit_for_lookup(recorder, definition, command_id)
    if permit is not None:
        try:
            await _look_up(recorder, fn, definition, command_id, trust_absence, permit)
        finally:
            permit.end()


async def _look_up(
    recorder: Recorder,
    fn: Callable[..., Any],
    definition: Definition,
    command_id: str,
    trust_absence: bool,
    permit: Permit,
) -> None:
    before, record, began = await recorder.update(command_id, evidence.begin_lookup)
    if record is None or record is before or not (record.unknown and record.unknown.looking):
        return
    check = observing.check_by(recorder, definition)
    if record.accepted_until is not None or record.confirmed:
        if (await observing.apply_kept(recorder, record, check)).stamp != record.stamp:
            return
        if definition.lookup is None or record.unclaimed:
            await recorder.save(command_id, partial(evidence.end_lookup, record, began, False))
            return
    context = (record.namespace, record.workflow_id)
    rule: Step
    try:
        async with asyncio.timeout(evidence.lookup_timeout(record)):
            given = await _input(recorder, definition, record)
            permit.count_as_called()
            output = await _ask(fn, given, record)
    except NotFound:
        if not (alike := given.decodes_alike()):
            log.warning("The lookup of %s proved nothing: %s", command_id, _DECODES_DIFFERENTLY)
        rule = partial(evidence.end_lookup, record, began, trust_absence and alike)
    except Exception as error:
        failure = classify(error, definition)
        permit.wait_after(failure.wait)
        # A connector also raises this for an input that it cannot send, so it must say which.
        is_own = definition.target is None
        if isinstance(error, TerminalFailure) and record.accepted_until is not None and is_own:
            failure = failure._replace(conclusive=True)
        if failure.state is State.ACCEPTED:
            rule = partial(reports.acceptance_found, record, began, failure)
        elif failure.conclusive and trust_absence and not record.confirmed:
            failure = failure._replace(error=await encode_error(recorder.codec, error, context))
            rule = partial(reports.refusal_found, record, failure)
        else:
            why = error if isinstance(error, _NoAnswer) else describe(error)
            log.warning("The lookup of %s proved nothing: %s", command_id, why)
            rule = partial(evidence.end_lookup, record, began, False)
    else:
        success, _ = await encode_output(recorder.codec, given, output, context)
        rule = partial(reports.succeeded, record, success._replace(by_lookup=True))
    await recorder.save(command_id, rule)


async def _input(recorder: Recorder, definition: Definition, record: Record) -> CommandInput:
    try:
        return await stored_input(recorder.codec, definition, record)
    except DecodeError as error:
        raise _NoAnswer(f"the stored input cannot be read, since {error}") from None


async def _ask(fn: Callable[..., Any], given: CommandInput, record: Record) -> Any:
    definition, lookup, args = given.definition, given.definition.lookup, given.args
    if lookup is None:
        raise _NoAnswer("the command no longer has a lookup")
    if inspect.ismethod(fn) and definition.is_method:
        lookup = partial(lookup, fn.__self__)
    if not record.terms.hold_for(definition.target_of(args)):
        raise _NoAnswer("the command's connection or config has changed since the call")
    # Marking the call as entered keeps the lookup from calling the command itself.
    ACTIVE_CALL.set(ActiveCall(record, 0.0, entered=True))
    # The command's defaults apply, even if the lookup declares none or other ones.
    args = definition.complete(args)
    if inspect.iscoroutinefunction(lookup):
        output = await lookup(*args)
    else:
        output = await in_thread(lookup, args)
        if inspect.isawaitable(output):
            output = await output
    # Falling off the end of a lookup is an easy slip, and must not be taken for a success.
    kind = definition.output_type
    if output is None and type(None) not in (kind, *get_args(kind)):
        raise _NoAnswer("it returned None. Return the output, or raise NotFound")
    return output
