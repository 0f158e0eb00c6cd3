"""Three unreliable providers on loopback sockets. Each keeps its own ledger of what it wrote."""

import asyncio
import contextlib
import json
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.chaos.plan import BARE, KEYED, LOOKUP, PROVOKED, TIMEOUT

# The share of calls that meet each mishap.
LOST_REQUEST, BUSY, LOST_REPLY, LATE_REPLY = 0.005, 0.02, 0.02, 0.002
# A run makes few batch calls, so theirs are more frequent.
BUSY_ITEM, BROKEN_BATCH, LOST_BATCH_REPLY, SHORT_BATCH_REPLY = 0.15, 0.08, 0.1, 0.03


@dataclass(frozen=True)
class Entry:
    """One write. Times are epoch seconds, and every process shares this machine's clock."""

    receipt: str
    at: float
    pid: int
    began: float  # when the worker entered the function that sent it
    deadline: float


class Provider:
    def __init__(self, name: str, seed: int) -> None:
        self.name = name
        self.ledger: dict[str, list[Entry]] = defaultdict(list)
        self.in_flight: Counter[int] = Counter()  # by the caller's pid
        self.mishaps: Counter[str] = Counter()
        self._seed = seed
        self._calls: Counter[str] = Counter()
        self._by_key: dict[str, str] = {}

    async def serve(self) -> asyncio.Server:
        return await asyncio.start_server(self._handle, "127.0.0.1", 0, backlog=1024)

    async def _handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            line = await reader.readline()
            if not line.endswith(b"\n"):
                return
            request = json.loads(line)
            self.in_flight[request["pid"]] += 1
            try:
                reply = await self._answer(request)
            finally:
                self.in_flight[request["pid"]] -= 1
            if reply is not None:
                writer.write(json.dumps(reply).encode() + b"\n")
                await writer.drain()

    async def _answer(self, request: dict[str, Any]) -> dict[str, Any] | None:
        write = request["write"]
        self._calls[write] += 1
        dice = random.Random(f"{self._seed}/{write}/{self._calls[write]}")

        def meets(mishap: str, share: float) -> bool:
            met = dice.random() < share and write != PROVOKED
            self.mishaps[mishap] += met
            return met

        await asyncio.sleep(dice.uniform(0, 0.05))
        if meets("lost requests", LOST_REQUEST):
            return None
        if request["verb"] == "write_many":
            receipts = self._write_many(request, meets)
            await asyncio.sleep(dice.uniform(0.02, 0.1))
            return None if receipts is None else {"receipts": receipts}
        if request["verb"] == "find":
            assert self.name == LOOKUP
            entries = self.ledger.get(write)
            reply = {"receipt": entries[0].receipt if entries else None}
        elif self.name != BARE and meets("refusals", BUSY):
            return {"busy": True}
        else:
            reply = {"receipt": self._write(request)}
        await asyncio.sleep(dice.uniform(0.02, 0.1))
        if meets("late replies", LATE_REPLY):
            await asyncio.sleep(TIMEOUT + 1)
        return None if meets("lost replies", LOST_REPLY) else reply

    def _write_many(
        self, request: dict[str, Any], meets: Callable[[str, float], bool]
    ) -> list[str | None] | None:
        """A receipt for each item, with None for one that was refused. None for no reply at all."""
        self.mishaps["batch calls"] += 1
        receipts: list[str | None] = []
        for item in request["items"]:
            if receipts and meets("batches broken half-way", BROKEN_BATCH):
                return None
            refused = self.name != BARE and meets("refused items", BUSY_ITEM)
            receipts.append(None if refused else self._write(request | item))
        if meets("lost batch replies", LOST_BATCH_REPLY):
            return None
        return receipts[:-1] if meets("short batch replies", SHORT_BATCH_REPLY) else receipts

    def _write(self, request: dict[str, Any]) -> str:
        if self.name == KEYED and request["key"] in self._by_key:
            return self._by_key[request["key"]]
        entries = self.ledger[request["write"]]
        receipt = self._by_key[request["key"]] = f"{request['write']}#{len(entries) + 1}"
        entries.append(
            Entry(receipt, time.time(), request["pid"], request["began"], request["deadline"])
        )
        return receipt
