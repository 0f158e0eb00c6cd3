"""What shadow mode has seen of one write, and what that means for `counterfoil stats`."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

# The token of each claim that shadow mode makes begins with this.
SHADOW = "shadow-"


class Finding(StrEnum):
    """What shadow mode found about a write. One write may have several."""

    TWICE = "twice"
    MAYBE_TWICE = "maybe_twice"
    CONFLICT = "conflict"
    UNKNOWN = "unknown"
    STOPPED = "stopped"


class Miss(StrEnum):
    """Why a try is on no record."""

    REFUSED = "refused"
    UNRECORDED = "unrecorded"


@dataclass(frozen=True, slots=True)
class ShadowTally:
    """The tries of one write that shadow workers let through.

    Attributes:
        made: The tries that returned.
        unknown: The tries that ended with no proof of what they did.
        running: The token and the deadline of each try that has not reported its end.
        exposed: Whether a try followed a possible write, with no promise that the provider drops
            repeats.
        conflict: Whether a try had another input than the record's.
        stopped: Whether an enforcing worker would have failed a try, in place of calling.
        unseen: Whether there may have been a try that the store never saw.
    """

    tries: int = 0
    made: int = 0
    unknown: int = 0
    running: tuple[tuple[str, float], ...] = ()
    exposed: bool = False
    conflict: bool = False
    stopped: bool = False
    unseen: bool = False

    def is_running(self, token: str) -> bool:
        return any(token == other for other, _ in self.running)

    @property
    def may_have_written(self) -> bool:
        return bool(self.made or self.unknown or self.running or self.unseen)

    def findings(self, now: float) -> list[Finding]:
        # A try that is past its deadline has crashed or hung.
        unknown = self.unknown + sum(deadline < now for _, deadline in self.running)
        found = {
            Finding.TWICE: self.exposed and self.made > 1,
            Finding.MAYBE_TWICE: self.exposed and self.made <= 1 < self.made + unknown,
            Finding.CONFLICT: self.conflict,
            Finding.UNKNOWN: unknown > 0,
            Finding.STOPPED: self.stopped,
        }
        return [finding for finding, holds in found.items() if holds]


class ShadowCount(NamedTuple):
    """What shadow mode has seen of one command. `twice` to `stopped` count writes, not tries.

    Attributes:
        writes: The command ids.
        tries: The calls of the command's function.
        twice: Made by two or more tries.
        maybe_twice: Possibly made twice: at least one of those tries has an unknown outcome.
        conflict: Asked for with more than one input.
        unknown: Had a try with an unknown outcome.
        stopped: Had a try that an enforcing worker would have failed, in place of calling.
        refused: The tries that an enforcing worker would refuse: a bad key or input, or a direct
            call.
        unrecorded: The tries that were forgotten while the store was down.
    """

    command: str
    writes: int
    tries: int
    twice: int
    maybe_twice: int
    conflict: int
    unknown: int
    stopped: int
    refused: int
    unrecorded: int
