"""Asks a provider whether a write happened, and records the answer."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from counterfoil.common.logs import describe, log
from counterfoil.core import evidence, reports
from counterfoil.core.definition import Definition
from counterfoil.core.outcomes import NotFound
from counterfoil.core.record import Record, Step
from counterfoil.engine.attempt import ACTIVE_CALL, ActiveCall
from counterfoil.engine.engine import Services
from counterfoil.engine.job import in_thread
from counterfoil.engine.outcome_codec import encode_output


class _NoAnswer(Exception):
    pass


async def look_up(
    services: Services,
    fn: Callable[..., Any],
    definition: Definition,
    command_id: str,
    *,
    trust_absence: bool = True,
) -> None:
    """Run the lookup that is due, unless another worker has taken it. Run it in its own task."""
    before, record, began = await services.update(command_id, evidence.begin_lookup)
    if record is None or record is before or not (record.unknown and record.unknown.looking):
        return
    step: Step
    try:
        async with asyncio.timeout(evidence.lookup_timeout(record)):
            output = await _ask(services, fn, definition, record)
    except NotFound:
        step = partial(evidence.end_lookup, record, began, trust_absence)
    except Exception as error:
        why = error if isinstance(error, _NoAnswer) else describe(error)
        log.warning("The lookup of %s proved nothing: %s", command_id, why)
        step = partial(evidence.end_lookup, record, began, False)
    else:
        context = (record.namespace, record.workflow_id)
        success, _ = await encode_output(services.codec, output, context)
        step = partial(reports.succeeded, record, success._replace(by_lookup=True))
    await services.save(command_id, step)


async def _ask(
    services: Services, fn: Callable[..., Any], definition: Definition, record: Record
) -> Any:
    lookup = definition.lookup
    if lookup is None or record.input is None:
        raise _NoAnswer("the command no longer has a lookup, or the record has no input")
    if inspect.ismethod(fn) and definition.is_method:
        lookup = partial(lookup, fn.__self__)
    args = await services.codec.decode(record.input, definition.arg_types)
    if not record.terms.hold_for(definition.target_of(args)):
        raise _NoAnswer("the command's connection or config has changed since the call")
    running = ActiveCall(record, 0.0)
    running.entered = True  # a lookup may not call the command
    ACTIVE_CALL.set(running)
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
