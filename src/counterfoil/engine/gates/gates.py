"""All of one engine's gates. It says which apply to a write, and gives permits."""

import asyncio
import hashlib
import math
import secrets
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from counterfoil.common.logs import log
from counterfoil.common.loops import poll_forever
from counterfoil.core import ids
from counterfoil.core.definition import Definition
from counterfoil.core.errors import InvalidCommand, StoreError
from counterfoil.core.limits import Breaker, Held, HoldCause, Limit, pause_retry_in
from counterfoil.engine.attempt import clock
from counterfoil.engine.gates.breaker import SHARED_READING, BreakerGate
from counterfoil.engine.gates.permit import Permit
from counterfoil.engine.gates.queue import LimitQueue, Priority, Slot
from counterfoil.engine.gates.timing import Line, gap_between_looks
from counterfoil.store.protocol import EffectStore

if TYPE_CHECKING:
    from counterfoil.store.sql.gates import GateStore

# The list of pauses is read this often, and not for each command.
PAUSE_READING = 1.0
_TIDY_EVERY = 10.0
_CHECK_EVERY = 0.25
_GIVE_BACK_SECONDS = 2.0


class Route(NamedTuple):
    """What lies between one write and its provider. A pause may have any of its `names`."""

    command: str
    names: tuple[str, ...]
    gate: BreakerGate | None
    breaker: Breaker | None
    queues: tuple[LimitQueue, ...]

    def permit(self, *slots: Slot) -> Permit:
        return Permit(self.command, self.gate, self.breaker, *slots)


class Asker(NamedTuple):
    """A write that may have to wait.

    Attributes:
        patience: Gives the seconds for which it may wait for a limit, where it is.
        is_retry: Whether it has failed before.
        alone: Whether it comes back by itself, and not with the other items of a list.
        keeps_waiting: Is asked now and then during a wait, with the seconds so far.
        chunk: The same object for the items that one activity of `execute_many` runs.
    """

    timeout: float
    priority: Priority
    patience: Callable[[LimitQueue | None], float]
    is_retry: bool = False
    alone: bool = False
    keeps_waiting: Callable[[LimitQueue, float], bool] = lambda _queue, _seconds: True
    chunk: object = None


class Gates:
    """Only a SQL store has shared gates. With another, just a binding's own limit applies.

    Attributes:
        default_breaker: The breaker of each command that declares none.
        most_waiting_chunks: How many chunks may keep an activity slot to wait for one counter.
        permits: The permit of each claim that has one, by the claim's token.
    """

    def __init__(
        self,
        store: EffectStore,
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
        breaker_changed: Callable[[str, bool], None],
    ) -> None:
        # A workflow file may import the engine, and must not load SQLAlchemy.
        from counterfoil.store.sql.gates import gate_store

        self.default_breaker: Breaker | None = None
        self.most_waiting_chunks = 0
        self.permits: dict[str, Permit] = {}
        self._store = gate_store(store)
        self._spawn, self._breaker_changed = spawn, breaker_changed
        self._holder = secrets.token_hex(8)
        self._queues: dict[str, LimitQueue] = {}
        self._breakers: dict[str, BreakerGate] = {}
        self._pauses: dict[str, float] = {}
        self._pauses_expire = -math.inf if self._store else math.inf
        self._reading = asyncio.Lock()
        self._pause_line = Line()
        self._logged: set[str] = set()
        self._tidy_at = clock() + _TIDY_EVERY

    async def apply_to(self, definition: Definition) -> bool:
        """Whether anything may hold back this command. If not, its path has nothing more to do."""
        if clock() > self._pauses_expire:
            async with self._reading:
                if clock() > self._pauses_expire:
                    await self._read_pauses()
                    self._pauses_expire = clock() + PAUSE_READING
        return bool(self._pauses) or self.are_declared_by(definition)

    def are_declared_by(self, definition: Definition) -> bool:
        return bool(definition.limit or definition.binding or self._breaker_of(definition))

    async def start_watching(self) -> None:
        """Read the pauses. From now on `watch` keeps them fresh, and no command waits for that."""
        await self._read_pauses()
        self._pauses_expire = math.inf

    async def watch(self) -> None:
        """Read the pauses and delete idle counters, until cancelled."""

        async def once() -> None:
            await self._read_pauses()
            self._tidy_if_due()

        await poll_forever("Reading the pauses", once, PAUSE_READING)

    async def give_back(self) -> None:
        """Return each limit's slots as the engine stops. Or else others wait for their deadline."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_GIVE_BACK_SECONDS):
                await asyncio.gather(*(queue.give_back() for queue in self._queues.values()))

    def breaker_gate(self, definition: Definition) -> BreakerGate | None:
        """The command's breaker. That of a limit also holds back commands that declare none."""
        if definition.limit is None and self._breaker_of(definition) is None:
            return None
        if self._store is None:
            raise InvalidCommand(
                f"{definition.name} cannot be run: its limit or breaker is kept in the store, and "
                "only the built-in SQL store can keep one."
            )
        name = definition.limit.name if definition.limit else definition.name
        if name not in self._breakers:
            self._breakers[name] = BreakerGate(
                name, self._store, self._spawn, self._breaker_changed
            )
        return self._breakers[name]

    def route(self, definition: Definition, args: Sequence[Any]) -> Route:
        """The route of one write. Raises `InvalidCommand` if its input has no value for `by`."""
        gate, limit = self.breaker_gate(definition), definition.limit
        names, queues = [definition.name], []
        if limit is not None:
            names.append(limit.name)
            queues.append(self._queue(_counter_id(definition, limit, args), limit, self._store))
            queues[0].commands.add(definition.name)
        if definition.binding is not None and (own := definition.binding(*args)) is not None:
            names.append(own.name)
            if (queue := self._queues.get(own.key)) is None:
                queue = self._queue(own.key, Limit("binding", concurrency=own.concurrency), None)
                queue.name, queue.heeds_retry_after = own.name, own.shares_retry_after
            queue.used_at = clock()
            queues.append(queue)
        breaker = self._breaker_of(definition)
        return Route(definition.name, tuple(names), gate, breaker, tuple(queues))

    def paused(self, route: Route) -> str | None:
        return next((name for name in route.names if name in self._pauses), None)

    def take_slots(self, route: Route, timeout: float) -> Permit | None:
        """A permit, if each limit has a slot at hand. The breaker has not been asked."""
        permit = route.permit()
        for queue in route.queues:
            if (slot := queue.take_now(timeout)) is None:
                permit.end()
                return None
            permit.slots.append(slot)
        return permit

    def take_alike(self, route: Route, timeout: float, count: int) -> list[Permit | None]:
        """`take_slots`, `count` times. That is one step if the route's only limit has them all."""
        if len(route.queues) != 1 or not (slot := route.queues[0].take_now(timeout, count)):
            return [self.take_slots(route, timeout) for _ in range(count)]
        return [route.permit(slot) for _ in range(count)]

    async def take_now(self, route: Route, timeout: float) -> Permit | None:
        """A permit, if there is one without a wait or a write to the store."""
        if self.paused(route) or (route.gate and route.gate.was_open):
            return None
        permit, is_closed = self.take_slots(route, timeout), False
        if permit is not None:
            try:
                is_closed = route.gate is None or await route.gate.is_closed()
            finally:
                if not is_closed:
                    permit.end()
        return permit if is_closed else None

    async def take(self, route: Route, asker: Asker) -> Permit | Held:
        """A permit, after a short wait if need be, or else why there is none."""
        gate = route.gate
        if held := self._held_by_pause(route, asker):
            return held
        if gate is not None and gate.was_open and not await gate.is_closed(SHARED_READING):
            await gate.try_probe(asker.patience(None))
            if gate.seconds_to_trial(asker.is_retry):
                return gate.held(asker.is_retry, alone=asker.alone)
        permit = route.permit()
        try:
            held = await self._fill(permit, route, asker)
        except BaseException:
            permit.end()
            raise
        if held is not None:
            permit.end()
        return held or permit

    async def take_for_lookup(self, route: Route, asker: Asker) -> Permit | Held:
        """As `take`. A lookup is a read, so it ignores a pause and is never a breaker's trial."""
        gate = route.gate
        if gate is not None and not await gate.is_closed() and gate.seconds_to_trial(False):
            return gate.held(False, alone=False)
        return await self.take(route._replace(names=(), gate=None), asker)

    def last_moment(self, token: str) -> float:
        """When the call of a claim must have ended, since its slots then go to others."""
        return self.permits[token].until if token in self.permits else math.inf

    async def before_call(self, token: str, timeout: float) -> None:
        """Keep the call of a claim that was slow from beginning too close to the next ones."""
        permit = self.permits.get(token)
        if permit is not None and permit.writes == 1:
            for slot in permit.slots:
                if slot.start is not None:
                    await slot.queue.on_time(slot.start, min(timeout / 4, 1.0))

    def end(self, token: str, alive: bool | None = None, retry_after: float = 0.0) -> None:
        """End the permit of a claim, if it still has one. See `Permit.end`."""
        if (permit := self.permits.pop(token, None)) is not None:
            permit.end(alive, retry_after)

    async def _fill(self, permit: Permit, route: Route, asker: Asker) -> Held | None:
        for queue in route.queues:
            slot = queue.take_now(asker.timeout) or await self._wait_for_slot(queue, asker)
            if isinstance(slot, Held):
                return slot
            permit.slots.append(slot)
        if held := self._held_by_pause(route, asker):
            return held
        gate = route.gate
        if gate is not None and not await gate.is_closed():
            await gate.try_probe(asker.patience(None))
            permit.is_retry = asker.is_retry
            permit.trial = await gate.begin_write_trial(asker.is_retry, asker.timeout)
            if permit.trial is None and gate.was_open:
                return gate.held(asker.is_retry, alone=asker.alone)
        return None

    async def _wait_for_slot(self, queue: LimitQueue, asker: Asker) -> Slot | Held:
        # One list can have two chunks under way, and one list alone must not be turned away.
        chunk, most = asker.chunk, max(self.most_waiting_chunks, 2)
        if chunk is not None and not queue.has_room_for(chunk, most):
            if held := queue.held_without_room():
                return held
            chunk = None
        began = clock()
        answer = queue.take(asker.timeout, asker.priority, asker.patience(queue), chunk)
        try:
            while not (await asyncio.wait([answer], timeout=_CHECK_EVERY))[0]:
                if not asker.keeps_waiting(queue, clock() - began) and queue.is_short:
                    queue.abandon(answer)
                    return queue.held(queue.cause(), alone=asker.alone)
        except BaseException:
            queue.abandon(answer)
            raise
        found = answer.result()
        return found if isinstance(found, Slot) else queue.held(found, alone=asker.alone)

    def _held_by_pause(self, route: Route, asker: Asker) -> Held | None:
        if (name := self.paused(route)) is None:
            return None
        if name not in self._logged:
            self._logged.add(name)
            log.warning(
                "Writes wait, since %s is paused. To end that: counterfoil resume %s", name, name
            )
        wait = pause_retry_in(age := self._pauses[name])
        if asker.alone:
            wait = self._pause_line.join(wait, gap_between_looks(age))
        return Held(HoldCause.PAUSE, name, wait)

    def _breaker_of(self, definition: Definition) -> Breaker | None:
        if definition.breaker is not None or definition.name.startswith("counterfoil."):
            return definition.breaker
        return self.default_breaker

    def _queue(self, id: str, limit: Limit, store: "GateStore | None") -> LimitQueue:
        if (queue := self._queues.get(id)) is None:
            self._tidy_if_due()
            queue = self._queues[id] = LimitQueue(id, limit, store, self._holder, self._spawn)
        queue.used_at = clock()
        return queue

    async def _read_pauses(self) -> None:
        if self._store is not None:
            self._pauses = await self._store.pauses()
            self._logged &= self._pauses.keys()

    def _tidy_if_due(self) -> None:
        if (now := clock()) < self._tidy_at or not (self._queues or self._breakers):
            return
        self._tidy_at = now + _TIDY_EVERY
        self._queues = {id: queue for id, queue in self._queues.items() if not queue.is_idle}
        self._spawn(self._delete_idle())

    async def _delete_idle(self) -> None:
        if self._store is not None:
            with suppress(StoreError):
                await self._store.delete_idle()


def _counter_id(definition: Definition, limit: Limit, args: Sequence[Any]) -> str:
    if limit.by is None:
        return f"limit:{limit.name}"
    try:
        group = ids.command_id("", definition.select("by", limit.by, args))
    except ValueError as error:
        raise InvalidCommand(
            f"{definition.name} was not run: the value that its limit goes by {error}. Correct the "
            "input, or by=."
        ) from None
    # The value may be personal data, and this row is outside the reach of the codec and of `erase`.
    return f"group:{limit.name}:{hashlib.sha256(group.encode()).hexdigest()[:24]}"
