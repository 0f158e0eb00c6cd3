"""Decides which items to claim next, and by which way each one goes."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import islice, repeat
from typing import Any

from temporalio.api.common.v1 import Payload

from counterfoil.common.collector import fewer_collections
from counterfoil.core import reports
from counterfoil.core.admission import admit, matches
from counterfoil.core.errors import DamagedRecord, RecordLocked, StoreError
from counterfoil.core.plain_json import JsonOutput
from counterfoil.core.record import Applied, Moment, Record
from counterfoil.core.values import State
from counterfoil.engine.attempt import clock
from counterfoil.engine.bulk.batches import Batched, Gatherer
from counterfoil.engine.bulk.calls import Calls
from counterfoil.engine.bulk.items import AlikeJobs, Item, sets_of
from counterfoil.engine.bulk.preparing import Preparer
from counterfoil.engine.engine import Engine
from counterfoil.engine.holding import SetGate
from counterfoil.engine.job import CommandResult, Job
from counterfoil.engine.observer import Point
from counterfoil.store.row_forms import Exchange, Exchanged, FirstClaim

Result = CommandResult | Exception

# A success waits at most this long for new claims with which to share a statement.
_SAVE_DELAY = 0.05
# A claim that is made with no read loses a little of its timeout, so a short one is read first.
_SHORT_TIMEOUT = 5.0
# More room than this is filled by several sets, so that the calls overlap the writes.
_SET_SIZE = 128
# With this many items in flight, the garbage collector would take a large share of the time.
_WIDE = 64


async def run_many(
    engine: Engine,
    jobs: Sequence[Job],
    concurrency: int,
    wants_more: Callable[[], Awaitable[bool]] | None = None,
    on_result: Callable[[int, Result], None] | None = None,
) -> list[Result | None]:
    """Run jobs of one command as `Engine.run` would, through its batch function if it has one.

    Nothing more is claimed after a `StoreError` that is not about one record, or once the engine is
    stopping. A cancellation waits for the calls in flight, and is then raised.

    Args:
        engine: The engine to run them on.
        jobs: They are started in order, and are not changed.
        concurrency: The most calls in flight. A call of a batch function counts as one.
        wants_more: Is asked before each group of claims. After a no, there are none.
        on_result: Is told each job's index and result, as soon as that is known.

    Returns:
        For each job its result, or its error, or None if it was not tried.
    """
    if not jobs:
        return []
    return await _finished(engine, _Run(engine, jobs, concurrency, wants_more, on_result))


async def run_alike(
    engine: Engine,
    jobs: AlikeJobs,
    concurrency: int,
    wants_more: Callable[[], Awaitable[bool]] | None = None,
    on_result: Callable[[int, Result], None] | None = None,
) -> list[Result | JsonOutput | None]:
    """As `run_many`, but most first tries need no `Job`, and give a `JsonOutput`.

    `on_result` is not told of those.
    """
    return await _finished(engine, _Run(engine, jobs, concurrency, wants_more, on_result))


async def _finished(engine: Engine, run: "_Run") -> list[Any]:
    task = engine.spawn(run.to_the_end())
    with fewer_collections() if run.is_wide else nullcontext():
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError:
                run.cancel()
    if run.cancelled:
        raise asyncio.CancelledError
    return task.result()


class _Run:
    """An item is open from the request for its claim until its result, and only so many may be.

    A success makes room already when its save is sent, since the next claim goes in the same
    statement. So a crash leaves no more in doubt than `concurrency` calls hold.
    """

    def __init__(
        self,
        engine: Engine,
        jobs: Sequence[Job] | AlikeJobs,
        concurrency: int,
        wants_more: Callable[[], Awaitable[bool]] | None,
        on_result: Callable[[int, Result], None] | None,
    ) -> None:
        first, count = (
            (jobs.model, len(jobs.items)) if isinstance(jobs, AlikeJobs) else (jobs[0], len(jobs))
        )
        self._results: list[Result | JsonOutput | None] = [None] * count
        self.cancelled = False
        self._engine, self._concurrency = engine, concurrency
        self._wants_more, self._on_result = wants_more, on_result
        self._batched = Batched(first) if first.input.definition.batch else None
        self._per_call = self._batched.size if self._batched else 1
        self.is_wide = min(count, concurrency * self._per_call) >= _WIDE
        self._sets = sets_of(engine)
        self._set_size = -(-_SET_SIZE // self._per_call) * self._per_call
        self._gate = SetGate(engine.gates)
        self._calls = Calls(engine, self._batched, self._succeeded, self._hand_over)
        self._preparer = Preparer(engine, self._report)
        self._todo = _items_of(jobs, self._batched)
        self._untaken = count
        self._next: list[Item] = []  # These have been taken from `_todo`, and are claimed next.
        self._singles: deque[Item] = deque()  # These wait for room to go to `Engine.run`.
        self._unsaved: list[Item] = []
        self._open = 0
        self._asked = 0  # These claims have no answer yet, and may have to go to `Engine.run`.
        self._gatherers = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._expect_new = self._sets is not None and self._sets.found_new
        self._halted = False
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._save_timer: asyncio.Handle | None = None
        self._claiming = asyncio.create_task(self._claim_all())
        self._claiming.add_done_callback(self._claiming_ended)

    async def to_the_end(self) -> list[Result | JsonOutput | None]:
        while self._open or not self._claiming.done():
            try:
                await (self._change() if self._claiming.done() else asyncio.wait([self._claiming]))
            except asyncio.CancelledError:
                # The engine is closing.
                for call in self.cancel():
                    call.cancel()
        self._calls.hand_over_all()
        for item in self._singles:
            if item.maybe_claimed:
                self._release(item)
        if not self._claiming.cancelled():
            self._claiming.result()
        # This object is in a cycle, so what it kept would wait for the garbage collector.
        results, self._results, self._todo, self._next = self._results, [], iter(()), []
        return results

    def cancel(self) -> list[asyncio.Task[None]]:
        """Claim nothing more, and cancel each job. Returns the tasks of the calls in flight."""
        self.cancelled = self._halted = True
        self._claiming.cancel()
        calls = self._calls.hand_over_all()
        for task in self._tasks:
            # A task that was cancelled before its first step would never save its outcome.
            self._loop.call_soon(task.cancel)
        return calls

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _room(self) -> int:
        """How many more items may be claimed now."""
        calls = self._concurrency - -(-(self._open - len(self._unsaved)) // self._per_call)
        free = self._concurrency - len(self._calls.batches) - self._gatherers
        return max(min(calls, free), 0) * self._per_call

    async def _claim_all(self) -> None:
        while (self._untaken or self._singles or self._asked) and not self._halted:
            if not (self._room() and (self._untaken or self._singles)):
                await self._change()
                continue
            if self._wants_more is not None and not await self._wants_more():
                return
            # A stopping worker leaves the rest to another. It still runs one item, since a workflow
            # of release 0.1 cannot go on from a reply that answers none.
            if self._halted or (self._engine.stopping and (self._open or any(self._results))):
                return
            if not self._singles:
                await self._claim(1 if self._engine.stopping else min(self._room(), self._set_size))
            elif self._unsaved:
                # `Engine.run` claims in a statement of its own, so the saves must come first.
                await asyncio.wait([self._exchange([])])
            else:
                self._run_singles()

    async def _claim(self, count: int) -> None:
        await self._read_ahead(count)
        items, self._next = self._next[:count], self._next[count:]
        self._untaken -= len(items)
        self._singles += [item for item in items if not item.is_for_sets]
        wanted = [item for item in items if item.is_prepared]
        if wanted:
            answers = list(zip(wanted, await self._gate.take(wanted, self._per_call), strict=True))
            self._singles += [item for item, granted in answers if not granted]
            wanted = [item for item, granted in answers if granted]
        if wanted:
            exchange = self._exchange(wanted)
            await self._read_ahead(len(wanted), while_waiting=True)
            if len(wanted) < self._set_size:
                await asyncio.wait([exchange])

    async def _read_ahead(self, count: int, while_waiting: bool = False) -> None:
        """Have the requests of the next `count` items ready."""
        items = list(islice(self._todo, max(count - len(self._next), 0)))
        self._next += items
        if self._sets is not None:
            await self._preparer.prepare(items, while_waiting)

    def _exchange(self, wanted: list[Item]) -> asyncio.Future[Exchanged]:
        """Save what has succeeded and claim `wanted`. The answer is dealt with, whoever waits."""
        assert self._sets is not None
        done, self._unsaved = self._unsaved, []
        if self._save_timer is not None:
            self._save_timer.cancel()
            self._save_timer = None
        self._open += len(wanted)
        self._asked += len(wanted)
        claims = [item.claim for item in wanted]
        if self._engine.is_observed:
            for claim in claims:
                self._engine.reached(Point.BEFORE_CLAIM, claim.id)
        expect_new = self._expect_new and all(c.model.timeout >= _SHORT_TIMEOUT for c in claims)
        exchange = Exchange([item.claim for item in done], claims, expect_new)
        asked_at, future = clock(), self._sets.submit(exchange)
        answered = partial(self._exchanged, done, wanted, asked_at)
        future.add_done_callback(answered, context=self._calls.context)
        return future

    def _exchanged(
        self,
        done: list[Item],
        wanted: list[Item],
        asked_at: float,
        future: asyncio.Future[Exchanged],
    ) -> None:
        self._changed.set()
        self._asked -= len(wanted)
        if future.exception() is not None:
            # It may have been committed. The steps for one record find that out by the tokens.
            self._expect_new = False
            for item in done:
                self._hand_over(item)
            for item in wanted:
                item.maybe_claimed = True
                self._leave_to_engine(item)
            return
        saved, claims, at, lag = future.result()
        for item, is_saved in zip(done, saved, strict=True):
            if is_saved:
                self._saved(item, at)
            else:
                self._hand_over(item)
        won, repeats = [], []
        for item, claim in zip(wanted, claims, strict=True):
            if type(claim) is FirstClaim and not self.cancelled:
                won.append(item)
            elif isinstance(claim, Record) and _is_plain_repeat(item, claim, at):
                self._end_permit(item)
                repeats.append((item, Applied(claim, claim, at.now)))
            else:
                # Someone may have changed the record between the set's claim and its check.
                item.maybe_claimed = True
                self._leave_to_engine(item)
        if wanted:
            self._expect_new = len(won) == len(wanted)
        if won:
            self._calls.start(won, asked_at - lag)
        for group in [[one] for one in repeats] if self._engine.codec.may_be_slow else [repeats]:
            if group:
                self._start(self._answer_repeats(group))

    def _leave_to_engine(self, item: Item) -> None:
        self._end_permit(item)
        self._open -= 1
        self._singles.append(item)

    def _release(self, item: Item) -> None:
        """Give up a claim under which no call was made, or it expires as AMBIGUOUS."""
        request = item.request
        rule = partial(reports.released, request.token, self._engine.store.keeps_history)
        self._engine.spawn(self._engine.save(request.id, rule))

    def _succeeded(self, item: Item) -> None:
        self._unsaved.append(item)
        if self._save_timer is None:
            delay = 0 if self._claiming.done() else _SAVE_DELAY
            self._save_timer = self._loop.call_later(delay, self._exchange, [])
        self._changed.set()

    def _claiming_ended(self, _: object) -> None:
        if self._unsaved:
            self._exchange([])

    def _saved(self, item: Item, at: Moment) -> None:
        if item.observation:
            item.observation.saved(at)
            item.observation = None
        if (gates := self._engine.gates).permits:
            gates.end(item.claim.token, alive=True)
        self._open -= 1
        if type(output := item.output) is bytes:
            self._results[item.index] = item.claim.id, output
        else:
            assert isinstance(output, Payload)
            self._report(item, CommandResult(output, item.answer, item.claim.id, 1, False))

    def _hand_over(self, item: Item) -> None:
        async def finish() -> None:
            try:
                await self._conclude(item, self._calls.finish(item))
            finally:
                self._end_permit(item)

        self._start(finish(), item)

    async def _answer_repeats(self, repeats: list[tuple[Item, Applied]]) -> None:
        for item, found in repeats:
            await self._conclude(item, self._engine.answer_repeat(item.job, item.request, found))

    def _run_singles(self) -> None:
        count = min(len(self._singles), 1 if self._engine.stopping else self._room())
        self._open += count
        while count:
            items = [self._singles.popleft() for _ in range(min(count, self._per_call))]
            count -= len(items)
            gatherer = self._batched and Gatherer(self._batched, len(items), self._gatherer_ended)
            self._gatherers += gatherer is not None
            shared: Any = {} if gatherer else None
            for item in items:
                job = item.job.copy()
                job.prepared = (item.request, item.kept_defaults) if item.is_prepared else None
                job.in_list, job.still_wanted, job.shared_call = True, self._wants_more, shared
                run = gatherer.run(self._engine, job) if gatherer else self._engine.run(job)
                self._start(self._conclude(item, run))

    def _gatherer_ended(self) -> None:
        self._gatherers -= 1

    def _start(self, work: Coroutine[Any, Any, None], item: Item | None = None) -> None:
        seen = item.observation.context if item and item.observation else self._calls.context
        task = self._loop.create_task(work, context=seen.copy())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _conclude(self, item: Item, result: Awaitable[CommandResult]) -> None:
        try:
            self._report(item, await result)
        except Exception as error:
            self._report(item, error)
        except asyncio.CancelledError:
            self.cancelled = self._halted = True
        finally:
            self._open -= 1
            self._changed.set()

    def _report(self, item: Item, result: Result) -> None:
        self._results[item.index] = result
        if type(result) is not CommandResult and isinstance(result, StoreError):
            self._halted |= not isinstance(result, DamagedRecord | RecordLocked)
        if self._on_result is not None:
            self._on_result(item.index, result)

    def _end_permit(self, item: Item) -> None:
        """The item made no call under its permit, or `Engine.finish` has reported the outcome."""
        self._engine.gates.end(item.token)


def _items_of(jobs: Sequence[Job] | AlikeJobs, batched: Batched | None) -> Iterator[Item]:
    if not isinstance(jobs, AlikeJobs):
        return map(Item, range(len(jobs)), map(batched.job, jobs) if batched else jobs)
    alike = jobs._replace(model=batched.job(jobs.model)) if batched else jobs
    return map(Item, range(len(alike.items)), repeat(alike.model), repeat(alike))


def _is_plain_repeat(item: Item, record: Record, at: Moment) -> bool:
    """Whether the write is made, and this caller's asking for it changes nothing."""
    request = item.request
    is_made = record.state is State.SUCCEEDED and matches(request, record)
    return is_made and admit(request, record, at) is None
