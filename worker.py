"""The order-fulfilment worker. Its settings are in docs/reference-application.md."""

import asyncio
import logging
import os
import sys
from pathlib import Path

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from activities.payments import charge_card
from activities.receipts import email_receipt
from activities.reviews import ask_for_review
from activities.search import index_order
from activities.shipping import book_carrier, email_invoice
from activities.warehouse import pick_item
from counterfoil import CounterfoilPlugin, run_worker
from counterfoil.store import StoreError
from counterfoil.telemetry import from_environment, tracing_interceptors
from workflows.fulfilment import FulfilOrder
from workflows.refunds import OrderRefunded
from workflows.shipping import InvoiceOrder, ShipOrder

log = logging.getLogger("worker")

LOCAL_STORE = Path(".counterfoil/effects.db")


def store_url() -> str:
    if url := os.environ.get("COUNTERFOIL_STORE"):
        return url
    log.warning("COUNTERFOIL_STORE is not set. %s guards this machine's writes only.", LOCAL_STORE)
    LOCAL_STORE.parent.mkdir(exist_ok=True)
    return f"sqlite:///{LOCAL_STORE}"


async def connect() -> Client:
    settings = ClientConfig.load_client_connect_config()
    address = settings.setdefault("target_host", "localhost:7233")
    settings["plugins"] = [CounterfoilPlugin(store_url())]
    try:
        return await Client.connect(**settings, interceptors=tracing_interceptors())
    except RuntimeError as error:
        raise ConnectionError(
            f"Cannot reach Temporal at {address}. Set TEMPORAL_ADDRESS, or use `make run`, "
            f"which starts a server. ({error})"
        ) from error


async def main() -> None:
    worker = Worker(
        await connect(),
        task_queue=os.environ.get("TASK_QUEUE") or "orders",
        workflows=[FulfilOrder, OrderRefunded, ShipOrder, InvoiceOrder],
        activities=[
            charge_card,
            pick_item,
            index_order,
            email_receipt,
            ask_for_review,
            book_carrier,
            email_invoice,
        ],
    )
    log.info("Starting on the task queue %r", worker.task_queue)
    await run_worker(worker)
    log.info("Stopped")


if __name__ == "__main__":
    try:
        logging.basicConfig(
            level=(os.environ.get("LOG_LEVEL") or "INFO").upper(),
            format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        )
        with from_environment("orders"):
            asyncio.run(main())
    except (ConnectionError, StoreError, ValueError) as error:
        sys.exit(f"The worker cannot run: {error}")
