"""Leave to make one call, and what its end tells the limits and the breaker."""

import math

from counterfoil.core.breakers import Outcome
from counterfoil.core.limits import Breaker
from counterfoil.engine.gates.breaker import BreakerGate
from counterfoil.engine.gates.queue import Slot


class Permit:
    """Covers one call, which a batch function makes for several `writes`.

    Attributes:
        slots: One of each limit that applies.
        trial: The token of the breaker's trial, if this call is that.
    """

    __slots__ = ("_alive", "_breaker", "_command", "_gate", "is_retry", "slots", "trial", "writes")

    def __init__(
        self, command: str, gate: BreakerGate | None, breaker: Breaker | None, *slots: Slot
    ) -> None:
        self.slots = list(slots)
        self.trial: str | None = None
        self.is_retry = False
        self.writes = 1
        self._command, self._gate, self._breaker = command, gate, breaker
        self._alive: bool | None = None

    @property
    def until(self) -> float:
        """When its slots go to others. The call must not begin, or count as running, after that."""
        return min([slot.until for slot in self.slots], default=math.inf)

    def count_as_called(self) -> None:
        """Use up its part of the rate, whatever `end` is told. This is for a lookup."""
        self._alive = True

    def wait_after(self, seconds: float) -> None:
        """Hold back the other calls of its limits, if the provider has asked for a wait."""
        for slot in self.slots if seconds > 0 else ():
            slot.queue.wait_after(seconds)

    def end(self, alive: bool | None = None, retry_after: float = 0.0) -> None:
        """One of its writes has ended. `alive` is as in `Outcome`. One write can prove it."""
        if retry_after:
            self.wait_after(retry_after)
        if alive is not None:
            self._alive = self._alive or alive
        self.writes -= 1
        if self.writes:
            return
        gate, alive = self._gate, self._alive
        if gate is not None and (self.trial or (alive is False and self._breaker)):
            outcome = Outcome(alive, self._command, self._breaker, self.trial, self.is_retry)
            # Whoever gets these slots must see this failure first.
            gate.report(outcome).add_done_callback(self._release)
            return
        if gate is not None and alive:
            gate.succeeded()
        self._release()

    def _release(self, _: object = None) -> None:
        for slot in self.slots:
            slot.queue.release(slot, called=self._alive is not None)
