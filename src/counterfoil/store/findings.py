"""What the store keeps of a reconciliation's finding."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class StoredFinding:
    """A difference between the store and a ledger, which stays listed until it is dealt with.

    Attributes:
        id: The command id. For `extra`, it has no record.
        finding: `excluded`, `missing`, `extra`, `doubled` or `different`.
        command: The command's name.
        detail: What was found, in the library's words. It holds no value from the ledger.
        found_at: When it was first found.
        dismissed_at: When an operator marked it as dealt with, or None while it is open.
        dismissed_by: Who did so.
        reason: Why they did.
    """

    id: str
    finding: str
    command: str
    detail: str
    found_at: datetime
    dismissed_at: datetime | None = None
    dismissed_by: str | None = None
    reason: str | None = None
