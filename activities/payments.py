"""Charge a card. The gateway has idempotency keys and a lookup, so a lost reply settles itself."""

import os

from connectors.card_refunds import CardGatewayWithRefunds
from counterfoil import Breaker
from counterfoil.connectors import Binding


def connection() -> dict[str, str | None]:
    return {
        "url": os.environ.get("GATEWAY_URL", "http://127.0.0.1:8400"),
        "token": "env:GATEWAY_TOKEN" if os.environ.get("GATEWAY_TOKEN") else None,
    }


# After five failures in a row, charges wait until the gateway is back.
gateway = Binding("gateway", CardGatewayWithRefunds, connection=connection, breaker=Breaker())

# One charge for each order id, however many workflows ask for it.
charge_card = gateway.command(
    "charge-card",
    "charge",
    key="order_id",
    undo={"operation": "refund", "prepare": lambda _payment, charge: charge},
)
