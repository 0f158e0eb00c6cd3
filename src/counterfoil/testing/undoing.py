"""Undoes a write on a `LocalWorker`, with the failures and crashes that a test planned."""

import uuid
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from counterfoil.core import advice
from counterfoil.core.definition import Definition, as_function
from counterfoil.core.errors import CommandFailed, InvalidCommand
from counterfoil.core.record import Record
from counterfoil.core.undo_state import Held
from counterfoil.core.values import State
from counterfoil.engine.inputs.reading import CommandInput
from counterfoil.engine.job import Job
from counterfoil.sagas import rules
from counterfoil.sagas.undoer import Undoer
from counterfoil.testing.local_worker import LocalWorker


async def undo(
    worker: LocalWorker,
    cmd: Callable[..., Any],
    given: CommandInput,
    variant: Definition | None = None,
) -> State:
    """See `CommandTester.undo`. A `variant` takes the place of the undo's own definition."""
    definition, failures = given.definition, []
    if definition.undo is None:
        raise InvalidCommand(f"{definition.name} has no undo. Declare one with its .undo.")

    async def command_of(_: Record) -> Callable[..., Any]:
        return as_function(cmd)

    async def run(job: Job) -> None:
        own = CommandInput(variant or job.input.definition, job.input.converter, job.input.payloads)
        try:
            await worker.until_settled(job.fn, own, job.caller, job.timeout, False, job.command_id)
        except CommandFailed as failure:
            failures.append(failure)
            raise

    write, engine = Held(given.identify().command_id, uuid.uuid4().hex), worker.engine_for(cmd)
    release = rules.Release(write, definition.undo.name, "the test")
    async with AsyncExitStack() as stack:
        stack.push_async_callback(engine.close)
        for lifespan in definition.lifespans:
            await stack.enter_async_context(lifespan())
        await engine.update(write.id, partial(rules.undo_for_step, release))
        record = await Undoer(engine, command_of, run).advance(write.id)
    assert record is not None
    if rules.needs_undo(record):
        raise failures[0] if failures else AssertionError(advice.next_step(record))
    return record.state
