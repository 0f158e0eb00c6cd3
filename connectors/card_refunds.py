"""Adds refunds to the card gateway."""

from datetime import timedelta
from urllib.parse import quote

from connectors.card_gateway import CardGateway
from connectors.cards import Charge
from counterfoil.connectors import Call, Config, Guarantees, operation


class CardGatewayWithRefunds(CardGateway):
    @operation("refund", proves=Guarantees(resend_within=timedelta(hours=23)))
    async def refund(self, charge: Charge, config: Config, call: Call) -> str:
        return str((await self._ask("POST", call, f"/{quote(charge.id, safe='')}/refund"))["id"])
