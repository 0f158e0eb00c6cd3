"""Runs an undo in this process, for a write that no standing worker would see to."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from temporalio.converter import DataConverter

from counterfoil.control.views import Report, report_on
from counterfoil.core import advice
from counterfoil.core.definition import commands_among, definition_of
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.engine import Engine
from counterfoil.runner.worker import is_home_queue
from counterfoil.sagas import rules
from counterfoil.sagas.undoer import Undoer
from counterfoil.store.protocol import EffectStore, read


async def finish_here(
    store: EffectStore,
    converter: DataConverter,
    functions: Sequence[Callable[..., Any]],
    report: Report,
) -> Report:
    """Try the undo of a write that `counterfoil run` or `Effects` made, and say how it stands.

    Any other write is left to the workers of its task queue, and keeps its `report`.
    """
    record = await read(store, report.id)
    if record is None or not rules.needs_undo(record):
        return report
    if record.task_queue and not is_home_queue(record.task_queue):
        return report
    if (fn := commands_among(functions).get(record.command)) is None:
        message = (
            "Its undo is NOT SENT YET, since no worker may have its command. To send it from "
            f"here, add --import MODULE:COMMAND to: counterfoil undo {shlex.quote(record.id)}"
        )
        return report_on(record, "parked", message)

    async def command_of(_: Record) -> Callable[..., Any]:
        return fn

    engine = Engine(store, converter)
    async with AsyncExitStack() as stack:
        for lifespan in definition_of(fn).lifespans:
            await stack.enter_async_context(lifespan())
        stack.push_async_callback(engine.drain)
        record = await Undoer(engine, command_of).advance(record.id) or record
    if record.state is State.UNDONE:
        return replace(report, state=record.state, message=advice.next_step(record))
    again = "If no worker has its command, run this again to go on."
    return report_on(record, "parked", f"{advice.next_step(record)}\n{again}")
