"""The card gateway: a worked example of a provider of your own."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any

import aiohttp
from pydantic import Field

from connectors.cards import Charge, Payment
from counterfoil import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure
from counterfoil.connectors import Call, Config, Connection, Guarantees, Provider, Secret, operation


class GatewayConnection(Connection):
    url: str = Field(pattern=r"^https?://\S+$")
    token: Secret | None = None


class CardGateway(Provider):
    name = "card-gateway"
    connection_type = GatewayConnection

    # Declare a little less than the time for which your gateway keeps its keys.
    @operation("charge", proves=Guarantees(resend_within=timedelta(hours=23)))
    async def charge(self, payment: Payment, config: Config, call: Call) -> Charge:
        body = asdict(payment)
        body["reference"] = body.pop("order_id")
        return Charge((await self._ask("POST", call, json=body))["id"])

    @charge.lookup
    async def find_charge(self, payment: Payment, config: Config, call: Call) -> Charge:
        for charge in await self._ask("GET", call, params={"reference": payment.order_id}):
            if charge["key"] == call.provider_key:
                return Charge(charge["id"])
        raise NotFound("the gateway has no charge with this key")

    async def _ask(self, method: str, call: Call, path: str = "", **request: Any) -> Any:
        url = f"{self.connection.url.rstrip('/')}/v1/charges{path}"
        request["headers"] = {"Idempotency-Key": call.provider_key}
        if token := self.connection.token:
            request["headers"]["Authorization"] = f"Bearer {token.reveal()}"
        request["timeout"] = aiohttp.ClientTimeout(call.time_left(self.connection.timeout))
        try:
            async with aiohttp.request(method, url, allow_redirects=False, **request) as reply:
                if reply.status in (200, 201):
                    return await reply.json()
                said = f"HTTP {reply.status}: {(await reply.text(errors='replace'))[:200]}"
        except aiohttp.ClientConnectorError:
            raise RetryableFailure("nothing was sent: cannot connect to the gateway") from None
        except (aiohttp.ClientError, TimeoutError) as error:  # its text may hold the token
            raise AmbiguousOutcome(f"the reply was lost ({type(error).__name__})") from None
        if reply.status in (401, 429, 503):  # this gateway promises that they charged nothing
            raise RetryableFailure(said)
        if reply.status in (400, 402, 422):
            # It replays a decline for the same key, so a 402 speaks for earlier attempts too.
            raise TerminalFailure(said, conclusive=reply.status == 402)
        raise AmbiguousOutcome(said)
