"""Runs callers' jobs in tasks of the engine, so that a caller may leave while its outcome is saved.

Jobs that arrive together are run as one list, which shares its statements.
"""

import asyncio
import contextvars
from collections.abc import Hashable
from functools import partial

from counterfoil.engine.bulk import run_many
from counterfoil.engine.engine import Engine
from counterfoil.engine.job import CommandResult, Job

Answer = CommandResult | Exception | None
"""A job's result or its error. It is None if the job was not tried, as for `run_many`."""

_Group = dict[asyncio.Future[Answer], Job]


class Starter:
    """Starts the single jobs of one engine, on its event loop."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._forming: dict[Hashable, _Group] = {}

    async def run(self, job: Job) -> Answer:
        """As `Engine.run`. A cancellation is raised at once, and a call that has begun goes on."""
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        key = await self._kind_of(job) or answer
        if (group := self._forming.get(key)) is not None:
            group[answer] = job
            return await answer
        group = self._forming[key] = {answer: job}
        task = self._engine.spawn(self._run_group(key, group))
        task.add_done_callback(partial(self._ended, key, group))
        try:
            return await answer
        except asyncio.CancelledError:
            if len(group) == 1:
                self._stop_forming(key, group)
                task.cancel()
            raise

    async def _kind_of(self, job: Job) -> Hashable | None:
        """What jobs must have in common to go together, if a list would treat this one the same."""
        definition = job.input.definition
        # A list uses the batch function, and waits for a limit in a way of its own.
        if definition.batch or await self._engine.gates.apply_to(definition):
            return None
        # A list has one context, and each call must see its own caller's context variables.
        variables = contextvars.copy_context().items()
        return id(definition), *[(variable, id(value)) for variable, value in variables]

    async def _run_group(self, key: Hashable, group: _Group) -> None:
        self._stop_forming(key, group)
        waiting = [answer for answer in group if not answer.done()]
        jobs = [group[answer] for answer in waiting]

        def tell(index: int, result: Answer) -> None:
            if not waiting[index].done():
                waiting[index].set_result(result)

        rest: Answer = None
        try:
            if len(jobs) == 1:
                tell(0, await self._engine.run(jobs[0]))
            else:
                await run_many(self._engine, jobs, len(jobs), on_result=tell)
        except Exception as error:
            rest = error
        for index in range(len(waiting)):
            tell(index, rest)

    def _ended(self, key: Hashable, group: _Group, task: asyncio.Task[None]) -> None:
        """A task that was cancelled, as when its event loop ends, has told nobody."""
        self._stop_forming(key, group)
        for answer in group:
            answer.cancel()

    def _stop_forming(self, key: Hashable, group: _Group) -> None:
        if self._forming.get(key) is group:
            del self._forming[key]
