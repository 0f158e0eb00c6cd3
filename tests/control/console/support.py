"""A console mounted under a path of a team's own app, on a real socket, and people who use it."""

import asyncio
import html
import re
import shutil
import socket
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from urllib.parse import urlencode, urljoin

import aiohttp
import uvicorn
from playwright.async_api import async_playwright, expect
from starlette.applications import Starlette
from starlette.routing import Mount

from counterfoil import CommandFailed, Effects
from counterfoil.control import console
from tests.support.programs import unavailable

PATIENCE_MS = 45_000
ROLES = {
    "ana": ["decide", "payloads", "administer"],
    "ben": ["decide", "payloads"],
    "clerk": ["decide"],
    "auditor": ["read"],
}


def signed_in(request):
    return request.headers.get("x-user")


@asynccontextmanager
async def serving_app(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await running


@asynccontextmanager
async def serving(control, **options):
    """Gives the console's address."""
    app = console(control, **({"user": signed_in, "roles": ROLES} | options))
    async with control, serving_app(Starlette(routes=[Mount("/back/office", app)])) as address:
        yield f"{address}/back/office/"


@asynccontextmanager
async def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("The tests of the console need Chromium on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=program,
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
        )
        yield browser
        await browser.close()


@asynccontextmanager
async def tab(browser, address, user, **options):
    """A page of `user`. The test fails if it breaks the content policy or asks another site."""
    page = await browser.new_page(base_url=address, extra_http_headers={"x-user": user}, **options)
    page.set_default_timeout(PATIENCE_MS)
    faults = []
    origin = urljoin(address, "/")
    page.on("request", lambda r: r.url.startswith(origin) or faults.append(r.url))
    page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
    await page.goto(address)
    yield page
    await page.close()
    assert faults == []


async def press(page, name):
    exactly = {"name": name, "exact": True}
    await page.get_by_role("button", **exactly).or_(page.get_by_role("link", **exactly)).click()


async def shows(page, *texts):
    for text in texts:
        await expect(page.locator("main")).to_contain_text(text)


class Reply:
    def __init__(self, response, body):
        self.status, self.headers, self.url = response.status, response.headers, response.url
        self.html = body
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())

    def link(self, label):
        return html.unescape(re.search(f'href="([^"]*)"[^>]*>{re.escape(label)}<', self.html)[1])


class Person:
    """Uses the console as a browser would, but can also send what no page offers."""

    def __init__(self, session, address, name):
        self._session, self._address = session, address
        self._headers = {"x-user": name} if name else {}
        self.token = ""

    async def get(self, path="", headers=None, **query):
        return await self._send("GET", path, query, None, headers)

    async def post(self, path, form=None, headers=None, **query):
        return await self._send("POST", path, query, {"csrf": self.token, **(form or {})}, headers)

    async def upload(self, command, content, name="export.csv"):
        await self.get("reconcile")
        form = aiohttp.FormData({"csrf": self.token, "command": command})
        form.add_field("file", content, filename=name)
        return await self._send("POST", "upload", {}, form, None)

    async def decide(self, id, label, **form):
        link = (await self.get("record", id=id)).link(label)
        await self.get(link)
        return await self.post(link, {"reason": "checked", **form})

    async def _send(self, method, path, query, form, headers):
        url = urljoin(self._address, f"{path}?{urlencode(query)}" if query else path)
        headers = self._headers | (headers or {})
        async with self._session.request(method, url, data=form, headers=headers) as response:
            reply = Reply(response, await response.text())
        if found := re.search('name="csrf" value="([^"]*)"', reply.html):
            self.token = found[1]
        return reply


@asynccontextmanager
async def person(address, name):
    jar = aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(cookie_jar=jar) as session:
        yield Person(session, address, name)


async def call(store, cmd, *values, timeout=0.5, **options):
    """Calls the command once for each value, with no workflow, whatever comes of it."""

    async def one(value):
        with suppress(CommandFailed):
            await effects.run(cmd, value, timeout=timedelta(seconds=timeout), wait=timedelta(0))

    async with Effects(store, **options) as effects:
        await asyncio.gather(*map(one, values))
