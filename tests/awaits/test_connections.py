import asyncio
import socket
from contextlib import suppress

import uvicorn

from counterfoil import Control
from counterfoil.awaits import connections
from counterfoil.control.http import create_app
from tests.awaits.support import KEY
from tests.support import eventually

HALF_A_BODY = b"POST /webhook HTTP/1.1\r\nHost: here\r\nContent-Length: 9\r\n\r\n{"
WHOLE = b"GET /awaits HTTP/1.1\r\nHost: here\r\n\r\n"


async def test_silent_and_slow_connections_are_closed(sqlite_url, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.5)
    app = create_app(Control(None, store=sqlite_url), resume_keys=KEY)
    options = {"lifespan": "off", "log_config": None, "timeout_keep_alive": 600}
    server = uvicorn.Server(uvicorn.Config(app, http=connections.DeadlineProtocol, **options))

    async def is_closed_after(sent):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(sent)
        with suppress(ConnectionResetError):
            await asyncio.wait_for(reader.read(), 15)
        writer.close()
        return reader.at_eof() or reader.exception() is not None

    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await eventually(lambda: server.started)
            starts = [b"", b"GET /aw", HALF_A_BODY, WHOLE + b"GET /aw"] * 50
            assert all(await asyncio.gather(*map(is_closed_after, starts)))
        finally:
            server.should_exit = True
            await serving
