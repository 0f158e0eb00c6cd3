"""A stand-in for Stripe's API v1 that follows its documented idempotency rules.

Authentication, rate limits and validation come before the idempotency layer and are never
cached. Once execution starts the answer is cached for 24 hours, declines and 500s included.
"""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

API_KEY = "sk_test_stand_in"
KEY_LIFE = 24 * 3600


def error(status, kind, code=None, message="", **more):
    return status, {"error": {"type": kind, "code": code, "message": message, **more}}


class Stripe:
    def __init__(self):
        self.url = ""
        self.port = 0
        self.objects = {"payment_intents": [], "refunds": []}
        self.requests = []  # (method, path, headers, params)
        self.before = []  # answers given ahead of the idempotency layer, one a POST
        self.crash = None  # "before" or "after" the next write: a cached 500
        self.gate = None  # an event that holds executions
        self.funds = False  # whether `pm_no_funds` can pay
        self.elapsed = 0
        self._keys = {}
        self._ids = itertools.count(1)

    @property
    def posts(self):
        return [request for request in self.requests if request[0] == "POST"]

    @property
    def payments(self):
        return [it for it in self.objects["payment_intents"] if not it["last_payment_error"]]

    def add(self, kind, **fields):
        prefix = "pi" if kind == "payment_intents" else "re"
        made = {
            "id": f"{prefix}_{next(self._ids)}",
            "object": kind[:-1],
            "created": int(time.time()),
            "amount": 100,
            "currency": "usd",
            "status": "succeeded",
            "metadata": {},
            "last_payment_error": None,
            **fields,
        }
        self.objects[kind].append(made)
        return made

    async def handle(self, request):
        params = dict(await request.post() if request.method == "POST" else request.query)
        self.requests.append((request.method, request.path, request.headers, params))
        kind, headers = request.match_info["kind"], {"Request-Id": f"req_{next(self._ids)}"}
        if request.headers.get("Authorization") != f"Bearer {API_KEY}":
            given = request.headers.get("Authorization", "").removeprefix("Bearer ")
            answer = error(401, "invalid_request_error", None, f"Invalid API Key: {given}")
        elif request.method == "GET" and "id" in request.match_info:
            answer = 200, self._intent(request.match_info["id"])
        elif request.method == "GET":
            answer = self._list(kind, params)
        elif self.before:
            answer = self.before.pop(0)
        else:
            key = request.headers["Idempotency-Key"]
            if "id" in request.match_info:
                kind, params = "cancel", params | {"id": request.match_info["id"]}
            answer = self._invalid(key, params) or await self._once(key, kind, params, headers)
        if isinstance(answer, web.Response):
            return answer
        return web.json_response(answer[1], status=answer[0], headers=headers)

    def _invalid(self, key, params):
        if len(key) > 255:
            return error(400, "invalid_request_error", None, "The key is too long")
        if "colour" in params:
            return error(400, "invalid_request_error", "parameter_unknown", param="colour")
        return None

    async def _once(self, key, kind, params, headers):
        seen = self._keys.get(key)
        if seen and self.elapsed - seen["at"] < KEY_LIFE:
            if seen["request"] != (kind, params):
                return error(400, "idempotency_error", None, "The key has other parameters")
            if seen["answer"] is None:
                return error(409, "invalid_request_error", "idempotency_key_in_use")
            headers["Idempotent-Replayed"] = "true"
            return seen["answer"]
        seen = self._keys[key] = {"at": self.elapsed, "request": (kind, params), "answer": None}
        if self.gate:
            await self.gate.wait()
        crash, self.crash = self.crash, None
        if crash != "before":
            run = {"payment_intents": self._pay, "cancel": self._cancel}.get(kind, self._refund)
            seen["answer"] = run(params)
        if crash:
            seen["answer"] = error(500, "api_error", None, "Something went wrong")
        return seen["answer"]

    def _pay(self, params):
        method = params.get("payment_method")
        intent = self.add(
            "payment_intents",
            amount=int(params["amount"]),
            currency=params["currency"],
            customer=params.get("customer"),
            metadata=_metadata(params),
            client_secret="pi_secret_stand_in",
        )
        reason = {
            "pm_stolen": "stolen_card",
            "pm_no_funds": None if self.funds else "insufficient_funds",
            "pm_needs_customer": "authentication_required",
        }.get(method)
        if params.get("confirm", "").lower() != "true":
            intent["status"] = "requires_confirmation" if method else "requires_payment_method"
        elif method == "pm_3ds":
            intent["status"] = "requires_action"
        elif reason:
            # A declined confirmation leaves its intent behind.
            advice = "do_not_try_again" if reason == "stolen_card" else None
            status, body = error(
                402, "card_error", "card_declined", decline_code=reason, advice_code=advice
            )
            intent.update(status="requires_payment_method", last_payment_error={**body["error"]})
            body["error"]["payment_intent"] = {**intent}
            return status, body
        return 200, {**intent}

    def _intent(self, id):
        return next(it for it in self.objects["payment_intents"] if it["id"] == id)

    def _cancel(self, params):
        intent = self._intent(params["id"])
        if intent["status"] in ("succeeded", "canceled"):
            return error(400, "invalid_request_error", "payment_intent_unexpected_state")
        intent["status"] = "canceled"
        return 200, {**intent}

    def _refund(self, params):
        paid = {it["id"]: it for it in self.payments}.get(params["payment_intent"])
        if paid is None:
            return error(400, "invalid_request_error", "resource_missing", param="payment_intent")
        earlier = [it for it in self.objects["refunds"] if it["payment_intent"] == paid["id"]]
        left = paid["amount"] - sum(it["amount"] for it in earlier)
        amount = int(params.get("amount", left))
        if not 0 < amount <= left:
            return error(400, "invalid_request_error", "charge_already_refunded")
        refund = self.add(
            "refunds",
            amount=amount,
            currency=paid["currency"],
            payment_intent=paid["id"],
            metadata=_metadata(params),
        )
        return 200, {**refund}

    def _list(self, kind, params):
        found = [
            it
            for it in reversed(self.objects[kind])
            if all(it.get(f) == params[f] for f in ("customer", "payment_intent") if f in params)
            and it["created"] >= int(params.get("created[gte]", 0))
            and it["created"] <= int(params.get("created[lte]", it["created"]))
        ]
        if "starting_after" in params:
            found = found[[it["id"] for it in found].index(params["starting_after"]) + 1 :]
        limit = min(int(params.get("limit", 10)), 100)
        page = {"data": found[:limit], "has_more": len(found) > limit}
        return 200, {"object": "list", "url": f"/v1/{kind}", **page}


def _metadata(params):
    return {name[9:-1]: value for name, value in params.items() if name.startswith("metadata[")}


@asynccontextmanager
async def stripe_stand_in():
    stripe = Stripe()

    async def handle(request):
        # Stripe finishes a request whose client has gone.
        await request.read()
        return await asyncio.shield(stripe.handle(request))

    app = web.Application()
    app.router.add_route("*", "/v1/{kind:payment_intents|refunds}", handle)
    app.router.add_get("/v1/{kind:payment_intents}/{id}", handle)
    app.router.add_post("/v1/{kind:payment_intents}/{id}/cancel", handle)
    async with TestServer(app, host="127.0.0.1") as server:
        stripe.port = server.port
        stripe.url = f"http://127.0.0.1:{server.port}"
        try:
            yield stripe
        finally:
            if stripe.gate:
                stripe.gate.set()
