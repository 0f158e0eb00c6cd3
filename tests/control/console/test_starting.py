"""`counterfoil console`, and the samples of the how-to."""

import html
import re
import signal
import sys
from pathlib import Path
from types import ModuleType

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from counterfoil import Control, RetryableFailure
from counterfoil.control import console
from tests.control.console.support import call, person, serving_app
from tests.recovery.provider import Payment, Provider
from tests.support import Child, eventually

PAGE = Path(__file__).parents[3] / "docs" / "how-to" / "console.md"


async def failed_charge(store):
    provider = Provider()
    provider.script("A", RetryableFailure("busy"))
    await call(store, charge := provider.command(), Payment("A"), timeout=30)
    return charge


async def test_the_verb_prints_a_link_that_works_once(sqlite_url, tmp_path, monkeypatch):
    await failed_charge(sqlite_url)
    monkeypatch.setenv("LOGNAME", "kim")
    argv = [sys.executable, "-m", "counterfoil", "console", "--port", "0", "--store", sqlite_url]
    child = Child(argv, tmp_path / "log", cwd=tmp_path)
    try:
        pattern = r"(http://127\.0\.0\.1:\d+/)\?token=\S+"
        link, address = (await eventually(lambda: re.search(pattern, child.last_output()))).group(
            0, 1
        )
        async with person(address, None) as first, person(address, None) as second:
            assert (await second.get(token="a guess")).status == 403
            opened = await first.get(link)
            assert (opened.status, str(opened.url)) == (200, address)
            assert "start the console again" in (await second.get(link)).text
            await first.decide("charge:A", "Give up")
    finally:
        child.stop(signal.SIGTERM)
    [decision] = (await Control(None, store=sqlite_url).get("charge:A")).decisions
    assert decision.by == "kim"


@pytest.mark.parametrize(
    ("mount", "path"),
    [("/", "/"), ("/büro 2/a;b", "/b%C3%BCro%202/a%3Bb"), ("/t/{tenant}/ops", "/t/acme/ops")],
)
async def test_it_works_under_any_path(sqlite_url, mount, path):
    await failed_charge(sqlite_url)
    control = Control(None, store=sqlite_url)
    app = Starlette(routes=[Mount(mount, console(control, user=lambda _: "kim", roles="decide"))])
    root = path.rstrip("/") + "/"
    async with control, serving_app(app) as address, person(address + root, None) as kim:
        inbox = await kim.get(path)
        links = set(re.findall(r'(?:href|src|action)="([^"#]+)"', inbox.html))
        for link in links:
            assert (link.startswith(root), (await kim.get(html.unescape(link))).status) == (
                True,
                200,
            )
        assert "was recorded" in (await kim.decide("charge:A", "Give up")).text


async def test_the_how_to(sqlite_url, temporal_address, monkeypatch):
    billing, sample = ModuleType("billing"), ModuleType("sample")
    billing.charge = await failed_charge(sqlite_url)
    monkeypatch.setitem(sys.modules, "billing", billing)
    monkeypatch.setenv("COUNTERFOIL_STORE", sqlite_url)
    monkeypatch.setenv("TEMPORAL_ADDRESS", temporal_address)
    monkeypatch.setenv("SLACK_WEBHOOK_URL", "http://127.0.0.1:9/never-posted-to")
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S):
        exec(block, vars(sample))
    headers = {"host": "ops.example.com", "x-forwarded-email": "ana@example.com"}
    async with (
        sample.lifespan(sample.app),
        serving_app(sample.app) as address,
        person(address, None) as visitor,
    ):
        inbox = await visitor.get("/writes/", headers)
        assert (inbox.status, "Busy" in inbox.text) == (200, True)
        assert (await visitor.get("/writes/", {"host": "ops.example.com"})).status == 403
