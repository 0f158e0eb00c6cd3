"""Tells people through a webhook, once for each incident."""

from counterfoil.control.incidents.webhook import Webhook
from counterfoil.temporal.worker.features import Feature, WorkerParts
from counterfoil.temporal.worker.runtime import WorkerRuntime

__all__ = ["IncidentsFeature", "Webhook"]


class IncidentsFeature(Feature):
    def __init__(self, webhook: Webhook | None) -> None:
        if not isinstance(webhook, Webhook | None):
            raise TypeError("notify takes a Webhook, as in: notify=Webhook(url, console_url=…)")
        self._webhook = webhook

    def add_to_worker(self, runtime: WorkerRuntime, parts: WorkerParts) -> None:
        if (webhook := self._webhook) is not None:
            # This module is imported by the plugin, which must not load SQLAlchemy by itself.
            from counterfoil.control.incidents.watch import IncidentWatch

            parts.loops.append(IncidentWatch(runtime.engine.store, webhook).run)
