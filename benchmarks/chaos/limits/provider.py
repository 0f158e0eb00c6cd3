"""A provider on a loopback socket that notes when each call came, and can have an outage."""

import asyncio
import contextlib
import json
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

REFUSES, FAILS, HANGS = FAULTS = ("refuses", "fails", "hangs")
"""It writes nothing and says so. In the other two, every second call writes without saying so."""


@dataclass
class Call:
    key: str
    pid: int
    began: float
    deadline: float
    ended: float | None = None


@dataclass
class Account:
    """All that the provider knows of one command. Times are epoch seconds.

    Attributes:
        fault: What it does from its call number `down_after` on, for `down_for` seconds.
        holding: While this is set, it replies to nothing.
        dead: The processes whose calls it goes on working at until their deadlines.
    """

    latency: float = 0.02
    fault: str | None = None
    down_after: int = 0
    down_for: float = 0.0
    down_at: float | None = None
    holding: bool = False
    dead: set[int] = field(default_factory=set)
    calls: list[Call] = field(default_factory=list)
    writes: Counter[str] = field(default_factory=Counter)
    provider_keys: set[str] = field(default_factory=set)
    calls_while_down: int = 0

    @property
    def is_down(self) -> bool:
        return self.down_at is not None and time.time() < self.down_at + self.down_for

    def in_flight(self) -> list[Call]:
        now = time.time()
        return [call for call in self.calls if call.ended is None and now < call.deadline]

    def most_in_flight(self) -> int:
        """The most calls that were at work at one moment, inside their deadlines."""
        ends = [(min(call.ended or call.deadline, call.deadline), -1) for call in self.calls]
        most = count = 0
        for _, change in sorted([*ends, *((call.began, 1) for call in self.calls)]):
            most = max(most, count := count + change)
        return most

    def busiest_second(self) -> int:
        """The most calls that came within any one second, wherever it begins."""
        times, first, most = sorted(call.began for call in self.calls), 0, 0
        for last, at in enumerate(times):
            while times[first] <= at - 1:
                first += 1
            most = max(most, last - first + 1)
        return most


class Provider:
    def __init__(self) -> None:
        self.accounts: defaultdict[str, Account] = defaultdict(Account)

    @contextlib.contextmanager
    def serving(self) -> Iterator[int]:
        """Gives the port. It has its own thread, so that the load does not delay its clock."""
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        start = asyncio.start_server(self._handle, "127.0.0.1", 0, backlog=2048)
        server = asyncio.run_coroutine_threadsafe(start, loop).result()

        async def stop() -> None:
            server.close()
            handlers = asyncio.all_tasks() - {asyncio.current_task()}
            for handler in handlers:
                handler.cancel()
            await asyncio.gather(*handlers, return_exceptions=True)

        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            if line := await reader.readline():
                writer.write(f"{await self._answer(**json.loads(line))}\n".encode())
                await writer.drain()

    async def _answer(
        self, verb: str, name: str, key: str, provider_key: str, pid: int, deadline: float
    ) -> str:
        account = self.accounts[name]
        if verb != "write":
            if account.is_down:
                return await self._fail(account)
            return "done" if verb == "probe" or account.writes[key] else "absent"
        account.calls.append(call := Call(key, pid, time.time(), deadline))
        if account.fault and account.down_at is None and len(account.calls) > account.down_after:
            account.down_at = call.began
        try:
            is_down = account.is_down
            account.calls_while_down += is_down
            may_write = not is_down or (account.fault != REFUSES and len(account.calls) % 2)
            if may_write and provider_key not in account.provider_keys:
                account.writes[key] += 1
                account.provider_keys.update(filter(None, [provider_key]))
            if is_down:
                return await self._fail(account)
            await asyncio.sleep(account.latency)
            while account.holding or (pid in account.dead and time.time() < deadline):
                await asyncio.sleep(0.02)
            return "done"
        finally:
            call.ended = time.time()

    async def _fail(self, account: Account) -> str:
        while account.fault == HANGS and account.is_down:
            await asyncio.sleep(0.25)
        return "refused" if account.fault == REFUSES else "error"
