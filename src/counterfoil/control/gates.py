"""What operators see of limits, breakers and pauses, and how they pause and resume."""

from collections import Counter as Tally
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from counterfoil.common.text import trimmed
from counterfoil.core import breakers
from counterfoil.core.breakers import Circuit
from counterfoil.core.counters import Counter
from counterfoil.core.errors import Refused
from counterfoil.core.limits import HoldCause, Pause, check_name, reason_for
from counterfoil.store.protocol import EffectStore


@dataclass(frozen=True)
class GateView:
    """A limit, a breaker or a pause, as it stands.

    Attributes:
        name: The limit, the command or the binding that it covers.
        kind: `limit`, `breaker` or `pause`.
        state: A limit is `free`, or held by its `rate`, its `concurrency` or a `retry_after`. A
            breaker is `open`, or `half_open` while it would let a trial through. A pause is
            `paused`.
        holding: Whether it holds writes back at this moment.
        reason: The state in words. For a pause, it ends with the operator's reason.
        since: When the breaker opened, or the pause began.
        until: When the next write or trial may go, if that is known.
        commands: The commands that have used the limit, or whose failures opened the breaker.
        settings: The limit's bounds in words.
        by: Who paused it.
    """

    name: str
    kind: Literal["limit", "breaker", "pause"]
    state: str
    holding: bool
    reason: str
    since: datetime | None = None
    until: datetime | None = None
    commands: tuple[str, ...] = ()
    settings: str = ""
    by: str = ""

    def covers(self, command: str) -> bool:
        """Whether it is known to apply to the command with this name.

        Args:
            command: The name of a command.
        """
        return command == self.name or command in self.commands


async def views(store: EffectStore) -> list[GateView]:
    """Each pause, each breaker that is not closed, and each limit that was used in the last day."""
    from counterfoil.store.sql.gates import gate_store

    if (gates := gate_store(store)) is None:
        return []
    rows, now = await gates.listed()
    counters: dict[str, Counter] = {}
    groups = Tally(row.name for row in rows if row.kind == "group")
    for row in rows:
        if isinstance(counter := row.value, Counter):
            known = counters.get(row.name, counter)
            commands = tuple(sorted({*known.commands, *counter.commands}))
            latest = max(known, counter, key=lambda one: one.holds_until)
            counters[row.name] = latest._replace(commands=commands)
    found = [_limit(name, counter, groups[name], now) for name, counter in counters.items()]
    for row in rows:
        sharing = counters[row.name].commands if row.name in counters else ()
        if isinstance(row.value, Circuit) and row.value.opened_at is not None:
            found.append(_breaker(row.name, row.value, sharing, now))
        elif isinstance(row.value, Pause) and row.value.since is not None:
            found.append(_pause(row.name, row.value, sharing))
    return sorted(found, key=lambda view: (view.name, view.kind))


async def pause(store: EffectStore, name: str, by: str, reason: str) -> bool:
    from counterfoil.store.sql.gates import gate_store

    check_name(name)
    if (gates := gate_store(store)) is None:
        raise Refused("Only the built-in SQL store can keep a pause. Nothing is paused.")

    def rule(row: Pause, now: float) -> Pause:
        return Pause(now, trimmed(by, 200), trimmed(reason)) if row.since is None else row

    before, after, _ = await gates.apply(f"pause:{name}", Pause(), rule)
    return before != after


async def resume(store: EffectStore, name: str) -> bool:
    from counterfoil.store.sql.gates import gate_store

    check_name(name)
    if (gates := gate_store(store)) is None:
        return False
    paused, _, _ = await gates.apply(f"pause:{name}", Pause(), lambda _row, _now: Pause())
    circuit, _, _ = await gates.apply(f"breaker:{name}", Circuit(), breakers.end_cool_down)
    return paused.since is not None or circuit.opened_at is not None


def _limit(name: str, row: Counter, groups: int, now: float) -> GateView:
    if row.cause is None or row.holds_until <= now:
        reason = f"{name} is within its limit"
        return GateView(
            name, "limit", "free", False, reason, None, None, row.commands, row.settings
        )
    reason = reason_for(row.cause, name)
    if groups:
        reason += f", for {groups} of its groups"
    until = None if row.cause is HoldCause.CONCURRENCY else _time(row.holds_until)
    state = str(row.cause)
    return GateView(name, "limit", state, True, reason, None, until, row.commands, row.settings)


def _breaker(name: str, row: Circuit, sharing: tuple[str, ...], now: float) -> GateView:
    holding = row.holds_until > now
    reason = f"the breaker of {name} lets one write through, and closes if that works"
    if holding:
        reason = f"{reason_for(HoldCause.BREAKER, name)}, after {row.failures} failures in a row"
    return GateView(
        name,
        "breaker",
        "open" if holding else "half_open",
        holding,
        reason,
        _time(row.opened_at),
        _time(row.holds_until) if holding else None,
        tuple(sorted({*row.commands, *sharing})),
    )


def _pause(name: str, row: Pause, sharing: tuple[str, ...]) -> GateView:
    reason = reason_for(HoldCause.PAUSE, name) + (f": {row.reason}" if row.reason else "")
    return GateView(
        name, "pause", "paused", True, reason, _time(row.since), None, sharing, by=row.by
    )


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
