"""The counters of a `Limit`, as a pure function from their row and one process's request.

A process asks for all of its waiting calls at once, and says in the same request what it still
uses. So a request may be repeated, and the next one makes up for one that was lost.

The rate is kept as the time at which the next call may begin. Each call moves that time on by one
spacing, which is the period divided by the rate.
"""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from counterfoil.core.limits import HoldCause, Limit, summary

# Start times are handed out this far ahead, so that none is lost between two requests.
HORIZON = 0.2
# A process that has not repeated its request for this long is no longer waiting.
WANTS_LAST = 1.0
# A provider's `retry_after` holds back the other writes for at most this long.
LONGEST_RETRY_AFTER = 3600.0
# This part of one period's calls may begin at once, and as many may be kept in stock.
_SLACK = 0.02
_MOST_IN_STOCK = 100_000


class Share(NamedTuple):
    """What one process has of a limit, and what it waits for.

    Attributes:
        slots: How many calls it may have in flight, until `until`.
        stock: How many calls it may begin at any time, without a start time for each.
        wanted: How many slots it would use now. `urgent` of them are for resends and lookups.
        served_at: When it last had a slot. Whoever has waited longest gets one that is left over.
    """

    slots: int
    stock: int
    until: float
    wanted: int
    urgent: int
    asked_at: float
    served_at: float


class Counter(NamedTuple):
    """The row of a limit, or of one value of its `by`.

    Attributes:
        next_at: When the next call may begin.
        retry_at: No call begins before this time, since the provider asked for a wait.
        cause: Why a request was last left short. It is shown until `holds_until`.
        settings: The limit in words, for operators, like the names of its `commands`.
    """

    next_at: float = 0.0
    retry_at: float = 0.0
    shares: Mapping[str, Share] = MappingProxyType({})
    cause: HoldCause | None = None
    holds_until: float = 0.0
    settings: str = ""
    commands: tuple[str, ...] = ()

    @property
    def needed_until(self) -> float:
        times = (max(s.until, s.asked_at + WANTS_LAST) for s in self.shares.values())
        return max(self.next_at, self.retry_at, self.holds_until, *times)


class Request(NamedTuple):
    """What one process tells a counter. Times are in seconds from now.

    Attributes:
        holder: Names the process.
        slots: The slots that it keeps whatever the answer is. `in_flight` of them are in use.
        waiting: How many of its calls wait for a slot. `urgent` of them go before all others.
        starts: How many start times it lacks. `restarts` more are for calls that have their slot.
        unstarted: How many start times it still has.
        stock: The stock that it keeps. It gives back `returned`, and would like `stock_wanted`.
        lasts: When the last call that it has made, or may begin on this answer, must have ended.
        retry_after: The wait that the provider has asked for.
    """

    holder: str
    slots: int = 0
    in_flight: int = 0
    waiting: int = 0
    urgent: int = 0
    starts: int = 0
    restarts: int = 0
    unstarted: int = 0
    stock: int = 0
    returned: int = 0
    stock_wanted: int = 0
    lasts: float = 0.0
    retry_after: float = 0.0
    commands: tuple[str, ...] = ()


class Grant(NamedTuple):
    """The answer to a `Request`. Times are on the store's clock.

    Attributes:
        slots: The slots that the process now has. It may begin calls in only `allowed` of them.
        starts: The times at which it may begin one call each.
        stock: How many calls have been added to its stock.
        next_at: When a call that got no start time could begin.
        rivals: How many other processes are waiting.
    """

    slots: int
    allowed: int
    starts: list[float]
    stock: int
    next_at: float
    retry_at: float
    rivals: int


def spacing(limit: Limit) -> float:
    """The seconds between the starts of two calls."""
    return limit.per.total_seconds() / limit.rate if limit.rate else 0.0


def burst(limit: Limit) -> int:
    """How many calls may begin at once after a quiet time."""
    return limit.burst or max(1, int((limit.rate or 0) * _SLACK))


def take(limit: Limit, request: Request, row: Counter, now: float) -> tuple[Counter, Grant]:
    """The row after `request`, and what that request is granted."""
    mine = row.shares.get(request.holder)
    others = {
        holder: _as_of(share, now)
        for holder, share in row.shares.items()
        if holder != request.holder and now < max(share.until, share.asked_at + WANTS_LAST)
    }
    retry_at = row.retry_at
    if request.retry_after > 0:
        retry_at = max(retry_at, now + min(request.retry_after, LONGEST_RETRY_AFTER))
    is_open = retry_at <= now
    wanted = request.in_flight + (request.waiting if is_open else 0)
    served_at = mine.served_at if mine else 0.0

    slots = allowed = max(wanted, request.slots)
    if limit.concurrency is not None:
        allowed = _allowed(limit.concurrency, request, served_at, list(others.values()))
        slots = max(request.slots, min(wanted, allowed))

    next_at, starts, stock = row.next_at, list[float](), 0
    gap = spacing(limit)
    early = gap * (burst(limit) - 1)
    if limit.rate is not None and is_open:
        next_at = max(next_at - request.returned * gap, now)
        free = min(slots, allowed) - request.in_flight - request.unstarted
        for number in range(request.restarts + max(min(request.starts, free), 0)):
            # Urgent calls book further ahead, which keeps other processes from booking at all.
            ahead = HORIZON * (3 if number < request.restarts + request.urgent else 1)
            if next_at - early > now + ahead:
                break
            starts.append(max(next_at - early, now))
            next_at += gap
        in_stock = request.stock + sum(share.stock for share in others.values())
        room = min(int(limit.rate * _SLACK), _MOST_IN_STOCK) - in_stock
        due = math.floor((now + early - next_at) / gap) + 1
        stock = max(min(request.stock_wanted - request.stock, room, due), 0)
        next_at += stock * gap

    cause, holds_until = row.cause, row.holds_until
    if not is_open:
        cause, holds_until = HoldCause.RETRY_AFTER, retry_at
    elif min(slots, allowed) < wanted and request.waiting:
        cause, holds_until = HoldCause.CONCURRENCY, now + WANTS_LAST
    elif limit.rate is not None and (len(starts) < request.starts or next_at - early > now + gap):
        cause, holds_until = HoldCause.RATE, max(next_at - early, now + WANTS_LAST)

    shares = dict(others)
    kept = 0 if limit.concurrency is None else slots
    if kept or request.stock + stock or request.waiting:
        shares[request.holder] = Share(
            kept,
            request.stock + stock,
            now + request.lasts if kept or request.stock + stock else 0.0,
            wanted,
            request.in_flight + request.urgent if request.urgent and is_open else 0,
            now,
            now if kept else served_at,
        )
    commands = tuple(sorted({*row.commands, *request.commands}))
    after = Counter(next_at, retry_at, shares, cause, holds_until, summary(limit), commands)
    rivals = sum(share.wanted > share.slots for share in others.values())
    return after, Grant(slots, allowed, starts, stock, next_at - early, retry_at, rivals)


def _as_of(share: Share, now: float) -> Share:
    """`share` without what has run out, so that a dead process holds nothing for good."""
    if share.until <= now:
        share = share._replace(slots=0, stock=0)
    return share if now < share.asked_at + WANTS_LAST else share._replace(wanted=0, urgent=0)


def _allowed(concurrency: int, request: Request, served_at: float, others: list[Share]) -> int:
    """How many slots the process may use, once each other process has its fair part."""
    each, left_over = divmod(concurrency, len(others) + 1)
    in_turn = sorted([served_at, *(share.served_at for share in others)])
    claimed = 0
    for share in others:
        is_next = in_turn.index(share.served_at) < left_over and share.served_at < served_at
        claimed += max(share.slots, share.urgent, min(share.wanted, each + is_next))
    free = concurrency - sum(share.slots for share in others)
    urgent = min(request.in_flight + request.urgent, free) if request.urgent else 0
    return max(concurrency - claimed, urgent, 0)
