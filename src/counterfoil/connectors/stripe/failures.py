"""Turns Stripe's error replies, and the errors on its objects, into outcomes."""

from collections.abc import Mapping
from typing import Any

from counterfoil.connectors.support.http_client import Reply
from counterfoil.connectors.support.text import excerpt, field_of
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)

# The same request may be accepted later, with no change to the card or the amount.
_TEMPORARY_CODES = frozenset(
    {
        "approve_with_id",
        "balance_insufficient",
        "card_decline_rate_limit_exceeded",
        "card_velocity_exceeded",
        "insufficient_funds",
        "issuer_not_available",
        "payment_method_not_available",
        "processing_error",
        "reenter_transaction",
        "try_again_later",
        "withdrawal_count_limit_exceeded",
    }
)
_AUTHENTICATION_CODES = frozenset({"authentication_not_handled", "authentication_required"})
_FAILED_DEPENDENCY = 424


def failure_of(reply: Reply) -> Exception:
    """The outcome of a write that Stripe answered with an error."""
    error, status = _error_in(reply), reply.status
    if error is None or status not in (400, 401, 402, 403, 404, 429):
        # After a server error, Stripe may complete the write when it repairs the incident.
        server_error = status >= 500 or status == _FAILED_DEPENDENCY
        return AmbiguousOutcome(describe(reply), may_finish_later=server_error)

    message = describe(reply)
    if error["type"] == "idempotency_error":
        return UserActionRequired(
            f"{message}. Stripe has seen this key with other parameters, and that request may "
            "have moved money: check what it did before you send this one again"
        )
    # Stripe saves such an answer for the key, so it covers every attempt that used the key.
    saved = reply.headers.get("idempotent-replayed") == "true" or error["type"] == "card_error"
    refusal = refusal_of(error, message, conclusive=saved)
    temporary = (
        status in (401, 403, 429)
        or error.get("code") in ("rate_limit", "lock_timeout")
        or reply.headers.get("stripe-should-retry") == "true"
    )
    if temporary and isinstance(refusal, TerminalFailure):
        return RetryableFailure(
            message, retry_after=reply.retry_after, new_key=saved, conclusive=saved
        )
    return refusal


def refusal_of(error: Mapping[str, Any], message: str, *, conclusive: bool) -> Exception:
    """The outcome that the codes of one of Stripe's error objects stand for."""
    codes = {str(error.get(name)) for name in ("code", "decline_code", "advice_code")}
    if codes & _AUTHENTICATION_CODES:
        return UserActionRequired(
            f"{message}. The customer must authenticate, and can still finish this payment: "
            "cancel it before you charge again",
            conclusive=conclusive,
        )
    if codes & _TEMPORARY_CODES and "do_not_try_again" not in codes:
        return RetryableFailure(message, new_key=True, conclusive=conclusive)
    return TerminalFailure(message, conclusive=conclusive)


def describe(reply: Reply) -> str:
    """The status of an error reply, with its codes and ids."""
    error = _error_in(reply)
    if error is None:
        return f"HTTP {reply.status}, in a reply that is not Stripe's"
    facts = list_codes(
        error,
        payment_intent=field_of(error, "payment_intent.id"),
        request=reply.headers.get("request-id"),
    )
    return f"Stripe answered {reply.status} ({excerpt(facts, reply.secrets)})"


def list_codes(error: Mapping[str, Any], **ids: str | None) -> str:
    """An error's codes. Its message is left out, because it may quote the request."""
    facts = {name: error.get(name) for name in ("type", "code", "decline_code", "param")} | ids
    return ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact)


def _error_in(reply: Reply) -> dict[str, Any] | None:
    error = reply.field("error")
    return error if isinstance(error, dict) and "type" in error else None
