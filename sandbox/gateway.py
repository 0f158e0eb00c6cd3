"""A card gateway. It drops repeats of an `Idempotency-Key`, and charges again without one."""

import secrets
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from sandbox.ledger import Entry, Ledger

DECLINED = "tok_declined"
UNAVAILABLE_ONCE = "tok_unavailable_once"
REPLY_LOST = "tok_reply_lost"


class _ChargeRequest(BaseModel):
    reference: str = Field(min_length=1)
    amount: int = Field(gt=0, strict=True)
    currency: str = Field(pattern="^[A-Z]{3}$")
    card: str = Field(min_length=1)


class Gateway:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/charges", self._charge),
            web.get("/v1/charges", self._find),
            web.post("/v1/charges/{id}/refund", self._refund),
        ]

    async def _charge(self, request: web.Request) -> web.Response:
        try:
            asked = _ChargeRequest.model_validate_json(await request.read())
        except ValidationError as error:
            fields = ", ".join(str(found["loc"][0]) for found in error.errors() if found["loc"])
            self._ledger.add(Entry("gateway", "", "invalid", False))
            return web.json_response({"error": f"invalid {fields or 'JSON'}"}, status=400)
        key = request.headers.get("Idempotency-Key")

        def answer(outcome: str, status: int, body: Any) -> web.Response:
            detail = {"request": asked.model_dump(), "status": status, "body": body}
            self._ledger.add(
                Entry("gateway", asked.reference, outcome, outcome == "charged", key, detail)
            )
            return web.json_response(body, status=status)

        for earlier in self._ledger.with_key("gateway", key) if key else []:
            if earlier.outcome in ("charged", "declined"):
                if earlier.detail["request"] != asked.model_dump():
                    return answer("key reused", 422, {"error": "the key came with another body"})
                return answer("replayed", earlier.detail["status"], earlier.detail["body"])
        if asked.card == DECLINED:
            return answer("declined", 402, {"error": "the card was declined"})
        if asked.card == UNAVAILABLE_ONCE and not self._ledger.about("gateway", asked.reference):
            return answer("unavailable", 503, {"error": "the card's issuer is unavailable"})

        charge = {
            "id": f"ch_{secrets.token_hex(6)}",
            "key": key,
            **asked.model_dump(exclude={"card"}),
        }
        response = answer("charged", 201, charge)
        if asked.card == REPLY_LOST and request.transport:
            request.transport.abort()
        return response

    async def _refund(self, request: web.Request) -> web.Response:
        key, charge = request.headers.get("Idempotency-Key"), request.match_info["id"]
        paid = (e for e in self._ledger.entries() if e.outcome == "charged")
        order = next((e.reference for e in paid if e.detail["body"]["id"] == charge), None)
        if order is None:
            return web.json_response({"error": "there is no such charge"}, status=422)
        earlier = self._ledger.with_key("refunds", key) if key else []
        body = earlier[0].detail if earlier else {"id": f"re_{secrets.token_hex(6)}"}
        outcome = "replayed" if earlier else "refunded"
        self._ledger.add(Entry("refunds", order, outcome, not earlier, key, body))
        return web.json_response(body, status=201)

    async def _find(self, request: web.Request) -> web.Response:
        entries = self._ledger.about("gateway", request.query.get("reference", ""))
        return web.json_response([entry.detail["body"] for entry in entries if entry.wrote])
