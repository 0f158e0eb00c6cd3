"""Judges each order by the provider's own counts."""

from collections import Counter
from collections.abc import Collection, Mapping

from benchmarks.chaos.uptime.check import Findings

GOOD = ("paid and shipped", "neither")
BAD = ("paid, not shipped", "shipped, not paid", "stock wrong", "written twice", "misreported")


def check(
    completed: Mapping[str, bool],
    made: Counter[tuple[str, str]],
    listed: Collection[str],
    findings: Findings,
) -> None:
    """`completed` says how each order's workflow ended. `listed` are those left to a person."""
    for order, did_complete in completed.items():
        kinds = ("reserve", "release", "charge", "refund", "ship")
        reserved, released, charged, refunded, shipped = counts = [made[k, order] for k in kinds]
        facts = f"{order} has {dict(zip(kinds, counts, strict=True))}"
        paid = charged > refunded
        if paid == bool(shipped):
            findings.counts[GOOD[0] if paid else GOOD[1]] += 1
        else:
            findings.violate("paid, not shipped" if paid else "shipped, not paid", facts)
        if (reserved > released) != bool(shipped):
            findings.violate("stock wrong", facts)
        if max(counts) > 1:
            findings.violate("written twice", facts)
        # A parcel that left for an order that failed must be listed, and nothing else may be.
        if (order in listed) != (bool(shipped) and not did_complete) or did_complete > shipped:
            findings.violate("misreported", f"{facts}, and listed is {order in listed}")
        findings.counts["listed for a person"] += order in listed
