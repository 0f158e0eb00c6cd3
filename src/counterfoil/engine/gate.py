"""How a limit lets a set of new ids through at once."""

from collections.abc import Sequence
from typing import Literal, Protocol

from counterfoil.core.admission import ClaimRequest
from counterfoil.engine.job import Job

Ending = Literal["unused", "succeeded", "handed_over"]
"""No call was made; a set saved the success; or `Engine.finish` has dealt with the outcome."""


class SetGate(Protocol):
    async def take(
        self, wanted: Sequence[tuple[Job, ClaimRequest]], per_call: int
    ) -> Sequence[bool]:
        """Whether each may be claimed now. The others go to `Engine.run`.

        Up to `per_call` of them share one call to the provider.
        """

    def ended(self, request: ClaimRequest, how: Ending) -> None:
        """Is called once for each request that `take` let through."""
