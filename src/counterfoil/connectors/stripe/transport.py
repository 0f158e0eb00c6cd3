"""Makes Stripe's client send through `HttpClient`, which neither retries nor redirects."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import stripe

from counterfoil.connectors.framework.provider import Call
from counterfoil.connectors.stripe.failures import describe, failure_of
from counterfoil.connectors.support.http_client import HttpClient
from counterfoil.core.outcomes import AmbiguousOutcome


class _Transport(stripe.HTTPClient):
    name = "counterfoil"

    def __init__(self, http: HttpClient, call: Call) -> None:
        super().__init__()
        self._http = http
        self._call = call

    async def request_async(
        self, method: str, url: str, headers: Mapping[str, str], post_data: Any = None
    ) -> tuple[bytes, int, Mapping[str, str]]:
        target = urlsplit(url)
        reply = await self._http.request(
            method.upper(),
            target.path,
            self._call,
            query=dict(parse_qsl(target.query)),
            headers=headers,
            body=None if post_data is None else post_data.encode(),
        )
        if reply.status != 200:
            raise failure_of(reply) if method == "post" else AmbiguousOutcome(describe(reply))
        if not isinstance(reply.json(), dict):
            raise AmbiguousOutcome("HTTP 200, in a reply that is not Stripe's")
        return reply.body, reply.status, reply.headers


def client_for(
    http: HttpClient, call: Call, account: str | None, api_version: str | None
) -> stripe.StripeClient:
    """A client for the requests of one call."""
    return stripe.StripeClient(
        "unused",  # `http` adds the real key, so the library can neither log nor keep it.
        stripe_account=account,
        stripe_version=api_version,
        max_network_retries=0,
        http_client=_Transport(http, call),
    )


def load_services(http: HttpClient) -> None:
    """Import the services now. The library would do it on first use, blocking the event loop."""
    services = client_for(http, Call("", ""), None, None).v1
    _ = services.payment_intents, services.refunds
