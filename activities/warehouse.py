"""Have the warehouse pick an order's item. That has no undo, so it is its saga's last step."""

import os
from dataclasses import dataclass
from datetime import timedelta

from counterfoil.connectors import Binding


@dataclass(frozen=True)
class Pick:
    order_id: str
    item: str


def connection() -> dict[str, str]:
    return {"url": os.environ.get("WAREHOUSE_URL", "http://127.0.0.1:8400")}


warehouse = Binding("warehouse", "http", connection=connection)

pick_item = warehouse.command(
    "pick-item",
    "request",
    key="order_id",
    input=Pick,
    config={"path": "/v1/picks", "resend_within": timedelta(hours=23)},
)
