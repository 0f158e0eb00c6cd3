"""A stand-in for the answers that only GitHub gives, such as its rate limits."""

from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer


class GitHub:
    def __init__(self):
        self.url = ""
        self.requests = []  # (method, path)
        self.items = []
        self.answers = []  # (status, headers, message or body) for the next requests
        self.blind_listings = 0  # listings that miss everything

    async def handle(self, request):
        self.requests.append((request.method, request.path))
        if self.answers:
            status, headers, message = self.answers.pop(0)
            body = message if isinstance(message, dict) else {"message": message}
            return web.json_response(body, status=status, headers=headers)
        if request.method == "POST":
            return web.json_response(self.add((await request.json())["body"]), status=201)
        if self.blind_listings:
            self.blind_listings -= 1
            return web.json_response([])
        size, page = int(request.query["per_page"]), int(request.query["page"])
        # GitHub's `type` selects a type of issue, such as Bug.
        items = [
            item
            for item in reversed(self.items)
            if request.query.get("type") in (None, item.get("type"))
            and request.query.get("creator", "").lower() in ("", item["user"]["login"])
        ]
        more = {"Link": '<elsewhere>; rel="next"'} if page * size < len(items) else {}
        return web.json_response(items[(page - 1) * size : page * size], headers=more)

    def add(self, body, author="robot", **fields):
        number = len(self.items) + 1
        item = {"id": number, "number": number, "html_url": f"{self.url}/{number}", "body": body}
        self.items.append({**item, "user": {"login": author}, **fields})
        return self.items[-1]


@asynccontextmanager
async def github_stand_in():
    github = GitHub()
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", github.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        github.url = f"http://127.0.0.1:{server.port}"
        yield github
