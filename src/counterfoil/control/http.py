"""The ASGI app through which callbacks and people answer awaits. It needs the `serve` extra."""

import asyncio
import base64
import hashlib
import hmac
import json
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from importlib.util import find_spec
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from counterfoil.awaits.envelope import MAX_ANSWER_BYTES, Envelope, parse_json, read_envelope
from counterfoil.awaits.rules import AnswerResult, Via
from counterfoil.awaits.service import AwaitService
from counterfoil.awaits.tokens import BadToken, Tokens, split_secrets
from counterfoil.common.logs import describe, log
from counterfoil.common.text import message_of
from counterfoil.connectors.stripe.webhooks import BadStripeEvent, StripeWebhook
from counterfoil.control.control import Control, await_service
from counterfoil.control.evidence_routes import observe_body, status_of
from counterfoil.core.errors import Refused, StoreError

__all__ = ["create_app"]

_MIN_SECRET = 16
_MAX_PAGE = 1000
_BODY_SECONDS = 20
_QUERY = "counterfoil.query"
_FILTERS = ("step", "assignee", "tenant", "after", "limit")
_STATUS = {
    AnswerResult.COMPLETED: 200,
    AnswerResult.EARLY: 202,
    AnswerResult.BAD_TOKEN: 401,
    AnswerResult.FORBIDDEN: 403,
    AnswerResult.UNKNOWN: 404,
    AnswerResult.DUPLICATE: 409,
    AnswerResult.TIMED_OUT: 410,
    AnswerResult.CANCELLED: 410,
    AnswerResult.INVALID: 422,
}
_UNANSWERED = {400: "malformed", 401: "unauthorized", 404: "no_route", 413: "too_large"}


def create_app(
    control: Control,
    *,
    api_tokens: str | Iterable[str] = (),
    webhook_secrets: str | Iterable[str] = (),
    resume_keys: str | Iterable[str] | None = None,
    stripe_secrets: str | Iterable[str] = (),
    max_body_bytes: int = MAX_ANSWER_BYTES,
) -> Starlette:
    """An app to mount or to serve. A route whose secrets are not given refuses everybody.

    Args:
        control: Gives the store, and the client with which to wake workflows.
        api_tokens: Bearer tokens for people's programs, which list and answer awaits.
        webhook_secrets: Standard Webhooks secrets (`whsec_…`), for callbacks and evidence.
        resume_keys: The keys that sign resume tokens. They default to those of the plugin.
        stripe_secrets: The signing secrets of an endpoint for Stripe's events.
        max_body_bytes: A larger request body gets the status 413.

    Raises:
        ValueError: No secret is given, one is too short, or the body limit is under 1.
    """
    service = await_service(control)
    if resume_keys is not None:
        service = AwaitService(service.client, service.engine, Tokens(resume_keys))
    stripe = None
    if stripe_secrets := split_secrets(stripe_secrets):
        if find_spec("stripe") is None:
            raise ValueError("Stripe's events need an extra: pip install 'counterfoil[stripe]'")
        stripe = StripeWebhook(control, stripe_secrets)
    routes = AwaitRoutes(control, service, api_tokens, webhook_secrets, max_body_bytes, stripe)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        async with control:
            yield

    app = _App(
        routes=[
            Route("/awaits", routes.list),
            Route("/awaits/{id:path}", routes.get),
            Route("/complete", routes.complete, methods=["POST"]),
            Route("/webhook", routes.webhook, methods=["POST"]),
            Route("/observe", routes.observe, methods=["POST"]),
            Route("/stripe", routes.stripe, methods=["POST"]),
            Route("/resume", routes.resume, methods=["POST"]),
        ],
        exception_handlers={HTTPException: _refuse, StoreError: _unavailable},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    return app


class _App(Starlette):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            # A server writes its access log from the scope, once the reply has begun.
            scope[_QUERY], scope["query_string"] = scope["query_string"], b""
        await super().__call__(scope, receive, send)


class AwaitRoutes:
    """The handlers of the routes. Each checks its own kind of secret."""

    def __init__(
        self,
        control: Control,
        service: AwaitService,
        api_tokens: str | Iterable[str],
        webhook_secrets: str | Iterable[str],
        max_body_bytes: int,
        stripe: StripeWebhook | None = None,
    ) -> None:
        self._stripe = stripe
        self._control = control
        self._service = service
        self._api_tokens = [_api_token(token) for token in split_secrets(api_tokens)]
        self._webhooks = [_webhook(secret) for secret in split_secrets(webhook_secrets)]
        self._max_body_bytes = max_body_bytes
        if max_body_bytes < 1:
            raise ValueError("The body limit must be 1 byte or more.")
        if not (self._api_tokens or self._webhooks or self._service.tokens or stripe):
            raise ValueError(
                "Nobody could answer: give API tokens, webhook secrets or resume keys."
            )

    async def list(self, request: Request) -> Response:
        self._require_api_token(request)
        given: dict[str, Any] = _query(request, _FILTERS)
        limit = given.pop("limit", "100")
        if not (limit.isdecimal() and len(limit) < 10 and 1 <= int(limit) <= _MAX_PAGE):
            raise HTTPException(400, f"limit must be from 1 to {_MAX_PAGE}.")
        try:
            found = await self._control.awaits(limit=int(limit), **given)
        except ValueError as error:
            raise HTTPException(400, f"The query was refused: {error}.") from None
        after = found[-1].id if len(found) == int(limit) else None
        return _json(200, {"awaits": [vars(view) for view in found], "after": after})

    async def get(self, request: Request) -> Response:
        self._require_api_token(request)
        found = await self._control.get_await(request.path_params["id"])
        if found is None:
            return _json(
                404, {"id": None, "result": AnswerResult.UNKNOWN, "message": "No such await."}
            )
        return _json(200, vars(found))

    async def complete(self, request: Request) -> Response:
        self._require_api_token(request)
        envelope = _read(await self._body(request), read_envelope)
        return await self._answer(envelope, Via.INTERACTION_API)

    async def webhook(self, request: Request) -> Response:
        return await self._answer(
            _read(await self._signed_body(request), read_envelope), Via.WEBHOOK
        )

    async def observe(self, request: Request) -> Response:
        given = _read(await self._signed_body(request), lambda value: value)
        try:
            said = await observe_body(self._control, given)
        except (ValueError, Refused) as error:
            raise HTTPException(400, f"The body was refused: {message_of(error)}") from None
        return _json(status_of(said), vars(said))

    async def stripe(self, request: Request) -> Response:
        if self._stripe is None:
            raise HTTPException(401, "This server has no signing secret of Stripe's.")
        signature = request.headers.get("stripe-signature")
        try:
            said = await self._stripe.handle(await self._body(request), signature)
        except (BadStripeEvent, Refused) as error:
            raise HTTPException(400, message_of(error)) from None
        return _json(200, {"id": None, "code": "ignored"} if said is None else vars(said))

    async def _signed_body(self, request: Request) -> bytes:
        body = await self._body(request)
        if not any(_signed(webhook, body, request) for webhook in self._webhooks):
            raise HTTPException(401, "The webhook's signature is missing, wrong or too old.")
        return body

    async def resume(self, request: Request) -> Response:
        given = QueryParams(request.scope[_QUERY])
        token = given.get("token") or _bearer(request)
        try:
            self._service.tokens.read(token)
        except BadToken:
            said = {
                "id": None,
                "result": AnswerResult.BAD_TOKEN,
                "message": "The token is not valid.",
            }
            return _json(401, said)
        payload = _read(await self._body(request), lambda value: value)
        return await self._answer(Envelope(given.get("id"), payload, token=token), Via.TOKEN)

    async def _answer(self, envelope: Envelope, via: Via) -> Response:
        async with self._control:
            done = await self._service.complete(envelope, via)
        # A webhook's sender repeats itself until it gets a 2xx.
        repeat = via is Via.WEBHOOK and done.result is AnswerResult.DUPLICATE
        return _json(200 if repeat else _STATUS[done.result], vars(done))

    def _require_api_token(self, request: Request) -> None:
        given = hashlib.sha256(_bearer(request).encode()).digest()
        if not any(hmac.compare_digest(given, token) for token in self._api_tokens):
            raise HTTPException(401, "Send an API token, as in Authorization: Bearer TOKEN.")

    async def _body(self, request: Request) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > self._max_body_bytes:
                        raise HTTPException(413, f"The body is over {self._max_body_bytes} bytes.")
        except (ClientDisconnect, TimeoutError):
            raise HTTPException(400, "The body did not arrive whole.") from None
        return bytes(body)


def _api_token(token: str) -> bytes:
    if len(token) < _MIN_SECRET or not token.isascii():
        raise ValueError(
            f"An API token must have {_MIN_SECRET} ASCII characters or more. Make one with: "
            "openssl rand -hex 32"
        )
    return hashlib.sha256(token.encode()).digest()


def _webhook(secret: str) -> Webhook:
    text, key = secret.removeprefix("whsec_").rstrip("="), b""
    with suppress(ValueError):
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    if len(key) < _MIN_SECRET:
        raise ValueError(
            f"A webhook secret must be whsec_ and {_MIN_SECRET} bytes or more in base64. Make one "
            "with: echo whsec_$(openssl rand -base64 32)"
        )
    return Webhook(key)


def _signed(webhook: Webhook, body: bytes, request: Request) -> bool:
    try:
        webhook.verify(body, dict(request.headers), json_parse=False)
    except (WebhookVerificationError, ValueError, OverflowError):
        return False
    return True


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _query(request: Request, known: tuple[str, ...]) -> dict[str, str]:
    given = dict(QueryParams(request.scope[_QUERY]))
    # A misspelt filter must not show one tenant another's awaits.
    if not given.keys() <= set(known):
        raise HTTPException(400, f"The query takes only {', '.join(known)}.")
    return given


def _read(body: bytes, reader: Callable[[Any], Any]) -> Any:
    try:
        return reader(parse_json(body))
    except ValueError as error:
        raise HTTPException(400, f"The body was refused: {error}.") from None


def _json(status: int, value: Any) -> Response:
    def plain(other: Any) -> str:
        return other.isoformat() if isinstance(other, datetime) else str(other)

    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    return Response(json.dumps(value, default=plain), status, headers, "application/json")


async def _refuse(_request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    result = _UNANSWERED.get(error.status_code, "malformed")
    response = _json(error.status_code, {"id": None, "result": result, "message": error.detail})
    response.headers.update(error.headers or {})
    return response


async def _unavailable(_request: Request, error: Exception) -> Response:
    log.warning("A request was turned away: %s", describe(error))
    message = "The store cannot be reached. Send the same request again."
    response = _json(503, {"id": None, "result": "unavailable", "message": message})
    response.headers["retry-after"] = "5"
    return response
