"""A TCP proxy on loopback that breaks one write, in any protocol."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import StrEnum
from typing import Self

_CHUNK = 256 * 1024
# Binary protocols read the first four bytes as a length, and some clients allocate it.
_NOISE = b"\x00\x00\x00\x0c\xff\xfe garbled \x00\r\n\r\n"


class Fault(StrEnum):
    """What a `FaultProxy` does to the request that holds its marker."""

    NONE = "none"
    REFUSE = "refuse"
    """The connection is refused."""
    CUT_BEFORE = "cut_before"
    """The connection is cut, and the provider never gets the write."""
    CUT_AFTER = "cut_after"
    """The provider writes, and the connection is cut in place of its reply."""
    STALL_BEFORE = "stall_before"
    """The write is held until `heal`, and then reaches the provider, late."""
    STALL_AFTER = "stall_after"
    """The provider writes, and its reply never comes."""
    GARBLE = "garble"
    """The provider writes, and noise comes in place of its reply."""
    TRUNCATE = "truncate"
    """The provider writes, and its reply loses its last bytes."""


class FaultProxy:
    """Passes bytes to `upstream`, and applies `fault` once, to the request that holds `marker`.

    Use it with `async with`. The client must connect to `127.0.0.1:port`, without TLS.

    Args:
        upstream: The host and port of the provider.
        fault: What goes wrong with the marked request.
        marker: Bytes that appear in the request to break, and in no earlier one.
        written: Whether the provider has made the write. With it, faults that follow the write
            let earlier replies pass. Without it they hit the first reply after the marker.
        rewrite: Changes each piece of a reply, given the proxy's port. It is for protocols in
            which a server tells the client its own address.

    Raises:
        TypeError: `marker` is not bytes.
        ValueError: `fault` is not a `Fault` or the value of one.

    Attributes:
        port: The port that the proxy listens on, inside the `async with` block.
        fired: The fault was applied. For `NONE`, the marker was seen.
        repeated: The client sent the marker again after the fault and before `heal`.
    """

    def __init__(
        self,
        upstream: tuple[str, int],
        fault: Fault = Fault.NONE,
        marker: bytes = b"",
        *,
        written: Callable[[], Awaitable[bool]] | None = None,
        rewrite: Callable[[bytes, int], bytes] | None = None,
    ) -> None:
        if not isinstance(marker, bytes):
            raise TypeError('marker must be bytes, such as b"A-1001"')
        self.fault = Fault(fault)
        self.fired = self.fault is Fault.REFUSE
        self.repeated = False
        self._upstream = upstream
        self._marker = marker
        self._written = written
        self._rewrite = rewrite
        self._healed = asyncio.Event()
        self._connections: set[asyncio.Task[None]] = set()
        self._answered = asyncio.Event()
        self._server: asyncio.Server | None = None

    async def __aenter__(self) -> Self:
        # A socket that is bound and not listening refuses connections, and keeps its port.
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.port: int = self._socket.getsockname()[1]
        if self.fault is not Fault.REFUSE:
            await self._listen()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._server:
            self._server.close()
        self._socket.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def heal(self, timeout: float = 30) -> None:
        """Stop applying the fault. A request that `STALL_BEFORE` held is delivered now.

        Args:
            timeout: Seconds to wait for the provider's reply to the held request.

        Raises:
            TimeoutError: The provider did not reply to the held request in time.
        """
        self._healed.set()
        if self._server is None:
            await self._listen()
        if self.fired and self.fault is Fault.STALL_BEFORE:
            await asyncio.wait_for(self._answered.wait(), timeout)

    async def _listen(self) -> None:
        self._server = await asyncio.start_server(self._accept, sock=self._socket, limit=_CHUNK)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(lambda _: writer.close())

    async def _relay(self, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        from_server, server = await asyncio.open_connection(*self._upstream, limit=_CHUNK)
        marked = asyncio.Event()
        held = asyncio.Event()
        requests = asyncio.create_task(self._relay_requests(from_client, server, marked, held))
        replies = asyncio.create_task(self._relay_replies(from_server, client, marked, held))
        try:
            await asyncio.wait([requests, replies], return_when=asyncio.FIRST_COMPLETED)
            if held.is_set():
                await asyncio.wait([replies])
        finally:
            if held.is_set():
                self._answered.set()
            server.close()
            requests.cancel()
            replies.cancel()
            await asyncio.gather(requests, replies, return_exceptions=True)

    async def _relay_requests(
        self,
        client: asyncio.StreamReader,
        server: asyncio.StreamWriter,
        marked: asyncio.Event,
        held: asyncio.Event,
    ) -> None:
        tail = b""
        while data := await client.read(_CHUNK):
            found = self._marker in tail + data
            tail = (tail + data)[1 - len(self._marker) :] if len(self._marker) > 1 else b""
            if found and not self._healed.is_set():
                if self.fired:
                    # On its first connection, this may be the rest of the same request.
                    self.repeated |= not marked.is_set()
                elif self.fault is Fault.CUT_BEFORE:
                    self.fired = True
                    return
                elif self.fault is Fault.STALL_BEFORE:
                    self.fired = True
                    held.set()
                    await self._healed.wait()
                else:
                    self.fired = self.fault is Fault.NONE
                    marked.set()
            server.write(data)
            await server.drain()

    async def _relay_replies(
        self,
        server: asyncio.StreamReader,
        client: asyncio.StreamWriter,
        marked: asyncio.Event,
        held: asyncio.Event,
    ) -> None:
        while data := await server.read(_CHUNK):
            if held.is_set() and self._healed.is_set():
                return
            if self._rewrite:
                data = self._rewrite(data, self.port)
            if marked.is_set() and await self._take_fault():
                if self.fault is Fault.STALL_AFTER:
                    await self._healed.wait()
                elif self.fault is not Fault.CUT_AFTER:
                    client.write(_NOISE if self.fault is Fault.GARBLE else data[:-8])
                return
            client.write(data)
            with suppress(ConnectionError):
                await client.drain()

    async def _take_fault(self) -> bool:
        """Whether to apply the fault to this reply. It returns true at most once."""
        if self.fired or self._healed.is_set():
            return False
        if self._written and not await self._written():
            return False
        due, self.fired = not self.fired, True
        return due
