"""What the how-to's programs import. The gateway is a server of the test's own."""

import json
import os
import urllib.request
from dataclasses import dataclass

from counterfoil import command


@dataclass
class Payment:
    order_id: str
    cents: int


@command("charge-card", key="order_id")
def charge_card(payment: Payment) -> str:
    body = json.dumps([payment.order_id, os.getpid()]).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(os.environ["SHOP_GATEWAY"], body) as reply:
        return reply.read().decode()
