"""An operator's decision to undo a write, or to let one stand that was let go."""

import shlex
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from counterfoil.control.views import Report, report_on
from counterfoil.core import advice
from counterfoil.core.decisions import DecisionRequest
from counterfoil.core.definition import definition_of
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.record import Change, Moment, Record, Step, never_made
from counterfoil.core.undo_state import UNDO_STEP, undo_id
from counterfoil.core.values import State
from counterfoil.engine.engine import Engine
from counterfoil.sagas import rules
from counterfoil.store.protocol import read


async def decide(
    engine: Engine,
    commands: Mapping[str, Callable[..., Any]],
    record: Record,
    request: DecisionRequest,
    *,
    keep: bool,
    dry_run: bool,
) -> Report:
    """See `Control.undo`."""
    rule: Step
    if keep:
        rule = partial(rules.keep, request, await _undo_was_refused(engine, record))
    else:
        rule = partial(rules.undo_for_operator, request, _undo_name(commands, record))
    planned: list[Record] = []

    def plan(found: Record | None, at: Moment) -> Change | None:
        change = rule(found, at)
        planned.extend([change.record] if change else [])
        return None if dry_run else change

    await engine.update(record.id, plan, wake=False)
    after, warning = planned[-1], ""
    if not dry_run:
        await engine.deliver([after])
    message = "It stands, and is held for good." if keep else advice.next_step(after)
    if not keep and record.undo and record.undo.blockers:
        later = record.undo.blockers[0].id
        warning = f"Its saga went on to {later}, which has no undo and may have been made."
    return report_on(after, "would_apply" if dry_run else "applied", message, warning=warning)


async def look_at_write_of(engine: Engine, record: Record) -> None:
    """After a decision has left an undo's own record as `record`, bring its write into line."""
    if record.step == UNDO_STEP and record.managed_by is not None:
        await engine.update(record.managed_by, partial(rules.follow, record))


async def is_sent_for_its_write(engine: Engine, own: Record) -> bool:
    """Whether the workers send the undo `own` unasked. Raises `Refused` if its write was kept."""
    write = await read(engine.store, own.managed_by) if own.managed_by else None
    if write is None or not rules.is_undone_by(own, write):
        return False
    if not write.unwanted:
        raise Refused(
            f"{write.id} was kept, so its undo is not sent. To undo it after all, first run: "
            f"counterfoil undo {shlex.quote(write.id)}",
            code=RefusalCode.WRONG_STATE,
        )
    return True


def _undo_name(commands: Mapping[str, Callable[..., Any]], record: Record) -> str | None:
    """The name of the undo in today's code, if this process has that code."""
    if record.step == UNDO_STEP:
        raise Refused(
            f"{record.id} is an undo, and cannot be undone.", code=RefusalCode.BAD_REQUEST
        )
    if (fn := commands.get(record.command)) is None:
        return None
    if (undo := definition_of(fn).undo) is None and not (record.undo and record.undo.command):
        raise Refused(
            f"{record.command} has no undo. Declare one with its .undo, and deploy that first.",
            code=RefusalCode.BAD_REQUEST,
        )
    return undo.name if undo else None


async def _undo_was_refused(engine: Engine, record: Record) -> bool:
    if record.undo is None or record.undo.command is None:
        return False
    own = await read(engine.store, undo_id(record.undo.command, record.id, record.generation))
    return own is not None and own.state is State.DLQ and never_made(own)
