"""Closes the silent and slow connections of `counterfoil serve`.

Uvicorn times only the silence after a reply. This is the one module that depends on its internals.
"""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

REQUEST_SECONDS = 30.0


class DeadlineProtocol(H11Protocol):
    """Drops a connection that has had no reply for `REQUEST_SECONDS`, whatever it has sent."""

    _drop: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._drop = self.loop.call_later(REQUEST_SECONDS, transport.abort)

    def on_response_complete(self) -> None:
        self._drop.cancel()
        self._drop = self.loop.call_later(REQUEST_SECONDS, self.transport.abort)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drop.cancel()
        super().connection_lost(exc)
