"""Turns Stripe's signed events into evidence about the writes that the connector made."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from counterfoil.awaits.tokens import split_secrets
from counterfoil.connectors.support.text import field_of
from counterfoil.core.accepted import is_name
from counterfoil.core.observations import FAILED, HAPPENED
from counterfoil.core.values import State

MARKER = "counterfoil_key"
# This is in the metadata of a refund that `payment_intent.reverse` made, which has its own output.
REVERSAL = "counterfoil_reversal"
_TOLERANCE_SECONDS = 300
_OUTPUT_FIELDS = ("id", "status", "amount", "currency")
# An event is a snapshot that may come late, so only a status that settles the write counts.
_OUTCOMES = {
    ("payment_intent", "succeeded"): HAPPENED,
    ("payment_intent", "requires_capture"): HAPPENED,
    ("payment_intent", "canceled"): FAILED,
    ("refund", "succeeded"): HAPPENED,
    ("refund", "failed"): FAILED,
    ("refund", "canceled"): FAILED,
}


class BadStripeEvent(ValueError):
    """The request is not an event that Stripe signed just now. Nothing was changed."""


class _Control(Protocol):
    async def list(self, *, values: bool, provider_key: str) -> Sequence[Any]: ...

    async def observe(
        self,
        outcome: str,
        *,
        provider_key: str,
        output: Any = ...,
        receipt: str,
        source: str,
        command: str | None,
    ) -> Any: ...


class StripeWebhook:
    """Settles payments and refunds from Stripe's events, which may come twice or in any order.

    Args:
        control: A `Control` of the workers' store.
        secrets: The endpoint's signing secrets (`whsec_…`). Give two while you rotate them.
        commands: The names of the Stripe commands. Give them if another command has the same
            `provider_key=`.
        livemode: Which of a connected account's events count: the live ones, or with False those
            of test mode. Stripe sends both to a live endpoint, and a test can have the provider
            key of a real payment.

    Raises:
        ValueError: No secret is given, or one is not a signing secret.
    """

    def __init__(
        self,
        control: _Control,
        secrets: str | Iterable[str],
        *,
        commands: Iterable[str] = (),
        livemode: bool = True,
    ) -> None:
        self._livemode = livemode
        self._control = control
        self._secrets = split_secrets(secrets)
        self._commands = split_secrets(commands)
        if not self._secrets or not all(
            secret.startswith("whsec_") and secret != "whsec_" for secret in self._secrets
        ):
            raise ValueError("Give the signing secret of Stripe's endpoint, which begins whsec_.")

    async def handle(self, body: bytes, signature: str | None) -> Any:
        """Verify one event, and pass on what it proves. Answer Stripe with 200 if this returns.

        Args:
            body: The request's body, exactly as it came.
            signature: Its `Stripe-Signature` header.

        Returns:
            The `Observation`, or None if the event settles nothing that Counterfoil sent.

        Raises:
            BadStripeEvent: The signature is missing, wrong or over five minutes old, or the body
                is not an event.
            Refused: The event's provider key names several records. Give `commands`.
            StoreError: The store cannot be used. Answer with 503, and Stripe sends it again.
        """
        event = self._verified(body, signature)
        if event.get("account") and event.get("livemode") is not self._livemode:
            return None
        found = field_of(event, "data.object")
        key = field_of(found, f"metadata.{MARKER}")
        if not is_name(key) or not is_name(found.get("id")):
            return None
        outcome = _OUTCOMES.get((str(found.get("object")), str(found.get("status"))))
        declined = event.get("type") == "payment_intent.payment_failed"
        if outcome is None and not declined:
            return None
        records = await self._control.list(values=True, provider_key=key)
        ours = [r for r in records if not self._commands or r.command in self._commands]
        if records and not ours:
            return None
        is_bad_news = found["object"] == "payment_intent" and outcome != HAPPENED
        if is_bad_news and not _fails_the_payment(ours, declined):
            return None
        output = {"output": _output_of(found)}
        return await self._control.observe(
            outcome or FAILED,
            provider_key=key,
            receipt=found["id"],
            source="stripe",
            command=ours[0].command if len(ours) == 1 else None,
            **(output if outcome == HAPPENED else {}),
        )

    def _verified(self, body: bytes, signature: str | None) -> Mapping[str, Any]:
        import stripe

        for secret in self._secrets:
            try:
                text = body.decode()
                stripe.WebhookSignature.verify_header(
                    text, signature or "", secret, _TOLERANCE_SECONDS
                )
            except (stripe.SignatureVerificationError, UnicodeError, TypeError):
                continue
            try:
                event = json.loads(text)
            except (ValueError, RecursionError):
                event = None
            if not isinstance(event, dict):
                raise BadStripeEvent("The body is signed, but it is not an event.")
            return event
        raise BadStripeEvent("Stripe's signature is missing, wrong or too old.")


def _output_of(found: Mapping[str, Any]) -> dict[str, Any]:
    if field_of(found, f"metadata.{REVERSAL}"):
        return {"payment_intent": found.get("payment_intent"), "refund": found["id"]}
    return {name: found.get(name) for name in _OUTPUT_FIELDS}


def _fails_the_payment(records: Sequence[Any], declined: bool) -> bool:
    """Whether a decline or a cancellation of an intent says that the write itself failed."""
    for record in records:
        if record.state is State.UNDONE:
            # Its undo may itself have canceled the intent.
            return False
        if record.state is State.SUCCEEDED:
            # Any other recorded status was true when it was recorded, whatever came later.
            return bool(field_of(record.output, "status") == "processing")
    # The customer can still pay a declined intent, so only a cancellation is for good.
    return not declined
