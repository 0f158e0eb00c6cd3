"""What `prune`, `erase` and `doctor` must know about undos.

An undo's record holds a copy of its write's input, and is all that stops a second refund. So it is
erased or forgotten together with that write, and never alone.
"""

import shlex
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from counterfoil.common.findings import Finding
from counterfoil.core import holders
from counterfoil.core.advice import next_step
from counterfoil.core.errors import DamagedRecord
from counterfoil.core.record import Record
from counterfoil.core.undo_state import UNDO_STEP, undo_id
from counterfoil.core.values import FINAL, State
from counterfoil.store.sql.store import SqlStore

_OVERDUE_SECONDS = 600.0
_MAX_EXAMINED = 1000


def with_undos(
    store: SqlStore, conn: sa.Connection, ids: Collection[str], *, forget: bool, lock: bool = False
) -> tuple[dict[str, str], list[str]]:
    """Why each of `ids` must be spared, if it must, and the ids of the other ones' undos."""
    table = store.tables.records
    involved = table.c.extra_detail.contains('"undo"') | table.c.detail.contains(UNDO_STEP)
    found = conn.execute(sa.select(table).where(table.c.id.in_(ids), involved))
    records, damaged = _decoded(store, found)
    named = {id: _undo_ids(record) for id, record in records.items()}
    undos: dict[str, Record] = {}
    unreadable: dict[str, str] = {}
    if every := [one for own in named.values() for one in own]:
        query = sa.select(table).where(table.c.id.in_(every))
        rows = conn.execute(query.with_for_update() if lock else query)
        undos, unreadable = _decoded(store, rows)
    spared, following = damaged, []
    for id, record in records.items():
        own = [undos[one] for one in named[id] if one in undos]
        why = next((unreadable[one] for one in named[id] if one in unreadable), "")
        if why := why or _reason_to_spare(record, own, forget):
            spared[id] = why
        else:
            following += [undo.id for undo in own]
    return spared, following


def check_undos(store: SqlStore, conn: sa.Connection, now: float, flags: str) -> list[Finding]:
    """A warning if an undo has long been due, and no worker has seen to it."""
    table = store.tables.records
    query = sa.select(table).where(
        table.c.due_at.is_not(None), table.c.extra_detail.contains('"unwanted_at"')
    )
    for record in _decoded(store, conn.execute(query.limit(_MAX_EXAMINED)))[0].values():
        if (due := holders.due_at(record)) is not None and due < now - _OVERDUE_SECONDS:
            message = f"The undo of {record.id} has been due for {(now - due) / 60:.0f} minutes."
            fix = (
                f"Start a worker that has {record.command}, on the task queue that is named by: "
                f"counterfoil show {shlex.quote(record.id)}{flags}"
            )
            return [Finding("undos", "warning", message, fix)]
    return []


def _decoded(store: SqlStore, rows: Iterable[Any]) -> tuple[dict[str, Record], dict[str, str]]:
    """The records in `rows` by id, and the error of each row that is damaged."""
    records, damaged = {}, {}
    for row in rows:
        try:
            records[row.id] = store.records.decode(row)
        except DamagedRecord as error:
            damaged[row.id] = error.message
    return records, damaged


def _undo_ids(record: Record) -> list[str]:
    if record.undo is None or (name := record.undo.command) is None:
        return []
    return [undo_id(name, record.id, number) for number in range(1, record.generation + 1)]


def _reason_to_spare(record: Record, undos: list[Record], forget: bool) -> str:
    if record.step == UNDO_STEP:
        return f"{record.id} is an undo, and goes together with its write: {record.managed_by}"
    if (undo := record.undo) is None:
        return ""
    # The record of a write that has no undo is what holds back the undos before it.
    if undo.holders and not undo.kept and (undo.command or forget):
        return (
            f"A saga that has not ended holds {record.id}, and may yet need it. If that saga was "
            f"terminated, first run: counterfoil undo {shlex.quote(record.id)} [--keep]"
        )
    if undo.command and record.unwanted and record.state is not State.UNDONE:
        return f"The undo of {record.id} still needs its input and output. {next_step(record)}"
    for own in undos:
        if own.state not in FINAL or own.unknown or own.flags:
            return f"{own.id}, an undo of {record.id}, is not settled. {next_step(own)}"
    return ""
