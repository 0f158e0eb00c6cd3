"""The ASGI app. Every request passes the same checks here before it reaches its page."""

import hmac
import re
import secrets
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from counterfoil.common.logs import describe, log
from counterfoil.control.console_app.access import Access, form_token
from counterfoil.control.console_app.pages import PAGES
from counterfoil.control.console_app.site import Site
from counterfoil.control.console_app.visit import Page, Visit
from counterfoil.core.errors import StoreError

MAX_FORM_BYTES = 1024 * 1024
HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_STATIC = {"console.css": "text/css", "icon.svg": "image/svg+xml"}
_COOKIE = "counterfoil_forms"
_UNSURE = "If you had just made a decision, look at its record before you make it again."


def create_app(site: Site, access: Access) -> Router:
    @asynccontextmanager
    async def lifespan(_app: object) -> AsyncIterator[None]:
        async with site.control:
            yield

    return Router([Route("/{path:path}", _Endpoint(site, access))], lifespan=lifespan)


class _Endpoint:
    def __init__(self, site: Site, access: Access) -> None:
        self._site = site
        self._access = access
        self._pages = {(page.method, page.path): page for page in PAGES}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = Visit(self._site, Request(scope, receive))
        try:
            response = await self._respond(visit)
        except HTTPException as error:
            response = _problem(visit, error.status_code, error.detail)
        except StoreError as error:
            log.warning("The console cannot use the store: %s", describe(error))
            response = _problem(visit, 503, f"The database cannot be used just now. {_UNSURE}")
        except Exception as error:
            # The frames show code only. The error's own message could quote a payload.
            frames = "".join(traceback.format_tb(error.__traceback__, -5))
            log.error("A page of the console failed: %s\n%s", describe(error), frames)
            response = _problem(visit, 500, f"The console's log names the fault. {_UNSURE}")
        finally:
            await visit.form.close()
        response.headers.update(HEADERS)
        await response(scope, receive, send)

    async def _respond(self, visit: Visit) -> Response:
        request, path = visit.request, visit.request.path_params["path"]
        self._access.check_host(request)
        if path in _STATIC:  # The page that refuses a stranger needs these too.
            content = (files(__package__) / "static" / path).read_bytes()
            return Response(content, media_type=_STATIC[path])
        visit.user, visit.roles = await self._access.identify(request)
        page = self._pages.get(("GET" if request.method == "HEAD" else request.method, path))
        if page is None:
            if any(path == known for _, known in self._pages):
                raise HTTPException(405, "This address cannot be opened in that way.")
            raise HTTPException(404, "There is no page at this address.")
        visit.require(page.role)
        sent = request.cookies.get(_COOKIE, "")
        cookie = sent if re.fullmatch(r"[0-9a-f]{64}", sent) else secrets.token_hex(32)
        visit.token = form_token(cookie, visit.user)
        if page.method == "POST":
            await self._read_form(visit, page)
        async with self._site.control:
            response: Response = await page.handler(visit)
        if cookie != sent:
            secure = request.url.scheme == "https"
            response.set_cookie(_COOKIE, cookie, secure=secure, httponly=True)
        return response

    async def _read_form(self, visit: Visit, page: Page) -> None:
        self._access.check_origin(visit.request)
        limit, too_large = MAX_FORM_BYTES, HTTPException(413, "The form is over the limit of 1 MB.")
        if page.takes_upload:
            # The rest of the form comes on top of the file.
            limit, too_large = self._site.uploads.max_bytes + 16_384, self._site.uploads.too_large()
        received = 0

        async def receive() -> Message:
            nonlocal received
            message = await visit.request.receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        try:
            body = Request(visit.request.scope, receive)
            visit.form = await body.form(max_files=int(page.takes_upload))
        except (ClientDisconnect, MultiPartException, ValueError):
            raise HTTPException(400, "The form did not arrive whole. Send it again.") from None
        if not hmac.compare_digest(visit.typed("csrf").encode(), visit.token.encode()):
            raise HTTPException(
                403, "This form has expired, so nothing was done. Reload its page and try again."
            )


def _problem(visit: Visit, status: int, message: str) -> Response:
    return visit.page("problem", status, code=status, message=message)
