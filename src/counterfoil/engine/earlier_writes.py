"""Checks, before a claim inside a saga, that the saga's earlier writes still stand.

After a reset, a workflow's history may show a charge that has since been refunded.
"""

import asyncio
from functools import partial

from counterfoil.core import holders
from counterfoil.core.admission import ClaimRequest
from counterfoil.core.record import Change, Moment, Record
from counterfoil.core.undo_state import Held
from counterfoil.engine.recorder import Recorder


async def require_standing(recorder: Recorder, request: ClaimRequest) -> None:
    """Raises `CommandUndone` for a write that was let go, or `CommandFailed` if in doubt."""
    saga = request.caller.saga
    assert saga is not None
    # A write that has no undo is noted before it can be sent. It then holds back their undos even
    # if its own run is reset or terminated, and never lets go.
    blocker = None if saga.undoable or saga.many else Held(request.id, request.caller.step)

    def stands(write: Held, record: Record | None, at: Moment) -> Change | None:
        if holders.is_in_doubt(record, at):
            raise holders.on_hold(request.id, 0)
        if record and record.disputed and not record.unwanted:
            raise holders.disputed(request.id, write)
        return holders.still_stands(write, blocker, record)

    checks = [recorder.update(write.id, partial(stands, write)) for write in saga.earlier]
    for result in await asyncio.gather(*checks, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
