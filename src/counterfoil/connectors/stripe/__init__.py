"""Payment intents and refunds, through Stripe's official client."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from pydantic import Field

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.guarantees import Confirmation, Guarantees
from counterfoil.connectors.framework.provider import Call, Provider, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.http_client import HttpClient, HttpConnection
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    NotFound,
    TerminalFailure,
    UserActionRequired,
)

__all__ = ["NewPaymentIntent", "NewRefund", "PaymentIntent", "Refund", "Stripe"]

_MARKER = "counterfoil_key"
_CLOCK_SKEW = 15 * 60
_MONEY_MOVES = ("succeeded", "processing", "requires_capture")


@dataclass(frozen=True)
class NewPaymentIntent:
    """Nothing is charged unless `confirm` is true.

    Attributes:
        amount: In the currency's smallest unit.
        params: Any other parameters of Stripe's API, such as `off_session`.
        account: A connected account to act for.
        id: Your name for the write, for use as the command's key. It is not sent.
    """

    amount: int
    currency: str
    customer: str | None = None
    payment_method: str | None = None
    confirm: bool = False
    description: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    account: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class NewRefund:
    """With no `amount`, all that is left. The last fields are as in `NewPaymentIntent`."""

    payment_intent: str
    amount: int | None = None
    reason: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    account: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class PaymentIntent:
    """It leaves out the client secret, which Stripe says never to store."""

    id: str
    status: str
    amount: int
    currency: str


@dataclass(frozen=True)
class Refund:
    id: str
    status: str
    amount: int
    currency: str


Made = TypeVar("Made", PaymentIntent, Refund)


class StripeConnection(HttpConnection):
    url: str = Field("https://api.stripe.com", description="The base URL, without /v1")
    token: Secret = Field(description="A secret or restricted API key")
    api_version: str | None = Field(None, description="By default, the client library's")
    max_reply_bytes: int = Field(8 << 20, ge=1, description="No more of a reply is read")


class StripeConfig(Config):
    _tuning = (*Config._tuning, "lookup_pages")

    settle: timedelta = Field(
        timedelta(hours=1), ge=timedelta(0), description="When a missing object starts to count"
    )
    lookup_pages: int = Field(20, ge=1, description="Pages of 100 that a lookup may read")


def _guarantees(config: StripeConfig) -> Guarantees:
    return Guarantees(
        resend_within=timedelta(hours=23),  # Stripe keeps a key for at least 24.
        lookup=True,
        settle=config.settle,
        confirmation=Confirmation.PROVIDER_ACKNOWLEDGED,
    )


class Stripe(Provider):
    """Stripe's API v1."""

    name = "stripe"
    connection_type = StripeConnection
    requires = ("stripe", "aiohttp")
    install = "counterfoil[stripe]"

    connection: StripeConnection

    async def start(self) -> None:
        self._http = HttpClient(self.connection)
        await asyncio.to_thread(self._load)
        await self._http.start()

    async def close(self) -> None:
        await self._http.close()

    @operation("payment_intent.create", proves=_guarantees)
    async def create_payment_intent(
        self, input: NewPaymentIntent, config: StripeConfig, call: Call
    ) -> PaymentIntent:
        """Create a payment intent, and charge it if `confirm` is true."""
        if input.amount is None or not isinstance(input.confirm, bool):
            raise TerminalFailure("nothing was sent: give an amount, and true or false for confirm")
        named = ("amount", "currency", "customer", "payment_method", "confirm", "description")
        made = await self._create("payment_intents", input, named, call)
        return _checked(_read(PaymentIntent, made), input)

    @create_payment_intent.lookup
    async def _find_payment_intent(
        self, input: NewPaymentIntent, config: StripeConfig, call: Call
    ) -> PaymentIntent:
        among: dict[str, Any] = {}
        if input.customer:
            among["customer"] = input.customer
        elif call.first_sent_at is not None:
            among["created"] = {"gte": int(call.first_sent_at - _CLOCK_SKEW)}
        async for found in self._marked("payment_intents", among, input, config, call):
            intent = _read(PaymentIntent, found)
            # A declined confirmation leaves an intent behind, but no payment.
            declined = found.get("last_payment_error") and intent.status not in _MONEY_MOVES
            if not (input.confirm and declined):
                return _checked(intent, input)
        raise NotFound("Stripe has no such payment")

    @operation("refund.create", proves=_guarantees)
    async def create_refund(self, input: NewRefund, config: StripeConfig, call: Call) -> Refund:
        """Refund a payment intent, in whole or in part."""
        made = await self._create("refunds", input, ("payment_intent", "amount", "reason"), call)
        refund = _read(Refund, made)
        if refund.status == "failed":
            raise TerminalFailure(f"Stripe's refund {refund.id} failed", conclusive=True)
        return refund

    @create_refund.lookup
    async def _find_refund(self, input: NewRefund, config: StripeConfig, call: Call) -> Refund:
        among = {"payment_intent": input.payment_intent}
        async for found in self._marked("refunds", among, input, config, call):
            if (refund := _read(Refund, found)).status not in ("failed", "canceled"):
                return refund
        raise NotFound("Stripe has no such refund")

    async def _create(
        self, kind: str, input: NewPaymentIntent | NewRefund, named: tuple[str, ...], call: Call
    ) -> Mapping[str, Any]:
        params = _params(input, named, call)
        create = self._service(kind, input, call).create_async
        try:
            made = await create(params, {"idempotency_key": call.provider_key})
        except UnicodeEncodeError:
            raise TerminalFailure("nothing was sent: the input holds broken text") from None
        return dict(made.last_response.data)

    async def _marked(
        self,
        kind: str,
        among: Mapping[str, Any],
        input: NewPaymentIntent | NewRefund,
        config: StripeConfig,
        call: Call,
    ) -> AsyncIterator[Mapping[str, Any]]:
        """Objects with this call's marker. It reads the list, because search lags behind writes."""
        service, params = self._service(kind, input, call), {**among, "limit": 100}
        for _ in range(config.lookup_pages):
            page = (await service.list_async(params)).last_response.data
            for found in page["data"]:
                if (found.get("metadata") or {}).get(_MARKER) != call.provider_key:
                    continue
                if input.amount not in (None, found["amount"]):
                    raise AmbiguousOutcome(f"{found['id']} has this key, but another amount")
                yield found
            if page["has_more"] is False:
                return
            params["starting_after"] = page["data"][-1]["id"]
        raise AmbiguousOutcome(
            f"it is not in the newest {config.lookup_pages} pages of {kind}, and there are more; "
            "raise lookup_pages"
        )

    def _service(self, kind: str, input: NewPaymentIntent | NewRefund, call: Call) -> Any:
        from counterfoil.connectors.stripe.transport import client_for

        client = client_for(self._http, call, input.account, self.connection.api_version)
        return getattr(client.v1, kind)

    def _load(self) -> None:
        from counterfoil.connectors.stripe.transport import load_services

        load_services(self._http)


def _params(
    input: NewPaymentIntent | NewRefund, named: tuple[str, ...], call: Call
) -> dict[str, Any]:
    problem = None
    if input.amount is not None and (type(input.amount) is not int or input.amount <= 0):
        problem = "the amount must be a whole number above 0, in the currency's smallest unit"
    elif clash := {*named, "metadata"} & input.params.keys():
        problem = f"give {min(clash)} as a field of the input, not in params"
    elif _MARKER in input.metadata:
        problem = f"the metadata key {_MARKER} is reserved; use another"
    elif any("[" in key or "]" in key for key in (*input.metadata, *input.params)):
        problem = "a key of metadata or params holds a square bracket; nest objects instead"
    elif len(call.provider_key) > 255:
        problem = "the provider key is over Stripe's limit of 255 characters"
    if problem:
        raise TerminalFailure(f"nothing was sent: {problem}")
    given = {name: getattr(input, name) for name in named if getattr(input, name) is not None}
    return {**input.params, **given, "metadata": {**input.metadata, _MARKER: call.provider_key}}


def _read(kind: type[Made], found: Mapping[str, Any]) -> Made:
    match found:
        case {"id": str(id), "status": str(status), "amount": int(amount), "currency": str(unit)}:
            return kind(id, status, amount, unit)
    raise AmbiguousOutcome("Stripe's reply lacks the object's id, status or amount")


def _checked(intent: PaymentIntent, input: NewPaymentIntent) -> PaymentIntent:
    """An intent that was to be charged is a success only once the money moves."""
    if not input.confirm or intent.status in _MONEY_MOVES:
        return intent
    if intent.status == "requires_action":
        raise UserActionRequired(
            f"the customer must act to finish {intent.id}; cancel it before you charge again",
            conclusive=True,
        )
    raise AmbiguousOutcome(f"{intent.id} exists, but its status is {intent.status}")
