"""What the card gateway takes and gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Payment:
    order_id: str
    amount: int  # in cents
    currency: str
    card: str  # the gateway's token, never a card number


@dataclass(frozen=True)
class Charge:
    id: str
