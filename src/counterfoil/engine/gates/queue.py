"""One process's calls that wait for one counter of a limit."""

import asyncio
import contextlib
import math
import random
from bisect import insort
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from counterfoil.core import counters
from counterfoil.core.counters import HORIZON, Counter, Grant, Request
from counterfoil.core.errors import StoreError
from counterfoil.core.limits import Held, HoldCause, Limit, pause_retry_in
from counterfoil.engine.attempt import clock
from counterfoil.engine.gates.timing import Line, Shortage, UsualDelay

if TYPE_CHECKING:
    from counterfoil.store.sql.gates import GateStore

# What the store has granted may be used for this long. It is renewed when half of that has passed.
_GRANT_LASTS = 0.5
# A slot is kept for this much longer than a call's timeout, since its claim takes a moment.
_CLAIM_SECONDS = 0.5
_POLL = 0.05
# A write that has been routed to a queue reaches it within this time.
_KEPT = 60.0
# A process that begins this many calls in `_GRANT_LASTS` keeps slots and calls in stock.
_BUSY = 16
# A set that finds too little in stock asks for enough for this many more.
_SETS_AHEAD = 32
# A call may begin this part of a period after its start time. Later ones would bunch up.
_TOLERANCE = 0.05
_LONGEST_WAIT_FOR_SLOT = 300.0
# Any number of chunks may wait through a shortage that is shorter than this.
_BRIEF_SHORTAGE = 1.0


class Priority(IntEnum):
    """Who goes first. A call that has its claim already needs a start time, and no slot."""

    CLAIMED = 0
    RESEND = 1
    SINGLE = 2
    BULK = 3


@dataclass(slots=True)
class Slot:
    """Leave to make one call. `start` is its start time, and it must end by `until`."""

    queue: "LimitQueue"
    start: float | None
    until: float
    taken_at: float


@dataclass(eq=False)
class _Waiter:
    priority: Priority
    timeout: float
    leaves_at: float
    answer: asyncio.Future[Slot | HoldCause]
    chunk: object
    asked_for: bool = False


class LimitQueue:
    """Asks the store for all of its waiters in one request, and hands out what is granted.

    With no `store` the limit holds in this process alone, and can have no rate.
    """

    def __init__(
        self,
        id: str,
        limit: Limit,
        store: "GateStore | None",
        holder: str,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self.id, self.name, self.limit = id, limit.name, limit
        self.heeds_retry_after = True
        self.used_at = clock()
        self.commands: set[str] = set()
        self._store, self._holder, self._spawn = store, holder, spawn
        self._gap, self._burst = counters.spacing(limit), counters.burst(limit)
        # A call that is a whole gap late would put one call too many into the next period.
        self._tolerance = max(_TOLERANCE * max(limit.per.total_seconds(), 1.0), self._gap / 2)
        self._waiters: list[_Waiter] = []
        self._in_flight = 0
        self._last_deadline = 0.0
        self._slots = self._allowed = 0 if store else limit.concurrency or 0
        self._usable_until = self._slots_until = 0.0 if store else math.inf
        self._starts: deque[float] = deque()
        self._stock = self._stock_granted = 0
        self._next_at = self._retry_at = self._asked_at = 0.0
        self._retry_is_unsaved = self._released = self._may_have_slots = False
        self._rivals = 0
        self._stalled_at = self._waited_at = -math.inf
        self._timeout = 0.0
        self._begun, self._begun_before, self._counted_from = 0, 0, clock()
        self._call_seconds, self._claim_seconds = 1.0, _CLAIM_SECONDS
        self._clock_offset, self._claim_delay, self._line = UsualDelay(), UsualDelay(0.0), Line()
        self._shortage = Shortage()
        self._changed = asyncio.Event()
        self._running = False
        self._expected = 0
        self._restocked: asyncio.Future[None] | None = None

    @property
    def is_shared(self) -> bool:
        return self._store is not None

    @property
    def is_idle(self) -> bool:
        """Whether nothing is lost if this queue is dropped."""
        in_use = self._running or self._in_flight
        return not in_use and clock() > max(
            self._line.ends_at, self._retry_at, self.used_at + _KEPT
        )

    @property
    def is_short(self) -> bool:
        """Whether calls are waiting for the limit itself, and not just for the store's answer."""
        return any(waiter.asked_for or not self._store for waiter in self._waiters)

    def stalled_for(self) -> float:
        """For how long calls have been waiting with none let through."""
        now = clock()
        return now - self._stalled_at if now - self._waited_at < _GRANT_LASTS else 0.0

    def take_now(self, timeout: float, count: int = 1) -> Slot | None:
        """A slot, if one is at hand and nobody waits for it. This asks nothing of the store.

        It stands for `count` slots, and must be released that many times.
        """
        return None if self._waiters else self._take(timeout, clock(), count=count)

    def has_room_for(self, chunk: object, most: int) -> bool:
        """Whether `chunk` is one of the `most` that may stay in their activities to wait here."""
        staying = {waiter.chunk for waiter in self._waiters} - {None}
        return chunk in staying or len(staying) < most

    def held_without_room(self) -> Held | None:
        """The answer for a chunk that has no room, unless the shortage has only just begun."""
        if (age := self._shortage.age()) < _BRIEF_SHORTAGE:
            return None
        held = self.held(self.cause(), alone=False)
        # Lists that leave together must not come back together.
        wait = pause_retry_in(age) * random.uniform(1.0, 2.0)
        return held._replace(retry_in=max(held.retry_in, wait))

    def take(
        self, timeout: float, priority: Priority, patience: float, chunk: object = None
    ) -> asyncio.Future[Slot | HoldCause]:
        """A slot, or why none came within `patience` seconds. Pass the future to `abandon`."""
        answer: asyncio.Future[Slot | HoldCause] = asyncio.get_running_loop().create_future()
        if not self.stalled_for():
            self._stalled_at = self._waited_at = clock()
        waiter = _Waiter(priority, timeout, clock() + patience, answer, chunk)
        insort(self._waiters, waiter, key=lambda one: one.priority)
        self._wake()
        return answer

    def may_restock(self, count: int, timeout: float) -> bool:
        """Whether `count` slots are not at hand, and a request to the store may bring them."""
        now, limit = clock(), self.limit
        if self._waiters or not self._store or max(self._next_at, self._retry_at) > now:
            return False
        if limit.concurrency is not None:
            wanted = min(self._in_flight + count, self._allowed or 1)
            if self._slots < wanted or now + timeout > self._slots_until:
                return True
        is_short = self._gap > 0 and self._stock + len(self._starts) < count
        return is_short or now > self._usable_until

    async def restock(self, count: int, timeout: float) -> None:
        """Ask the store once for `count` calls that are about to use `take_now`."""
        self._expected += count
        self._timeout = max(self._timeout, timeout)
        if self._restocked is None:
            self._restocked = asyncio.get_running_loop().create_future()
        self._wake()
        await asyncio.wait([self._restocked])

    def abandon(self, answer: asyncio.Future[Slot | HoldCause]) -> None:
        """The caller of `take` has gone."""
        if answer.cancel() or answer.cancelled() or answer.exception():
            self._wake()
        elif isinstance(slot := answer.result(), Slot):
            self.release(slot, called=False)

    def release(self, slot: Slot, *, called: bool) -> None:
        self._in_flight -= 1
        if called and self._waiters:
            self._call_seconds += (clock() - slot.taken_at - self._call_seconds) / 4
        # A repeat must not use up the rate. More than a burst could not be kept without bunching.
        if not called and self._gap and (slot.start is None or self._stock < self._burst):
            self._stock += 1
        self._released = True
        if self._waiters or not self._running:
            self._wake()

    async def give_back(self) -> None:
        """Return the slots that are not in use, since this process will make no more calls."""
        if self._may_have_slots and self.limit.concurrency is not None:
            self._begun = self._begun_before = 0
            await self._ask()

    def wait_after(self, seconds: float) -> None:
        """The provider has asked for a wait, which holds for the other calls too."""
        if self.heeds_retry_after:
            until = clock() + min(seconds, counters.LONGEST_RETRY_AFTER)
            self._retry_at, self._retry_is_unsaved = max(self._retry_at, until), True
            self._wake()

    async def on_time(self, start: float, patience: float) -> None:
        """Wait for a new start time, if the claim took so long that calls would bunch up."""
        delay = clock() - start
        if delay - self._claim_delay.given(delay) > self._tolerance:
            with contextlib.suppress(StoreError):
                await self.take(0.0, Priority.CLAIMED, patience)

    def held(self, cause: HoldCause, *, alone: bool) -> Held:
        """The answer for a caller that got no slot. One that is `alone` gets a turn of its own."""
        now, limit = clock(), self.limit
        wait = max(self._next_at - now, self._retry_at - now, 0.0)
        if cause is HoldCause.CONCURRENCY:
            gap = max(self._gap, self._call_seconds / (limit.concurrency or 1))
            wait, longest = max(wait, min(self._call_seconds, 5.0)), _LONGEST_WAIT_FOR_SLOT
        else:
            gap, longest = self._gap, counters.LONGEST_RETRY_AFTER
        if alone:
            wait = self._line.join(wait, gap * (self._rivals + 1), longest)
        return Held(cause, self.name, wait, "" if limit.by is None else self.id)

    def _take(
        self, timeout: float, now: float, needs_slot: bool = True, count: int = 1
    ) -> Slot | None:
        if now < self._retry_at:
            return None
        until = math.inf
        if self.limit.concurrency is not None and needs_slot:
            until = self._slots_until
            is_free = self._in_flight + count <= min(self._slots, self._allowed)
            if not is_free or now > self._usable_until or now + timeout > until:
                return None
        elif now > self._usable_until and not self._starts:
            return None
        start = None
        if self._gap:
            while self._starts and self._starts[0] < now - self._tolerance:
                self._starts.popleft()
            if self._starts and self._starts[0] <= now:
                if count > 1:
                    return None
                start = self._starts.popleft()
            elif self._stock >= count and now <= self._usable_until:
                self._stock -= count
                # The stock has just become low.
                if 0 <= self._low_stock() - self._stock < 2 * count:
                    self._changed.set()
            else:
                return None
        if needs_slot:
            self._in_flight += count
            self._begun += count
            self._timeout = max(self._timeout, timeout)
            until = min(until, now + timeout + _GRANT_LASTS + _CLAIM_SECONDS)
            self._last_deadline = max(self._last_deadline, until)
        return Slot(self, start, until if self.limit.concurrency else math.inf, now)

    def _low_stock(self) -> int:
        return min(self._begun, self._stock_granted) // 2

    def _wake(self) -> None:
        self._changed.set()
        if not self._running and (self._store or self._waiters):
            self._running = True
            self._spawn(self._run())

    async def _run(self) -> None:
        try:
            while True:
                self._changed.clear()
                self._serve(now := clock())
                if (ask_at := self._ask_at(now)) <= now:
                    is_for_restock = self._restocked is not None
                    await self._ask()
                    if is_for_restock:
                        self._end_restock()
                    continue
                if not self._waiters and ask_at == math.inf:
                    return
                times = [ask_at, now + _POLL, *(list(self._starts)[:1] if self._waiters else ())]
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(at for at in times if at > now) - now):
                        await self._changed.wait()
        finally:
            self._running = False
            for waiter in self._waiters:
                waiter.answer.cancel()
            self._waiters.clear()
            self._end_restock()

    def _end_restock(self) -> None:
        if self._restocked is not None:
            self._restocked.set_result(None)
        self._restocked, self._expected = None, 0

    def _serve(self, now: float) -> None:
        """Answer each waiter that can go now, or that cannot go in time."""
        left: list[_Waiter] = []
        free_at = max(self._next_at, self._retry_at)
        if self._waiters:
            self._waited_at = now
        for waiter in self._waiters:
            if waiter.answer.done():
                continue
            needs_slot = waiter.priority is not Priority.CLAIMED
            slot = None if left else self._take(waiter.timeout, now, needs_slot)
            may_go_at = self._starts[len(left)] if len(left) < len(self._starts) else free_at
            # A waiter is sent away only on the store's word, which may be from a moment ago.
            is_known = waiter.asked_for or not self._store or max(free_at - HORIZON, 0) > now
            if slot is not None:
                waiter.answer.set_result(slot)
                self._stalled_at = now
            elif is_known and max(may_go_at, now) > waiter.leaves_at:
                waiter.answer.set_result(self.cause())
            else:
                left.append(waiter)
        self._waiters = left
        if self.is_short:
            self._shortage.note(now)

    def cause(self) -> HoldCause:
        """What waiters are waiting for."""
        if clock() < self._retry_at:
            return HoldCause.RETRY_AFTER
        is_full = self.limit.concurrency and self._in_flight >= min(self._slots, self._allowed)
        return HoldCause.CONCURRENCY if is_full or not self._gap else HoldCause.RATE

    def _recent(self, now: float) -> int:
        """About how many calls have begun in the last `_GRANT_LASTS`."""
        if (age := now - self._counted_from) > _GRANT_LASTS:
            self._begun_before = self._begun if age < 2 * _GRANT_LASTS else 0
            self._begun, self._counted_from = 0, now
        return max(self._begun, self._begun_before)

    def _ask_at(self, now: float) -> float:
        """When the next request to the store is due."""
        if self._store is None:
            return math.inf
        if self._retry_is_unsaved or self._restocked:
            return now
        is_busy = self._recent(now) >= _BUSY
        if self._waiters:
            # Asking is useless before the counter has anything to give.
            useful_at = max(self._next_at - HORIZON / 2, self._retry_at)
            if not all(waiter.asked_for for waiter in self._waiters):
                return now if self._next_at - HORIZON <= now else useful_at - HORIZON / 2
            return max(self._asked_at + _POLL, useful_at)
        has_spare_slots = self.limit.concurrency is not None and self._slots > self._in_flight
        if not is_busy:
            if not (self._stock or has_spare_slots):
                return math.inf
            return now if self._released else self._asked_at + 2 * _POLL
        is_low = self._gap and self._stock <= self._low_stock() and self._next_at <= self._asked_at
        return self._asked_at + (_POLL / 2 if is_low else _GRANT_LASTS / 2)

    async def _ask(self) -> None:
        assert self._store is not None
        asked, began = list(self._waiters), clock()
        request, self._may_have_slots = self._request(began), True
        grants: list[Grant] = []

        def rule(row: Counter, now: float) -> Counter:
            row, grant = counters.take(self.limit, request, row, now)
            grants.append(grant)
            return row

        try:
            _, _, now = await self._store.apply(self.id, Counter(), rule)
        except StoreError as error:
            # The slots that could not be given back are free again at their calls' deadlines.
            self._stock = self._begun = self._begun_before = self._allowed = 0
            self._slots = self._in_flight
            for waiter in self._waiters:
                if not waiter.answer.done():
                    waiter.answer.set_exception(error)
            return
        grant, answered = grants[-1], clock()
        offset = self._clock_offset.given(answered - now)
        self._slots, self._allowed, self._rivals = grant.slots, grant.allowed, grant.rivals
        self._may_have_slots = grant.slots > 0
        self._usable_until, self._slots_until = answered + _GRANT_LASTS, began + request.lasts
        # A slow answer must not leave the waiters with slots that end before their calls would.
        self._claim_seconds = _CLAIM_SECONDS + 2 * (answered - began)
        self._starts.extend(start + offset for start in grant.starts)
        self._stock = self._stock_granted = self._stock + grant.stock
        self._next_at, self._asked_at = grant.next_at + offset, answered
        self._retry_at = max(self._retry_at, grant.retry_at + offset)
        for waiter in asked:
            waiter.asked_for = True

    def _request(self, now: float) -> Request:
        """Give up what is not needed, and say what is. Calls may begin while the store is asked."""
        recent = self._recent(now)
        priorities = [waiter.priority for waiter in self._waiters]
        restarts = priorities.count(Priority.CLAIMED)
        waiting = len(priorities) - restarts + self._expected
        is_busy = recent >= _BUSY
        needed = self._slots if is_busy else self._in_flight + waiting
        if now > self._usable_until:
            needed = 0
        self._slots = max(self._in_flight, min(self._slots, self._allowed, needed))
        returned = 0 if is_busy else self._stock
        self._stock -= returned
        timeouts = [waiter.timeout for waiter in self._waiters]
        self._timeout = max([*timeouts, self._timeout if is_busy or self._expected else 0.0])
        lasts = self._timeout + _GRANT_LASTS + self._claim_seconds
        retry_after = self._retry_at - now if self._retry_is_unsaved else 0.0
        self._retry_is_unsaved = self._released = False
        unstarted = max(len(self._starts) - restarts, 0)
        return Request(
            self._holder,
            slots=self._slots,
            in_flight=self._in_flight,
            waiting=waiting,
            urgent=priorities.count(Priority.RESEND),
            starts=max(waiting - unstarted, 0),
            restarts=max(restarts - len(self._starts), 0),
            unstarted=unstarted,
            stock=self._stock,
            returned=returned,
            stock_wanted=max(2 * recent if is_busy else 0, _SETS_AHEAD * self._expected),
            lasts=max(lasts, self._last_deadline - now if self._in_flight else 0.0),
            retry_after=retry_after,
            commands=tuple(self.commands),
        )
