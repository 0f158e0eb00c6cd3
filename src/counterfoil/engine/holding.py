"""Brings jobs and lookups to the gates, and tells a caller that its write is held back."""

import asyncio
import inspect
import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from counterfoil.core import evidence
from counterfoil.core.admission import ClaimRequest, admit
from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import Definition, definition_of
from counterfoil.core.errors import CommandFailed, InvalidCommand
from counterfoil.core.limits import Held, HoldCause, Limit
from counterfoil.core.record import Change, Moment, Record
from counterfoil.core.values import State
from counterfoil.engine.attempt import ACTIVE_CALL
from counterfoil.engine.gates.breaker import SHARED_READING
from counterfoil.engine.gates.gates import Asker, Gates, Route
from counterfoil.engine.gates.permit import Permit
from counterfoil.engine.gates.queue import LimitQueue, Priority
from counterfoil.engine.inputs.comparing import stored_input
from counterfoil.engine.job import Job, in_thread
from counterfoil.engine.recorder import Recorder
from counterfoil.store.protocol import read

# A single write waits this long in its activity, and an item of a list that long. Then each is
# told when to come back.
_PATIENCE, _BULK_PATIENCE = 1.0, 5.0
_SHORTEST_WAIT = 0.05


def register(gates: Gates, commands: Iterable[Callable[..., Any]]) -> None:
    """Check a worker's commands, and note their probes for the commands that share a limit.

    Raises:
        ValueError: The store cannot keep a limit or a breaker, two limits of one name differ, or a
            probe has no breaker.
    """
    limits: dict[str, Limit] = {}
    for fn in commands:
        definition = definition_of(fn)
        limit = definition.limit
        if limit is not None and _bounds(limits.setdefault(limit.name, limit)) != _bounds(limit):
            raise ValueError(
                f"Two different limits are named {limit.name!r}. They would share counters, so "
                "declare one Limit and give it to each command."
            )
        try:
            _note_probe(gates, fn, definition)
        except InvalidCommand as error:
            raise ValueError(error.message) from None


def _bounds(limit: Limit) -> tuple[Any, ...]:
    # Two commands may keep one account's id in fields of different names.
    return limit.rate, limit.per, limit.burst, limit.concurrency, limit.by is None


def _note_probe(gates: Gates, fn: Callable[..., Any], definition: Definition) -> None:
    gate, probe = gates.breaker_gate(definition), definition.probe
    if probe is not None and gate is None:
        raise InvalidCommand(
            f"{definition.name} has a probe, but no breaker: add breaker=Breaker()."
        )
    if probe is not None and gate is not None and gate.probe is None:
        owner = (fn.__self__,) if inspect.ismethod(fn) and definition.is_method else ()
        gate.probe = partial(_call_probe, probe, owner)


async def _call_probe(probe: Callable[..., Any], args: Sequence[Any]) -> object:
    ACTIVE_CALL.set(None)
    if inspect.iscoroutinefunction(probe):
        return await probe(*args)
    result = await in_thread(probe, args)
    return await result if inspect.isawaitable(result) else result


def route_of(gates: Gates, job: Job) -> Route:
    definition = job.input.definition
    if definition.probe is not None:
        _note_probe(gates, job.fn, definition)
    return gates.route(definition, job.input.args)


async def wait_for_permit(
    recorder: Recorder, job: Job, route: Route, record: Record | None
) -> Permit | Held:
    """A permit for the claim that `job` is about to make of `record`, or why there is none."""
    shared = None if job.shared_call is None else job.shared_call.setdefault(route.queues, [])
    while shared:
        # Another item of the same batch call has asked already. With `by`, each group asks.
        await asyncio.wait([asked := shared[-1]])
        answer = None if asked.cancelled() else asked.result()
        if isinstance(answer, Held):
            return answer
        if isinstance(answer, Permit) and answer.writes and answer.trial is None:
            answer.writes += 1
            return answer
        if asked is shared[-1]:
            break
    asking: asyncio.Future[object] = asyncio.get_running_loop().create_future()
    if shared is not None:
        shared.append(asking)
    try:
        found = await recorder.gates.take(route, _asker(recorder, job, record))
        if isinstance(found, Permit) and job.still_wanted is not None:
            found = await _unless_unwanted(found, job.still_wanted, route)
        asking.set_result(found)
        return found
    finally:
        asking.cancel()


async def _unless_unwanted(permit: Permit, ask: Callable[[], Any], route: Route) -> Permit | Held:
    is_wanted = False
    try:
        is_wanted = await ask()
    finally:
        if not is_wanted:
            permit.end()
    return permit if is_wanted else Held(HoldCause.CONCURRENCY, route.names[-1], 0.0)


def _asker(recorder: Recorder, job: Job, record: Record | None) -> Asker:
    is_resend = record is not None and record.state is State.AMBIGUOUS

    def stays(queue: LimitQueue) -> bool:
        # A plain activity has few tries, and must not spend them on its binding's own slots.
        is_plain = job.outlast_cancel and not job.caller.waits
        return job.returns_within <= 0 or (is_plain and not queue.is_shared)

    def patience(queue: LimitQueue | None) -> float:
        if job.patience is not None or recorder.stopping:
            return job.patience or 0.0
        if queue is None:
            return min(_PATIENCE, job.timeout / 4)
        if job.in_list:
            # The writes of one busy account must not take the places of the others in the list.
            is_ahead_of_others = queue.limit.by is not None and not job.was_held
            return 0.0 if is_ahead_of_others else max(_BULK_PATIENCE - queue.stalled_for(), 0.0)
        return job.timeout / 2 if stays(queue) else min(_PATIENCE, job.timeout / 4)

    def keeps_waiting(queue: LimitQueue, seconds: float) -> bool:
        if job.heartbeat is not None:
            job.heartbeat()
        if recorder.stopping:
            return False
        return job.in_list or stays(queue) or job.may_wait is None or job.may_wait(seconds)

    priority = Priority.RESEND if is_resend else Priority.BULK if job.in_list else Priority.SINGLE
    is_retry = record is not None and record.state in (State.AMBIGUOUS, State.FAILED_RETRYABLE)
    alone = not is_resend and (job.caller.managed_by is not None or not job.in_list)
    # Only the items of a chunk have `still_wanted`, and those of one chunk have the same.
    chunk = None if is_resend else job.still_wanted
    return Asker(job.timeout, priority, patience, is_retry, alone, keeps_waiting, chunk)


def would_claim(request: ClaimRequest, record: Record | None, at: Moment) -> bool:
    change = admit(request, record, at)
    return change is not None and has_claim(request, change.record)


def admit_without_claim(request: ClaimRequest, record: Record | None, at: Moment) -> Change | None:
    """All that `admit` does, such as expiring a dead worker's claim, apart from allowing a call."""
    change = admit(request, record, at)
    if change is not None and has_claim(request, change.record):
        return admit(request._replace(may_call=False), record, at)
    return change


def has_claim(request: ClaimRequest, record: Record | None) -> bool:
    return record is not None and record.claim is not None and record.claim.token == request.token


def held_back(job: Job, command_id: str, record: Record | None, held: Held) -> CommandFailed:
    """The error for a write that is held back. It is retryable if the caller can come back."""
    retry_in: float | None = round(max(held.retry_in + 0.01, _SHORTEST_WAIT), 3)
    next_step = f"It goes on by itself, and asks again in {max(held.retry_in, 1):.0f} s."
    if held.cause is HoldCause.PAUSE:
        next_step = f"It goes on by itself after: counterfoil resume {shlex.quote(held.name)}"
    if held.retry_in > job.returns_within or job.returns_within <= 0:
        retry_in = None
        next_step = (
            "The activity's retry policy or timeout allows no more tries. Run it again later."
        )
    # A caller would take `UNDONE` for final, though it is about to make the write anew.
    state = State.PENDING if record is None or record.state is State.UNDONE else record.state
    done = "Its last call may have written" if state is State.AMBIGUOUS else "Nothing was sent"
    facts = {
        "command_id": command_id,
        "state": str(state),
        "attempt": 0 if record is None else record.attempt,
        "reason": f"held back, since {held.reason}",
        "next": next_step,
        "retry_in": retry_in,
        "held_back": str(held.cause),
        "held_by": held.name,
    }
    if held.group:
        facts["held_group"] = held.group
    message = f"{command_id} is held back, since {held.reason}. {done}. {next_step}"
    return CommandFailed(message, facts, retry=True)


async def permit_for_lookup(
    recorder: Recorder, definition: Definition, command_id: str
) -> Permit | None:
    """A permit for the lookup that is due. Without one, that lookup has been put off."""
    gates, route = recorder.gates, Route(definition.name, (), None, None, ())
    # With no lookup function, only the evidence in the store is searched.
    is_gated = definition.lookup is not None and gates.are_declared_by(definition)
    if is_gated and (record := await read(recorder.store, command_id)):
        try:
            given = await stored_input(recorder.codec, definition, record)
            route = gates.route(definition, given.args)
        except (DecodeError, InvalidCommand):
            # The lookup fails on this input too, and says why.
            return route.permit()
        asker = Asker(evidence.lookup_timeout(record), Priority.RESEND, lambda _queue: _PATIENCE)
        found = await gates.take_for_lookup(route, asker)
        if isinstance(found, Permit):
            return found
        await recorder.update(command_id, partial(evidence.postpone_lookup, found.retry_in))
        return None
    return route.permit()


class Wanted(Protocol):
    """An item of a set. Its `job` may have to be made, and so is read only if it is needed."""

    @property
    def job(self) -> Job: ...

    @property
    def token(self) -> str: ...


class SetGate:
    """Gives permits to the sets of one `run_many`, as long as no limit has been reached.

    An item that gets none goes to `Engine.run`, which waits for one or holds the item back.
    """

    def __init__(self, gates: Gates) -> None:
        self._gates = gates

    async def take(self, wanted: Sequence[Wanted], per_call: int) -> list[bool]:
        """Whether each item may be claimed. `per_call` items in a row share a call and a permit."""
        gates, first = self._gates, wanted[0].job
        granted, definition = [False] * len(wanted), first.input.definition
        try:
            if not await gates.apply_to(definition):
                return [True] * len(wanted)
            route = route_of(gates, first)
            is_grouped = definition.limit is not None and definition.limit.by is not None
            if gates.paused(route) or (is_grouped and per_call > 1):
                return granted
            if route.gate is not None and not await route.gate.is_closed(SHARED_READING):
                return granted
            calls = range(0, len(wanted), per_call)
            routes = [(route, len(calls))]
            if is_grouped:
                routes = [(route_of(gates, one.job), 1) for one in wanted]
            permits = await self._permits(routes, first.timeout)
        except Exception:
            # `Engine.run` meets the same error, and reports it for the items that it concerns.
            return granted
        if per_call > 1:
            for at, permit in zip(calls, permits, strict=True):
                if permit is not None:
                    permit.writes = min(per_call, len(wanted) - at)
            permits = [permits[at // per_call] for at in range(len(wanted))]
        gates.permits |= {w.token: p for w, p in zip(wanted, permits, strict=True) if p is not None}
        return [permit is not None for permit in permits]

    async def _permits(
        self, routes: list[tuple[Route, int]], timeout: float
    ) -> list[Permit | None]:
        """So many for each route, or those that are at hand once the store has been asked."""
        counts: dict[LimitQueue, int] = {}
        for route, count in routes:
            for queue in route.queues:
                counts[queue] = counts.get(queue, 0) + count
        # The first request may be another list's, which was under way and asked for that one alone.
        for _ in range(2):
            short = [queue for queue, count in counts.items() if queue.may_restock(count, timeout)]
            if not short:
                break
            await asyncio.gather(*(queue.restock(counts[queue], timeout) for queue in short))
            # Slots that have come from another process may have been freed by a failure there.
            if (gate := routes[0][0].gate) is not None and not await gate.is_closed():
                return [None] * sum(count for _, count in routes)
        return [one for route, n in routes for one in self._gates.take_alike(route, timeout, n)]
