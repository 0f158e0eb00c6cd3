"""The console's inbox as a piece of work to time: the whole page, from request to HTML."""

from collections.abc import Awaitable, Callable

from starlette.types import Message

from counterfoil import Control
from counterfoil.control import console
from counterfoil.store import SqlStore


def inbox_page(store: SqlStore) -> Callable[[], Awaitable[object]]:
    app = console(Control(None, store=store), user=lambda _: "bench", roles=["payloads"])
    request = {"type": "http", "method": "GET", "path": "/", "query_string": b""}

    async def receive() -> Message:
        return {"type": "http.request"}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.body" and b"Command and cause" not in message["body"]:
            raise RuntimeError("The inbox did not list the parked records")

    return lambda: app({**request, "headers": [(b"host", b"localhost")]}, receive, send)
