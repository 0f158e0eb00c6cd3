"""What each of Stripe's error replies proves."""

from typing import Any

from counterfoil.connectors.support.http_client import Reply
from counterfoil.connectors.support.wire import excerpt
from counterfoil.core.outcomes import (
    AmbiguousOutcome,
    RetryableFailure,
    TerminalFailure,
    UserActionRequired,
)

_MAY_PASS = frozenset(
    {
        "balance_insufficient",
        "insufficient_funds",
        "issuer_not_available",
        "processing_error",
        "reenter_transaction",
        "try_again_later",
    }
)


def failure_of(reply: Reply) -> Exception:
    """The outcome of a write that Stripe answered with an error."""
    error = _error_in(reply)
    if error is None:
        return AmbiguousOutcome(f"HTTP {reply.status}, in a reply that is not Stripe's")
    said, status = describe(reply), reply.status
    codes = {str(error.get(name)) for name in ("code", "decline_code", "advice_code")}
    # A saved answer is about the key, so it speaks for every attempt that used the key.
    replayed = reply.headers.get("idempotent-replayed") == "true"
    saved = replayed or error.get("type") == "card_error"

    if status not in (400, 401, 402, 403, 404, 429):
        return AmbiguousOutcome(said)
    if error.get("type") == "idempotency_error":
        return UserActionRequired(
            f"{said}. Stripe has seen this key with other parameters: check what that request did"
        )
    if "authentication_required" in codes:
        return UserActionRequired(f"{said}. The customer must authenticate", conclusive=saved)
    if status in (401, 403, 429) or "rate_limit" in codes:
        return RetryableFailure(
            said, retry_after=reply.retry_after, new_key=replayed, conclusive=replayed
        )
    if codes & _MAY_PASS and "do_not_try_again" not in codes:
        return RetryableFailure(said, new_key=True, conclusive=saved)
    return TerminalFailure(said, conclusive=saved)


def describe(reply: Reply) -> str:
    """Codes and ids only, because Stripe's errors quote the request and hold whole objects."""
    error = _error_in(reply) or {}
    intent = error.get("payment_intent")
    facts = {
        **{name: error.get(name) for name in ("type", "code", "decline_code", "param")},
        "payment_intent": intent.get("id") if isinstance(intent, dict) else None,
        "request": reply.headers.get("request-id"),
    }
    listed = ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact)
    return f"Stripe answered {reply.status} ({excerpt(listed, reply.secrets)})"


def _error_in(reply: Reply) -> dict[str, Any] | None:
    try:
        body = reply.json()
    except AmbiguousOutcome:
        return None
    error = body.get("error") if isinstance(body, dict) else None
    return error if isinstance(error, dict) and "type" in error else None
