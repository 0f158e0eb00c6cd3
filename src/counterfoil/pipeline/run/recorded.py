"""Reads the stored input of a command, a handoff or an await."""

from typing import Any

from counterfoil.awaits.table import AwaitStore
from counterfoil.core import ids
from counterfoil.core.decoding import DecodeError
from counterfoil.engine.engine import Engine
from counterfoil.pipeline.plan import KeySearch
from counterfoil.store.protocol import read
from counterfoil.store.sql.store import SqlStore
from counterfoil.temporal import wire


class RecordedInputs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def of_command(self, command_id: str) -> list[Any] | None:
        """A record's arguments. They are empty if unreadable, and None if there is no record."""
        record = await read(self._engine.store, command_id)
        return None if record is None else await self._decode(record.input)

    async def find(self, search: KeySearch, keys: list[list[str]]) -> dict[str, Any] | None:
        """Return the first of `keys` that has a record, with its stored JSON as `value`."""
        find_one = self._await if search["kind"] == "await" else self._handoff
        for key in keys:
            if len(":".join([search["name"], *key])) > ids.MAX_KEY_CHARS:
                continue
            if (found := await find_one(search, key)) is not None:
                return {"key": key, "value": found[-1] if found else None}
        return None

    async def _await(self, search: KeySearch, key: list[str]) -> list[Any] | None:
        if not isinstance(store := self._engine.store, SqlStore):
            return None
        record, _ = await AwaitStore(store).read(ids.command_id(search["name"], key))
        return None if record is None else await self._decode(record.payload)

    async def _handoff(self, search: KeySearch, key: list[str]) -> list[Any] | None:
        found = await self.of_command(ids.command_id(wire.HANDOFF, (search["name"], *key)))
        if found and search["kind"] == "pipeline" and isinstance(found[-1], dict):
            return [found[-1].get("input")]
        return found

    async def _decode(self, stored: str | None) -> list[Any]:
        try:
            return await self._engine.codec.decode(stored) if stored else []
        except DecodeError:
            return []
