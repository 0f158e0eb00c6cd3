"""Decides which of a list's held-back items to ask about again, and when.

Asking about thousands of items at each look would fill the history. So one goes ahead, and the
number grows for as long as none is held back again.
"""

import math
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from counterfoil.core.errors import CommandFailed
from counterfoil.core.values import State

_GROWTH = 8
_MOST_AT_ONCE = 2000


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
