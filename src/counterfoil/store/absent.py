"""What stands in for the store under `CounterfoilPlugin(None)`."""

from collections.abc import Collection
from typing import Any, NoReturn

from counterfoil.core.errors import InvalidCommand
from counterfoil.core.record import Record

NEEDS_A_STORE = (
    "CounterfoilPlugin(None) has no store, and is for workers that only run workflows. Give the "
    "plugin the store that the other workers use."
)


class NoStore:
    """Has nothing to open or to sweep, and refuses everything else."""

    keeps_history = True

    async def open(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def due(self, commands: Collection[str], limit: int) -> list[Record]:
        return []

    async def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InvalidCommand(f"Nothing was read or sent: {NEEDS_A_STORE}")

    update = history = find = counts = _refuse
