"""Does the work that is due on records, so that a crash delays a workflow and never strands it.

The sweep expires claims, runs lookups and wakes workflows. It never calls a command: only a live
caller does, or the workflow that an operator's retry starts. Undos go to a feature, by `on_due`.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from counterfoil.common.loops import FailureLog, poll_forever
from counterfoil.core import evidence, reports, waiters
from counterfoil.core.definition import definition_of
from counterfoil.core.record import Applied, Change, Moment, Record
from counterfoil.engine.lookups import look_up
from counterfoil.engine.recorder import Recorder

INTERVAL = 1.0
_PAGE = 200
_MAX_LOOKUPS_AT_ONCE = 32


class Sweep:
    """Sweeps the records of `commands`. `home` is the worker's namespace and task queue.

    Each of `on_due` is given every record that this sweep takes, and must not block.
    """

    def __init__(
        self,
        recorder: Recorder,
        commands: Mapping[str, Callable[..., Any]],
        home: tuple[str, str] | None = None,
        on_due: Sequence[Callable[[Record, float], None]] = (),
    ) -> None:
        self._on_due = on_due
        self._recorder = recorder
        self._commands = commands
        self._home = home
        self._lookups: set[asyncio.Task[None]] = set()
        self._failures = FailureLog("Sweeping a record")

    async def run(self) -> None:
        """Sweep until cancelled."""

        async def sweep_page() -> bool:
            return await self.once() > _PAGE // 2

        await poll_forever("The sweep", sweep_page, INTERVAL)

    async def once(self) -> int:
        """Act on one page of due records, and return how many this sweep took."""
        due = await self._recorder.store.due(self._commands.keys(), _PAGE)
        results = await asyncio.gather(*map(self._lease, due))
        leased = [
            (record, now) for before, record, now in results if record and record is not before
        ]
        for record, now in leased:
            for hook in self._on_due:
                hook(record, now)
            if evidence.lookup_due(record, now) and len(self._lookups) < _MAX_LOOKUPS_AT_ONCE:
                self._start_lookup(record)
        await self._recorder.deliver([record for record, _ in leased if record.rest_until])
        return len(leased)

    async def _lease(self, record: Record) -> Applied:
        try:
            return await self._recorder.update(record.id, _act_or_lease)
        except Exception as error:
            # A record that is locked or damaged must not hold up the rest of the page.
            self._failures.failed(error)
            return Applied(None, None, 0.0)

    def _start_lookup(self, record: Record) -> None:
        fn = self._commands[record.command]
        # On another task queue the command may use another account, where ours finds nothing.
        ours = self._home in (None, (record.namespace, record.task_queue))
        lookup = look_up(self._recorder, fn, definition_of(fn), record.id, trust_absence=ours)
        task = self._recorder.spawn(lookup)
        self._lookups.add(task)
        task.add_done_callback(self._lookups.discard)


def _act_or_lease(record: Record | None, at: Moment) -> Change | None:
    return (
        evidence.expire(record, at) or reports.flag_unread(record, at) or waiters.lease(record, at)
    )
