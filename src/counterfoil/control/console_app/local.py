"""The sign-in of `counterfoil console`: a link that works once, and gives its browser a cookie."""

import asyncio
import hmac
import secrets
import socket
from typing import Any

import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import Receive, Scope, Send

from counterfoil.control.console_app import console
from counterfoil.control.console_app.access import LOOPBACK
from counterfoil.control.console_app.app import HEADERS
from counterfoil.control.control import Control


class LocalConsole:
    """The console for one person, on a loopback socket. `options` are those of `console`."""

    def __init__(
        self, control: Control, listener: socket.socket, user: str, **options: Any
    ) -> None:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener = listener
        self._user = user
        self._token: str | None = secrets.token_urlsafe(32)
        self._session = secrets.token_urlsafe(32)
        host, port = listener.getsockname()[:2]
        # A browser shares cookies between ports, so two consoles need two names.
        self._cookie = f"counterfoil_session_{port}"
        self._app = console(control, user=self._signed_in, hosts=LOOPBACK, **options)
        self.link = f"http://{host}:{port}/?token={self._token}"

    async def serve(self) -> None:
        """Serve until Ctrl-C or SIGTERM."""
        config = uvicorn.Config(
            self,
            access_log=False,
            log_level="warning",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
            ws="none",
        )
        await uvicorn.Server(config).serve([self._listener])
        # Uvicorn raises the signal again. The cancellation that follows belongs here.
        await asyncio.sleep(0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if request.method != "GET" or not _same(request.query_params.get("token"), self._token):
            return await self._app(scope, receive, send)
        self._token = None
        response = RedirectResponse("/", 303, HEADERS)
        response.set_cookie(self._cookie, self._session, httponly=True)
        await response(scope, receive, send)

    def _signed_in(self, request: Request) -> str:
        if not _same(request.cookies.get(self._cookie), self._session):
            raise HTTPException(
                403,
                "Open the link that the console printed when it started. That link works once, so "
                "if it has been used, start the console again.",
            )
        return self._user


def _same(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and hmac.compare_digest(given.encode(), secret.encode()))
