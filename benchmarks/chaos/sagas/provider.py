"""The stock, payment and shipping services of an order, on one unreliable loopback socket.

Stock and payments drop repeats of a key, and payments can also be asked about a key. Shipping can
do neither. Every service exports its ledger.
"""

import asyncio
import contextlib
import json
import random
from collections import Counter, defaultdict
from typing import Any, NamedTuple

STEPS = ("reserve", "charge", "ship")
UNDONE_BY = {"reserve": "release", "charge": "refund"}
# The share of calls that meet each mishap.
LOST_REQUEST, LOST_REPLY, SLOW = 0.02, 0.03, 0.1
# A slow write lands within this many seconds of its request, whether or not its caller waits.
SLOWEST = 0.8


class Entry(NamedTuple):
    order: str
    key: str
    receipt: str


class Shop:
    """`refusals` holds the pairs of a kind and an order that are refused for good."""

    def __init__(self, seed: int, refusals: set[tuple[str, str]]) -> None:
        self.ledger: dict[str, list[Entry]] = defaultdict(list)
        self.made: Counter[tuple[str, str]] = Counter()
        self.mishaps: Counter[str] = Counter()
        self.called: dict[tuple[str, str], asyncio.Event] = defaultdict(asyncio.Event)
        self.in_flight = 0
        self._seed = seed
        self._refusals = refusals
        self._calls: Counter[tuple[str, str]] = Counter()
        self._by_key: dict[tuple[str, str], str] = {}

    async def serve(self) -> asyncio.Server:
        return await asyncio.start_server(self._handle, "127.0.0.1", 0, backlog=1024)

    async def _handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            line = await reader.readline()
            if not line.endswith(b"\n"):
                return
            self.in_flight += 1
            try:
                reply = await self._answer(**json.loads(line))
            finally:
                self.in_flight -= 1
            if reply is not None:
                writer.write(json.dumps(reply).encode() + b"\n")
                await writer.drain()

    async def _answer(self, kind: str, order: str, key: str, find: bool) -> dict[str, Any] | None:
        if find:
            return {"receipt": self._by_key.get((kind, key))}
        self._calls[kind, order] += 1
        self.called[kind, order].set()
        dice = random.Random(f"{self._seed}/{kind}/{order}/{self._calls[kind, order]}")

        def meets(mishap: str, share: float) -> bool:
            met = dice.random() < share
            self.mishaps[mishap] += met
            return met

        if meets("lost requests", LOST_REQUEST):
            return None
        await asyncio.sleep(dice.uniform(0, SLOWEST if meets("slow writes", SLOW) else 0.05))
        reply = self._write(kind, order, key)
        return None if meets("lost replies", LOST_REPLY) else reply

    def _write(self, kind: str, order: str, key: str) -> dict[str, Any]:
        if kind != "ship" and (kind, key) in self._by_key:
            return {"receipt": self._by_key[kind, key]}
        if (kind, order) in self._refusals:
            return {"refused": "refused"}
        write = next((step for step, undo in UNDONE_BY.items() if undo == kind), None)
        if write is not None and not self.made[write, order]:
            return {"refused": "not found"}
        self.made[kind, order] += 1
        receipt = self._by_key[kind, key] = f"{kind}/{order}#{self.made[kind, order]}"
        self.ledger[kind].append(Entry(order, key, receipt))
        return {"receipt": receipt}
