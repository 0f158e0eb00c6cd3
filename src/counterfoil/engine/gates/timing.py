"""Aids to timing: a delay without its jitter, a line of callers, and the age of a shortage."""

import math

from counterfoil.engine.attempt import clock

_LONGEST_WAIT = 900.0
_LINE_LASTS = 10.0
# A shortage is over once no call has had to wait for this long.
_SHORTAGE_LASTS = 1.0
# Many late calls at one moment are one delay, so those within this time count as one sample.
_ONE_SAMPLE_SECONDS = 0.02


class UsualDelay:
    """Follows a delay down at once and up slowly, so that a sudden long one stands out."""

    def __init__(self, usual: float | None = None) -> None:
        self._usual = usual
        self._seen_at = -math.inf

    def given(self, sample: float) -> float:
        """The usual delay, now that `sample` has been seen."""
        now = clock()
        weight, self._seen_at = min((now - self._seen_at) / _ONE_SAMPLE_SECONDS, 1.0) / 8, now
        if self._usual is None or sample < self._usual:
            self._usual = sample
        else:
            self._usual += (sample - self._usual) * weight
        return self._usual


class Line:
    """Gives each caller that is sent away its own time to come back, so that they do not crowd."""

    def __init__(self) -> None:
        self.ends_at = self._joined_at = 0.0

    def join(self, earliest: float, gap: float, longest: float = _LONGEST_WAIT) -> float:
        """The seconds until a turn that is `gap` after the last, and at least `earliest` away."""
        now = clock()
        if now - self._joined_at > max(_LINE_LASTS, 5 * gap):
            # The crowd has gone. Many of it may never be back, and nobody should wait behind them.
            self.ends_at = 0.0
        self._joined_at = now
        wait = max(earliest, self.ends_at + gap - now)
        if wait > max(earliest, longest):
            # The line is full, so it starts again from its head.
            wait = earliest
        self.ends_at = now + wait
        return wait


class Shortage:
    """For how long calls have been waiting for a limit without a break."""

    def __init__(self) -> None:
        self._began = self._noted = -math.inf

    def note(self, now: float) -> None:
        if now - self._noted > _SHORTAGE_LASTS:
            self._began = now
        self._noted = now

    def age(self) -> float:
        return self._noted - self._began if clock() - self._noted < _SHORTAGE_LASTS else 0.0


def gap_between_looks(age: float) -> float:
    """The gap in the line of a pause or an outage that is `age` seconds old.

    However many workflows wait for a long one, they cost each worker four activities a second.
    """
    return min(0.01 + age / 1200, 0.25)
