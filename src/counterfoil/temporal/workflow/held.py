"""Decides which of a workflow's held-back writes to ask about again, and when.

Asking about thousands of them at each look would fill the history. So one goes ahead of the others.
"""

import math
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Protocol

from counterfoil.core.errors import CommandFailed
from counterfoil.core.limits import HoldCause
from counterfoil.core.values import State

_GROWTH = 8
_MOST_AT_ONCE = 2000
_FAILURES = (State.FAILED_RETRYABLE, State.AMBIGUOUS)


@dataclass
class _Group:
    """Items that wait for the same thing. Those that are being asked about are `out`."""

    look_at: float
    waiting: dict[int, None] = field(default_factory=dict)
    out: set[int] = field(default_factory=set)
    size: int = 1
    passed: int = 0
    blocked: bool = False


class HeldItems:
    """The items of one list. The number that go ahead grows while none is held back again."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, State], _Group] = {}
        self._key_of: dict[int, tuple[str, State]] = {}

    def hold(self, index: int, failure: CommandFailed, look_at: float) -> None:
        """The item was held back, and its answer says to ask again at `look_at`."""
        # A breaker lets a new write try before one that has failed, so each state has its group.
        key = failure.facts.get("held_group", ""), failure.state
        earlier = self._key_of.get(index)
        if earlier is not None and earlier[1] is key[1] and key[0] in ("", earlier[0]):
            group = self._groups[earlier]
            group.look_at, group.blocked = look_at, True
            group.waiting[index] = None
            self._came_back(group, index)
            return
        self.forget(index)
        self._key_of[index] = key
        self._groups.setdefault(key, _Group(look_at)).waiting[index] = None

    def forget(self, index: int) -> None:
        """The item has an answer other than being held back."""
        if (key := self._key_of.pop(index, None)) is not None:
            group = self._groups[key]
            group.waiting.pop(index, None)
            group.passed += 1
            self._came_back(group, index)
            if not (group.waiting or group.out):
                del self._groups[key]

    def look_at(self, index: int) -> float | None:
        """When the group of this item is next asked about, if it is in one."""
        return self._groups[self._key_of[index]].look_at if index in self._key_of else None

    def next_look(self) -> float:
        return min((g.look_at for g in self._groups.values() if not g.out), default=math.inf)

    def take_due(self, now: float, only: State | None = None) -> list[int]:
        """The items to ask about now. Groups take turns, so that a slow one delays no other."""
        taken = []
        for (_, state), group in self._groups.items():
            if not group.out and group.look_at <= now and only in (None, state):
                taken.append(indexes := list(islice(group.waiting, group.size)))
                group.out, group.passed, group.blocked = set(indexes), 0, False
                for index in indexes:
                    del group.waiting[index]
        return [index for turn in zip_longest(*taken) for index in turn if index is not None]

    def _came_back(self, group: _Group, index: int) -> None:
        if index in group.out:
            group.out.remove(index)
            if not group.out:
                size = 2 * group.passed if group.blocked else group.size * _GROWTH
                group.size = min(max(size, 1), _MOST_AT_ONCE)


class HeldStep(Protocol):
    def look_now(self) -> None:
        """Ask about the step's write again."""

    def next_look(self) -> float | None:
        """When it asks again by itself. None while it is asking."""


_Key = tuple[object, ...]
_NO_ANSWER = object()


class HeldSteps:
    """The single writes that wait for a pause or a breaker. The first of a kind asks for all.

    A limit needs none of this, since it gives each write a turn at which that is likely to go.
    """

    def __init__(self) -> None:
        self._lines: dict[_Key, dict[HeldStep, None]] = {}
        self._key_of: dict[HeldStep, _Key] = {}

    def hold(self, step: HeldStep, failure: CommandFailed, route: object) -> None:
        """The step is held back. `route` tells its command and its workers from others."""
        key = failure.held_back, failure.facts.get("held_by"), failure.state, route
        if self._key_of.get(step) != key:
            self.leave(step, failure)
            if failure.held_back in (HoldCause.PAUSE, HoldCause.BREAKER):
                self._key_of[step] = key
                self._lines.setdefault(key, {})[step] = None

    def first_of(self, step: HeldStep) -> HeldStep:
        """The step that asks for this one, which may be itself."""
        return next(iter(self._lines[self._key_of[step]])) if step in self._key_of else step

    def leave(self, step: HeldStep, answer: object = _NO_ANSWER) -> None:
        """The step is no longer held back as it was. It has no `answer` if it was cancelled."""
        was_first = self.first_of(step) is step
        if (key := self._key_of.pop(step, None)) is None:
            return
        del self._lines[key][step]
        if not was_first:
            return
        has_failed = isinstance(answer, CommandFailed) and answer.state in _FAILURES
        may_still_hold = answer is _NO_ANSWER or (has_failed and key[0] == HoldCause.BREAKER)
        if self._lines[key] and may_still_hold:
            next(iter(self._lines[key])).look_now()
            return
        for other in self._lines.pop(key):
            del self._key_of[other]
            other.look_now()
