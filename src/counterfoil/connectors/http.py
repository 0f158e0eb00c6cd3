"""The `http` provider: any request, and signed webhooks."""

import base64
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

from pydantic import BeforeValidator, Field, model_validator

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.guarantees import Confirmation, Confirmed, Guarantees
from counterfoil.connectors.framework.provider import Call, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.accepting import Accepting
from counterfoil.connectors.support.credentials import read_secret
from counterfoil.connectors.support.http_client import (
    HeaderName,
    HttpConnection,
    HttpProvider,
    PublicHeaderName,
    Reply,
    json_body,
    segment,
)
from counterfoil.connectors.support.statuses import RETRY_REFUSALS, StatusTable, require_success
from counterfoil.connectors.support.templates import PathTemplate, Template, fill
from counterfoil.connectors.support.text import field_of, field_text, lower_snake
from counterfoil.core.outcomes import (
    Accepted,
    AmbiguousOutcome,
    NotFound,
    RetryableFailure,
    TerminalFailure,
)

__all__ = ["Http", "Response"]

_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}


@dataclass(frozen=True)
class Response:
    """The server's reply to a request or a webhook.

    Attributes:
        status: The HTTP status.
        body: The parsed JSON, or else the text. It is None if it is empty or not `complete`.
        headers: The headers that `keep_headers` names, in lower case.
        complete: False if the body was cut off, or was longer than `max_reply_bytes`.
    """

    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    complete: bool = True


class SigningConnection(HttpConnection):
    """An HTTP connection that can also sign webhooks."""

    _tuning = (*HttpConnection._tuning, "signing_secrets")

    signing_secrets: tuple[Secret, ...] = Field(
        (), description="Webhook keys (whsec_...). Each signs, so list two while rotating"
    )


class Lookup(Config):
    """A GET that finds the write."""

    path: PathTemplate
    query: dict[str, Template] = {}  # noqa: RUF012
    items: str | None = Field(None, description="The reply's field that lists the results")
    match: dict[str, Template] = Field(
        min_length=1, description="Fields that a result must have to be this write"
    )
    not_found: tuple[Annotated[int, Field(ge=200, lt=500)], ...] = (404,)
    settle: timedelta = Field(timedelta(seconds=60), ge=timedelta(0))


class SendConfig(Config):
    """The settings that `request` and `webhook` share."""

    _tuning = (*Config._tuning, "statuses", "conclusive", "keep_headers", "lookup", "accepted")

    path: PathTemplate = Field("", description="Added to the base URL; may hold {field}")
    query: dict[str, Template] = Field({}, description="Values may hold {field}")
    headers: dict[PublicHeaderName, Template] = Field({}, description="Values may hold {field}")
    body_field: str | None = Field(None, description="Send this field, not the whole input")
    resend_within: timedelta | None = Field(
        None, gt=timedelta(0), description="How long the server drops repeats of a key"
    )
    statuses: StatusTable = Field({}, description="Changes to the status table")
    conclusive: tuple[Annotated[int, Field(ge=300, lt=600)], ...] = Field(
        (), description="Failures that the server replays for a key"
    )
    keep_headers: tuple[str, ...] = Field(("location",), description="Reply headers to record")
    accepted: Accepting | None = Field(None, description="Take 202 as accepted, and not as done")

    @property
    def completes_within(self) -> timedelta | None:
        """How long the server may take over a write that it answers with 202."""
        return self.accepted.completes_within if self.accepted else None


class WebhookConfig(SendConfig):
    """The settings of `webhook`."""

    _tuning = (*SendConfig._tuning, "standard_retries")

    standard_retries: bool = Field(
        False, description="Retry every refusal but 410, as Standard Webhooks asks"
    )


class RequestConfig(SendConfig):
    """The settings of `request`."""

    method: Annotated[
        Literal["POST", "PUT", "PATCH", "DELETE", "GET"],
        BeforeValidator(lambda given: given.upper() if isinstance(given, str) else given),
    ] = "POST"
    body: Annotated[
        Literal["json", "form", "text", "none"] | None, BeforeValidator(lower_snake)
    ] = Field(None, description="By default json, and none for DELETE and GET")
    key_header: HeaderName | None = Field("Idempotency-Key", description="Holds the provider key")
    quote_key: bool = Field(False, description="Put the key in quotes, as the IETF draft does")
    lookup: Lookup | None = Field(None, description="A GET that finds the write")

    @model_validator(mode="after")
    def _check_key_and_body(self) -> Self:
        sent = [self.path, *self.query.values(), *self.headers.values()]
        keyed = self.key_header or any("{$provider_key}" in text for text in sent)
        if self.resend_within and not keyed:
            raise ValueError("resend_within needs a key: set key_header, or use {$provider_key}")
        if self.accepted and self.lookup and not self.accepted.status:
            raise ValueError("a lookup also finds unfinished writes: set accepted.status")
        if self.body == "text" and not self.body_field:
            raise ValueError("a text body needs body_field")
        return self


def _webhook_guarantees(config: SendConfig) -> Guarantees:
    return Guarantees(
        resend_within=config.resend_within,
        confirmation=Confirmation.PROVIDER_ACKNOWLEDGED,
        completes_within=config.completes_within,
    )


def _request_guarantees(config: RequestConfig) -> Guarantees:
    return Guarantees(
        resend_within=config.resend_within,
        lookup=config.lookup is not None,
        settle=config.lookup.settle if config.lookup else Guarantees.settle,
        completes_within=config.completes_within,
        confirmation=Confirmation.PROVIDER_ACKNOWLEDGED,
    )


class Http(HttpProvider):
    """Any HTTP API, and signed webhooks."""

    name = "http"
    connection_type = SigningConnection
    requires = ("aiohttp", "standardwebhooks")
    install = "counterfoil[http]"
    connection: SigningConnection

    @operation("request", proves=_request_guarantees)
    async def request(
        self, value: dict[str, Any], config: RequestConfig, call: Call
    ) -> Confirmed[Response]:
        """Send one request, with the provider key as its idempotency key."""
        form = config.body or ("none" if config.method in ("DELETE", "GET") else "json")
        headers = {}
        if config.key_header:
            key = call.provider_key
            if config.quote_key:
                key = '"{}"'.format(key.replace("\\", "\\\\").replace('"', '\\"'))
            headers[config.key_header] = key
        body = _encode(form, value, config.body_field)
        reply = await self._send(config.method, form, body, headers, value, config, call)
        return _response(reply, config.statuses, config)

    @request.lookup
    async def _find(self, value: dict[str, Any], config: RequestConfig, call: Call) -> Response:
        lookup = config.lookup
        assert lookup is not None
        reply = await self._http.request(
            "GET",
            fill(lookup.path, value, call, segment),
            call,
            query=_fill_all(lookup.query, value, call),
            headers=_fill_all(config.headers, value, call),
        )
        if reply.status in lookup.not_found:
            raise NotFound(f"the lookup got HTTP {reply.status}")
        if reply.status == 202 and call.reference is not None:
            raise Accepted(call.reference)
        if reply.status != 200:
            raise AmbiguousOutcome(f"the lookup got {reply.describe()}")
        results = field_of(reply.json(), lookup.items) if lookup.items else reply.json()
        if results == []:
            if reply.has_next_page:
                raise AmbiguousOutcome("the lookup's first page is empty, and there are more")
            raise NotFound("the lookup's list is empty")
        wanted = _fill_all(lookup.match, value, call)
        for result in results if isinstance(results, list) else [results]:
            if _matches(result, wanted):
                if config.accepted:
                    config.accepted.require_finished(result)
                return Response(reply.status, result)
        # The server may have ignored the filter, and the write may be on another page.
        raise AmbiguousOutcome("the lookup's reply is not empty, and nothing in it fits `match`")

    @operation("webhook", proves=_webhook_guarantees)
    async def webhook(
        self, value: dict[str, Any], config: WebhookConfig, call: Call
    ) -> Confirmed[Response]:
        """Post JSON, signed as Standard Webhooks describes."""
        from standardwebhooks.webhooks import Webhook

        if not self.connection.signing_secrets:
            raise RetryableFailure("nothing was sent: the connection has no signing_secrets")
        body = _encode("json", value, config.body_field) or b""
        # A dot separates the signed parts, so the id may not hold one.
        message_id = "msg_" + call.provider_key.replace("%", "%25").replace(".", "%2E")
        now = datetime.now(UTC).replace(microsecond=0)
        signatures = [
            Webhook(await _signing_key(secret)).sign(message_id, now, body.decode())
            for secret in self.connection.signing_secrets
        ]
        signed = {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
        reply = await self._send("POST", "json", body, signed, value, config, call)
        standard = RETRY_REFUSALS if config.standard_retries else {}
        return _response(reply, standard | config.statuses, config)

    async def _send(
        self,
        method: str,
        form: str,
        body: bytes | None,
        headers: dict[str, str],
        value: Any,
        config: SendConfig,
        call: Call,
    ) -> Reply:
        content_type = {} if body is None else {"Content-Type": _CONTENT_TYPES[form]}
        return await self._http.request(
            method,
            fill(config.path, value, call, segment),
            call,
            query=_fill_all(config.query, value, call),
            headers=content_type | _fill_all(config.headers, value, call) | headers,
            body=body,
        )


def _response(reply: Reply, statuses: StatusTable, config: SendConfig) -> Confirmed[Response]:
    if config.accepted:
        config.accepted.raise_if_accepted(reply)
    require_success(reply, statuses, config.conclusive)
    names = [name.lower() for name in config.keep_headers]
    kept = {name: reply.headers[name] for name in names if name in reply.headers}
    return Confirmed(
        Response(reply.status, _decode(reply), kept, reply.complete),
        Confirmation.SUBMITTED if reply.status == 202 else Confirmation.PROVIDER_ACKNOWLEDGED,
    )


def _fill_all(templates: dict[str, str], value: Any, call: Call) -> dict[str, str]:
    return {name: fill(template, value, call) for name, template in templates.items()}


def _matches(result: Any, wanted: dict[str, str]) -> bool:
    try:
        return all(field_text(result, path) == text for path, text in wanted.items())
    except TerminalFailure:
        return False


def _encode(form: str, value: Any, body_field: str | None) -> bytes | None:
    if form == "none":
        return None
    content = field_of(value, body_field) if body_field else value
    if content is None:
        raise TerminalFailure(f"nothing was sent: the input has no field {body_field!r}")
    if form == "json":
        return json_body(content)
    if form == "text":
        return field_text(value, body_field or "").encode()
    if not isinstance(content, dict) or any(isinstance(v, dict | list) for v in content.values()):
        raise TerminalFailure("nothing was sent: a form body must be an object of plain values")
    pairs = {name: field_text({"v": v}, "v") for name, v in content.items() if v is not None}
    return urlencode(pairs).encode()


def _decode(reply: Reply) -> Any:
    if not (reply.complete and reply.body):
        return None
    try:
        return reply.json()
    except AmbiguousOutcome:
        return reply.body.decode(errors="replace")


async def _signing_key(secret: Secret) -> bytes:
    text = (await read_secret(secret)).strip().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise RetryableFailure(f"nothing was sent: the secret {secret} is not whsec_ and base64")
    return key
