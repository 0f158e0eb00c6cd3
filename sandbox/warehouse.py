"""A warehouse that picks any item but one. It drops repeats of an `Idempotency-Key`."""

from aiohttp import web

from sandbox.ledger import Entry, Ledger

SOLD_OUT = "Brass globe"


class Warehouse:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/picks", self._pick)]

    async def _pick(self, request: web.Request) -> web.Response:
        try:
            pick = await request.json()
            reference, item = str(pick["order_id"]), pick["item"]
        except (ValueError, TypeError, KeyError):
            return web.json_response({"error": "send an order_id and an item"}, status=400)
        key = request.headers.get("Idempotency-Key")
        if item == SOLD_OUT:
            self._ledger.add(Entry("warehouse", reference, "sold out", False, key))
            return web.json_response({"error": "sold out"}, status=422)
        repeat = bool(key and any(e.wrote for e in self._ledger.with_key("warehouse", key)))
        outcome = "replayed" if repeat else "picked"
        self._ledger.add(Entry("warehouse", reference, outcome, not repeat, key, pick))
        return web.json_response({"pick": reference}, status=201)
