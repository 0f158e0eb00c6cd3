"""Marks a flag, a stored finding, or the two together, as dealt with."""

from functools import partial

from counterfoil.core import flags
from counterfoil.core.decisions import DecisionRequest, existing
from counterfoil.core.errors import RefusalCode, Refused
from counterfoil.core.reconciling import Kind
from counterfoil.core.record import Flag, Record
from counterfoil.engine.engine import Engine
from counterfoil.store.protocol import read
from counterfoil.store.sql.findings import FindingStore
from counterfoil.store.sql.store import SqlStore

NAMES = (*Flag, Kind.EXTRA, Kind.EXCLUDED)


async def dismiss(
    engine: Engine, command_id: str, name: str | None, attempt: int | None, by: str, reason: str
) -> Record | None:
    """See `Control.dismiss`. Returns the record, which an `extra` finding does not have."""
    if name is not None and name not in NAMES:
        raise ValueError(f"flag must be one of {', '.join(NAMES)}")
    store, record = engine.store, await read(engine.store, command_id)
    findings = FindingStore(store) if isinstance(store, SqlStore) else None
    if record is None or not record.flags or name not in (None, *record.flags):
        if findings and await findings.dismiss(command_id, by, reason, name):
            return record
        if name in (Kind.EXTRA, Kind.EXCLUDED):
            message = f"{command_id} has no open finding {name}."
            raise Refused(message, code=RefusalCode.ALREADY_APPLIED)
    record = existing(command_id, record)
    request = DecisionRequest(
        command_id, record.attempt if attempt is None else attempt, by, reason
    )
    rule = partial(flags.dismiss, request, Flag(name) if name else None)
    before, after, _ = await engine.update(command_id, rule, wake=False)
    assert before is not None and after is not None
    if findings is not None:
        for flag in set(before.flags) - set(after.flags):
            await findings.dismiss(command_id, by, reason, flag)
    await engine.deliver([after])
    return after
