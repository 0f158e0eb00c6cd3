"""Payment intents and refunds, through Stripe's official client."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from pydantic import Field

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.guarantees import Confirmation, Guarantees
from counterfoil.connectors.framework.provider import Call, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.stripe import reversal
from counterfoil.connectors.stripe.failures import list_codes, refusal_of
from counterfoil.connectors.stripe.ledger import expected_intent, expected_refund, read_page
from counterfoil.connectors.stripe.reversal import NewReversal, Reversal
from counterfoil.connectors.stripe.webhooks import MARKER as _MARKER
from counterfoil.connectors.stripe.webhooks import REVERSAL as _REVERSAL
from counterfoil.connectors.stripe.webhooks import BadStripeEvent, StripeWebhook
from counterfoil.connectors.support.http_client import HttpConnection, HttpProvider
from counterfoil.connectors.support.text import field_of
from counterfoil.core.ledgers import LedgerPage, LedgerQuery
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    NotFound,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)

__all__ = [
    "BadStripeEvent",
    "NewPaymentIntent",
    "NewRefund",
    "NewReversal",
    "PaymentIntent",
    "Refund",
    "Reversal",
    "Stripe",
    "StripeWebhook",
]

_CHARGED = ("succeeded", "processing", "requires_capture")
_REFUNDED = ("succeeded", "pending")
_CLOCK_SKEW = 15 * 60
_KEY_LIFE = timedelta(hours=23)  # Stripe keeps an idempotency key for at least 24 hours.


@dataclass(frozen=True)
class NewPaymentIntent:
    """A payment intent to create. Nothing is charged unless `confirm` is true.

    Attributes:
        amount: In the currency's smallest unit.
        currency: A three-letter ISO code, such as `usd`.
        customer: The id of a Stripe customer.
        payment_method: The id of the payment method to charge.
        confirm: Whether to charge at once.
        description: Text that Stripe shows with the payment.
        metadata: Stored on the intent. The key `counterfoil_key` is reserved.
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
    """A refund to create. `metadata`, `params`, `account` and `id` are as in `NewPaymentIntent`.

    Attributes:
        payment_intent: The id of the payment to refund.
        amount: In the currency's smallest unit. By default, all that has not been refunded.
        reason: `duplicate`, `fraudulent` or `requested_by_customer`.
    """

    payment_intent: str
    amount: int | None = None
    reason: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    account: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class PaymentIntent:
    """A payment intent at Stripe, without its client secret, which must never be stored."""

    id: str
    status: str
    amount: int
    currency: str


@dataclass(frozen=True)
class Refund:
    """A refund at Stripe. Its `status` is `succeeded`, or `pending`, which can still fail."""

    id: str
    status: str
    amount: int
    currency: str


Output = TypeVar("Output", PaymentIntent, Refund)


class StripeConnection(HttpConnection):
    """Stripe's address and an API key."""

    url: str = Field("https://api.stripe.com", description="The base URL, without /v1")
    token: Secret = Field(description="A secret or restricted API key")
    api_version: str | None = Field(None, description="By default, the client library's")
    max_reply_bytes: int = Field(8 << 20, ge=1, description="No more of a reply is read")


class StripeConfig(Config):
    """The settings of the operations, which concern their lookups."""

    _tuning = (*Config._tuning, "lookup_pages")

    settle: timedelta = Field(
        timedelta(hours=1), ge=timedelta(0), description="When a missing object starts to count"
    )
    lookup_pages: int = Field(20, ge=1, description="Pages of 100 that a lookup may read")


def _guarantees(config: StripeConfig) -> Guarantees:
    return Guarantees(
        resend_within=_KEY_LIFE,
        lookup=True,
        settle=config.settle,
        confirmation=Confirmation.PROVIDER_ACKNOWLEDGED,
    )


class Stripe(HttpProvider):
    """Stripe's API v1."""

    name = "stripe"
    connection_type = StripeConnection
    requires = ("stripe", "aiohttp")
    install = "counterfoil[stripe]"

    connection: StripeConnection

    async def start(self) -> None:
        """Open the connection pool, and load Stripe's client."""
        from counterfoil.connectors.stripe.transport import load_services

        await super().start()
        await asyncio.to_thread(load_services, self._http)

    @operation("payment_intent.create", proves=_guarantees)
    async def create_payment_intent(
        self, input: NewPaymentIntent, config: StripeConfig, call: Call
    ) -> PaymentIntent:
        """Create a payment intent, and charge it if `confirm` is true."""
        if input.amount is None or not isinstance(input.confirm, bool):
            raise TerminalFailure("nothing was sent: give an amount, and true or false for confirm")
        named = ("amount", "currency", "customer", "payment_method", "confirm", "description")
        return _intent_outcome(await self._create("payment_intents", input, named, call), input)

    @create_payment_intent.lookup
    async def _find_payment_intent(
        self, input: NewPaymentIntent, config: StripeConfig, call: Call
    ) -> PaymentIntent:
        filters: dict[str, Any] = {}
        if input.customer:
            filters["customer"] = input.customer
        elif call.first_sent_at is not None:
            filters["created"] = {"gte": int(call.first_sent_at - _CLOCK_SKEW)}
        outcome = partial(_intent_outcome, input=input)
        return await self._find("payment_intents", filters, outcome, input, config, call)

    @operation("refund.create", proves=_guarantees)
    async def create_refund(self, input: NewRefund, config: StripeConfig, call: Call) -> Refund:
        """Refund a payment intent, in whole or in part."""
        named = ("payment_intent", "amount", "reason")
        return _refund_outcome(await self._create("refunds", input, named, call))

    @create_refund.lookup
    async def _find_refund(self, input: NewRefund, config: StripeConfig, call: Call) -> Refund:
        filters = {"payment_intent": input.payment_intent}
        return await self._find("refunds", filters, _refund_outcome, input, config, call)

    @create_payment_intent.undone_by("payment_intent.reverse")
    @staticmethod
    def _reversal_of(input: NewPaymentIntent, output: PaymentIntent) -> NewReversal:
        return NewReversal(output.id, input.account)

    @operation("payment_intent.reverse", proves=_guarantees)
    async def reverse_payment_intent(
        self, input: NewReversal, config: StripeConfig, call: Call
    ) -> Reversal:
        """Refund a payment intent in full, or cancel it if it has not been paid."""
        refund = NewRefund(
            input.payment_intent, metadata={_REVERSAL: "true"}, account=input.account
        )
        intents = self._service("payment_intents", refund, call)
        status = await reversal.status_before_writing(intents, input.payment_intent)
        if status != "succeeded":
            return await reversal.cancel(intents, input.payment_intent, status, call)
        made = await self._create("refunds", refund, ("payment_intent",), call)
        return Reversal(input.payment_intent, _refund_outcome(made).id)

    @reverse_payment_intent.lookup
    async def _find_reversal(
        self, input: NewReversal, config: StripeConfig, call: Call
    ) -> Reversal:
        refund = NewRefund(input.payment_intent, account=input.account)
        intents = self._service("payment_intents", refund, call)
        if await reversal.status_of(intents, input.payment_intent) == "canceled":
            return Reversal(input.payment_intent)
        return Reversal(input.payment_intent, (await self._find_refund(refund, config, call)).id)

    @create_payment_intent.ledger(expects=expected_intent)
    async def _list_intents(self, query: LedgerQuery, _: StripeConfig, call: Call) -> LedgerPage:
        service = self._service("payment_intents", None, call)
        return await read_page(service, query, _MARKER, _CHARGED, partial(_read, PaymentIntent))

    @create_refund.ledger(expects=expected_refund)
    async def _list_refunds(self, query: LedgerQuery, _: StripeConfig, call: Call) -> LedgerPage:
        service = self._service("refunds", None, call)
        return await read_page(service, query, _MARKER, _REFUNDED, partial(_read, Refund))

    async def _create(
        self, kind: str, input: NewPaymentIntent | NewRefund, named: tuple[str, ...], call: Call
    ) -> Mapping[str, Any]:
        params = _params(input, named, call)
        create = self._service(kind, input, call).create_async
        try:
            created = await create(params, {"idempotency_key": call.provider_key})
        except UnicodeEncodeError:
            raise TerminalFailure("nothing was sent: the input holds broken text") from None
        return dict(created.last_response.data)

    async def _find(
        self,
        kind: str,
        filters: Mapping[str, Any],
        outcome: Callable[[Mapping[str, Any]], Output],
        input: NewPaymentIntent | NewRefund,
        config: StripeConfig,
        call: Call,
    ) -> Output:
        """The outcome of the object that has this call's marker.

        It reads the list endpoint, because Stripe's search lags behind writes.
        """
        service, params = self._service(kind, input, call), {**filters, "limit": 100}
        refusal: Exception | None = None
        for _ in range(config.lookup_pages):
            page = (await service.list_async(params)).last_response.data
            for found in page["data"]:
                if field_of(found, f"metadata.{_MARKER}") != call.provider_key:
                    continue
                if input.amount not in (None, found["amount"]):
                    raise AmbiguousOutcome(f"{found['id']} has this key, but another amount")
                try:
                    return outcome(found)
                except (RetryableFailure, TerminalFailure, UserActionRequired) as error:
                    # A key that Stripe has forgotten can make a second object, so read on.
                    refusal = refusal or _unless_stale(error, found, call)
            if page["has_more"] is False:
                raise refusal or NotFound(f"none of Stripe's {kind} has this key")
            params["starting_after"] = page["data"][-1]["id"]
        raise AmbiguousOutcome(
            f"no success is in the newest {config.lookup_pages} pages of {kind}, and there are "
            "more; raise lookup_pages"
        )

    def _service(self, kind: str, input: NewPaymentIntent | NewRefund | None, call: Call) -> Any:
        from counterfoil.connectors.stripe.transport import client_for

        account = input.account if input else None
        client = client_for(self._http, call, account, self.connection.api_version)
        return getattr(client.v1, kind)


def _params(
    input: NewPaymentIntent | NewRefund, named: tuple[str, ...], call: Call
) -> dict[str, Any]:
    """A request's parameters: the input's `named` fields, its `params`, and our marker."""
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


def _read(kind: type[Output], found: Mapping[str, Any]) -> Output:
    match found:
        case {"id": str(id), "status": str(status), "amount": int(amount), "currency": str(unit)}:
            return kind(id, status, amount, unit)
    raise AmbiguousOutcome("Stripe's reply lacks the object's id, status or amount")


def _intent_outcome(found: Mapping[str, Any], input: NewPaymentIntent) -> PaymentIntent:
    """Return the intent, or raise its outcome if it was to be charged and no money moves."""
    intent = _read(PaymentIntent, found)
    if not input.confirm or intent.status in _CHARGED:
        return intent
    if intent.status == "requires_action":
        raise UserActionRequired(
            f"the customer must act to finish {intent.id}; cancel it before you charge again",
            conclusive=True,
        )
    if intent.status == "canceled":
        raise TerminalFailure(f"Stripe's payment {intent.id} was canceled", conclusive=True)
    if intent.status == "requires_payment_method" and (error := found.get("last_payment_error")):
        message = f"Stripe's payment {intent.id} was declined ({list_codes(error)})"
        raise refusal_of(error, message, conclusive=True)
    raise AmbiguousOutcome(f"{intent.id} exists, but its status is {intent.status}")


def _refund_outcome(found: Mapping[str, Any]) -> Refund:
    """Return the refund, or raise its outcome if no money moves."""
    refund = _read(Refund, found)
    match refund.status:
        case status if status in _REFUNDED:
            return refund
        case "requires_action":
            raise UserActionRequired(
                f"the customer must act to receive {refund.id}; cancel it before you refund again",
                conclusive=True,
            )
        case "failed" | "canceled":
            message = f"Stripe's refund {refund.id} has the status {refund.status}"
            raise TerminalFailure(message, conclusive=True)
    raise AmbiguousOutcome(f"{refund.id} exists, but its status is {refund.status}")


def _unless_stale(refusal: Exception, found: Mapping[str, Any], call: Call) -> Exception:
    """An object's refusal covers a later attempt only while Stripe remembers the key."""
    if call.attempt > 1 and time.time() - found["created"] > _KEY_LIFE.total_seconds():
        return AmbiguousOutcome(f"{refusal}, but that may be an earlier attempt's outcome")
    return refusal
