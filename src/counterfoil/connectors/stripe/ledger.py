"""Lists the objects that Counterfoil has made at Stripe, as the entries of a ledger."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from counterfoil.connectors.support.text import field_of
from counterfoil.core.ledgers import Expected, LedgerEntry, LedgerPage, LedgerQuery


async def read_page(
    service: Any,
    query: LedgerQuery,
    marker: str,
    made: Collection[str],
    read: Callable[[Mapping[str, Any]], Any],
) -> LedgerPage:
    """One page of a list endpoint. An object whose status is not among `made` is excluded."""
    # Stripe's times are whole seconds, so the bounds are rounded outward.
    created = {
        "gte": math.floor(query.since.timestamp()),
        "lte": math.ceil(query.until.timestamp()),
    }
    params = {"created": created, "limit": 100}
    if query.after is not None:
        params["starting_after"] = query.after
    page = (await service.list_async(params)).last_response.data
    entries = [
        LedgerEntry(
            provider_key=key,
            receipt=found["id"],
            output=read(found),
            fields={"amount": found["amount"], "currency": found["currency"]},
            excluded=found["status"] not in made,
        )
        for found in page["data"]
        # An object with no marker was made by the Dashboard or by other code.
        if (key := field_of(found, f"metadata.{marker}"))
    ]
    return LedgerPage(entries, None if page["has_more"] is False else page["data"][-1]["id"])


def expected_intent(input: Any) -> Expected | None:
    fields = {"amount": input.amount, "currency": input.currency}
    # The write of an intent that is not to be charged is made, whatever becomes of the intent.
    return None if input.account else Expected(fields, any_status=not input.confirm)


def expected_refund(input: Any) -> Expected | None:
    fields = {} if input.amount is None else {"amount": input.amount}
    return None if input.account else Expected(fields)
