"""A provider on a loopback socket, with no keys and no lookup, that counts its own writes."""

import asyncio
import contextlib
import random
from collections import Counter, defaultdict

from benchmarks.chaos.uptime.worker import REFUSAL


class CountingProvider:
    """It writes as soon as a request arrives, and replies a little later."""

    def __init__(self, seed: int) -> None:
        self.receipts: dict[str, list[str]] = defaultdict(list)  # The keys are command ids.
        self.writes_by_pid: Counter[int] = Counter()
        self.in_flight: dict[str, int] = {}  # The caller's pid, by command id.
        self.refusing: set[str] = set()
        self.replying = asyncio.Event()  # Clear it to keep calls in flight.
        self.replying.set()
        self._dice = random.Random(seed)

    async def serve(self) -> asyncio.Server:
        return await asyncio.start_server(self._handle, "127.0.0.1", 0, backlog=1024)

    async def _handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            if line := await reader.readline():
                command_id, pid = line.decode().split()
                refused = command_id in self.refusing
                reply = REFUSAL if refused else await self._write(command_id, int(pid))
                writer.write(f"{reply}\n".encode())
                await writer.drain()

    async def _write(self, command_id: str, pid: int) -> str:
        receipt = f"{command_id}#{len(self.receipts[command_id]) + 1}"
        self.receipts[command_id].append(receipt)
        self.writes_by_pid[pid] += 1
        self.in_flight[command_id] = pid
        await asyncio.sleep(self._dice.uniform(0.1, 0.5))
        await self.replying.wait()
        self.in_flight.pop(command_id, None)
        return receipt
