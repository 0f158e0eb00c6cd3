"""Does the work that records are due, so that a crash delays a workflow and never strands it.

The sweep never sends: only a live caller does, or an operator's one-step workflow.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from counterfoil.common.logs import describe, log
from counterfoil.core import evidence, waiters
from counterfoil.core.definition import definition_of
from counterfoil.core.record import Change, Moment, Record
from counterfoil.engine.engine import Services
from counterfoil.engine.lookups import look_up

INTERVAL = 1.0
_PAGE = 200
_MAX_LOOKUPS_AT_ONCE = 32


class Sweep:
    """`deliver` wakes the waiters of records, and starts the detached ones.

    `home` is the worker's namespace and task queue.
    """

    def __init__(
        self,
        services: Services,
        commands: Mapping[str, Callable[..., Any]],
        deliver: Callable[[Sequence[Record]], Awaitable[None]],
        home: tuple[str, str] | None = None,
    ) -> None:
        self._home = home
        self._services = services
        self._commands = commands
        self._deliver = deliver
        self._lookups: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        failing = False
        while True:
            full = False
            try:
                full = await self.once() == _PAGE
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("The sweep failed, and will go on trying: %s", describe(error))
                failing = True
            await asyncio.sleep(0 if full else INTERVAL)

    async def once(self) -> int:
        """Act on one page of due records, and return how many there were."""
        due = await self._services.store.due(self._commands.keys(), _PAGE)
        taken = await asyncio.gather(*(self._services.update(r.id, _take) for r in due))
        mine = [(record, now) for before, record, now in taken if record and record is not before]
        for record, now in mine:
            if evidence.lookup_due(record, now) and len(self._lookups) < _MAX_LOOKUPS_AT_ONCE:
                fn = self._commands[record.command]
                task = self._services.spawn(
                    look_up(
                        self._services,
                        fn,
                        definition_of(fn),
                        record.id,
                        trust_absence=self._is_ours(record),
                    )
                )
                self._lookups.add(task)
                task.add_done_callback(self._lookups.discard)
        await self._deliver([record for record, _ in mine if record.rest_until])
        return len(mine)

    def _is_ours(self, record: Record) -> bool:
        """Another queue's command may be bound to another account, where ours finds nothing."""
        return self._home in (None, (record.namespace, record.task_queue))


def _take(record: Record | None, at: Moment) -> Change | None:
    return evidence.expire(record, at) or waiters.take(record, at)
