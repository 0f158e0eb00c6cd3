"""Takes a payment back: a refund if its money has moved, and otherwise its cancellation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from counterfoil.connectors.framework.provider import Call
from counterfoil.core.outcomes import AmbiguousOutcome, RetryableFailure, TerminalFailure

_PROCESSING_WAIT = 60.0


@dataclass(frozen=True)
class NewReversal:
    """A payment intent to take back. `account` and `id` are as in `NewPaymentIntent`."""

    payment_intent: str
    account: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Reversal:
    """A payment that was taken back. `refund` is the refund's id, or None if it was canceled."""

    payment_intent: str
    refund: str | None = None


async def status_before_writing(intents: Any, payment_intent: str) -> str:
    """The intent's status. A read that fails has written nothing, so it may be tried again."""
    try:
        return await status_of(intents, payment_intent)
    except AmbiguousOutcome as error:
        raise RetryableFailure(f"nothing was sent: reading the payment failed: {error}") from None


async def status_of(intents: Any, payment_intent: str) -> str:
    found: Mapping[str, Any] = (await intents.retrieve_async(payment_intent)).last_response.data
    return str(found.get("status"))


async def cancel(intents: Any, payment_intent: str, status: str, call: Call) -> Reversal:
    """Cancel an intent whose money has not moved."""
    if status == "processing":
        raise RetryableFailure(
            f"nothing was sent: {payment_intent} is still processing", retry_after=_PROCESSING_WAIT
        )
    if status != "canceled":
        # Stripe refuses a key that it has seen at another endpoint, and a later try may refund.
        options = {"idempotency_key": f"{call.provider_key}-cancel"}
        try:
            await intents.cancel_async(payment_intent, None, options)
        except TerminalFailure as error:
            if "payment_intent_unexpected_state" not in str(error):
                raise
            # It was paid or canceled since it was read, and the next try sees which.
            raise RetryableFailure(str(error), new_key=True, conclusive=error.conclusive) from None
    return Reversal(payment_intent)
