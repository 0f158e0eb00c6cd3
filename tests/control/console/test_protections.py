"""Who is refused, and what a request or a stored text cannot do."""

import re

import pytest

from counterfoil import Control, RetryableFailure
from counterfoil.control import console
from counterfoil.control.console_app.pages import PAGES
from counterfoil.store import SqlStore
from tests.control.console.support import call, person, serving
from tests.recovery.provider import Payment, Provider

MARKUP = "\"'><img src=x>{{7*7}}&#?/"
POSTS = [page.path for page in PAGES if page.method == "POST"]


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
async def control(sqlite_url, provider):
    """A store in which `charge:A` has failed."""
    provider.script("A", RetryableFailure("the card 4242 was busy"))
    store, charge = SqlStore(sqlite_url), provider.command()
    await call(store, charge, Payment("A", 98765), timeout=30)
    return Control(None, store=store, commands=[charge])


async def test_everyone_is_refused_until_the_console_is_told_who_they_are(control):
    for options, name in (({"user": None}, "ana"), ({}, None), ({}, "somebody with no role")):
        async with serving(control, **options) as address, person(address, name) as stranger:
            for page in PAGES:
                send = stranger.get if page.method == "GET" else stranger.post
                reply = await send(page.path, id="charge:A")
                assert (reply.status, "charge" in reply.text) == (403, False), page.path


async def test_a_reader_sees_no_payload_and_can_send_no_form(control):
    async with serving(control) as address:
        async with person(address, "ben") as ben:
            shown = await ben.get("record", id="charge:A")
            assert "98765" in shown.text
            assert "card 4242" in shown.text
        async with person(address, "auditor") as auditor:
            for page in (page for page in PAGES if page.method == "GET"):
                query = {"id": "charge:A", "command": "charge", "kind": "FAILED_RETRYABLE"}
                reply = await auditor.get(page.path, q="charge", **query)
                assert reply.status < 500, page.path
                assert not re.search("98765|card 4242|/decide", reply.html), page.path
            for path in POSTS:
                assert "needs the role" in (await auditor.post(path)).text, path


async def test_a_decision_is_signed_by_whoever_is_signed_in(control):
    async def user(request):
        return request.headers["x-user"]

    async with (
        serving(control, user=user, roles=lambda name: ["decide"]) as address,
        person(address, "kim@example.com") as kim,
    ):
        await kim.decide("charge:A", "Give up", by="somebody else")
    assert [d.by for d in (await control.get("charge:A")).decisions] == ["kim@example.com"]


async def test_a_form_counts_only_with_its_own_token_and_from_its_own_site(control):
    async with (
        serving(control) as address,
        person(address, "ana") as ana,
        person(address, "ben") as ben,
    ):
        link = (await ana.get("record", id="charge:A")).link("Retry")
        await ana.get(link)
        await ben.get(link)
        for path in POSTS:
            assert "has expired" in (await ana.post(path, {"csrf": ""})).text, path
        for form, headers in (
            ({"csrf": ben.token}, None),
            ({"csrf": "é"}, None),
            ({}, {"origin": "https://elsewhere.example"}),
            ({}, {"origin": "null"}),
            ({}, {"sec-fetch-site": "same-site"}),
        ):
            assert (await ana.post(link, form, headers)).status == 403
        assert (await ana.post(link, {"reason": "x" * 1_100_000})).status == 413
        assert (await control.get("charge:A")).decisions == ()
        assert "was recorded" in (await ana.post(link)).text


async def test_it_answers_only_under_its_own_host_names(control):
    for hosts, own in ((None, "localhost:80"), (["Ops.example.com"], "ops.example.com:443")):
        async with serving(control, hosts=hosts) as address, person(address, "ana") as ana:
            assert (await ana.get(headers={"host": own})).status == 200
            for other in ("elsewhere.example", "localhost.example", "ops.example.com.example"):
                assert (await ana.get(headers={"host": other})).status == 400


async def test_stored_text_stays_text_on_every_page(control, provider, sqlite_url):
    provider.script(MARKUP, RetryableFailure(MARKUP + "\u202e"))
    await call(sqlite_url, provider.command(), Payment(MARKUP), timeout=30)
    await control.observe("failed", reference=MARKUP, source=MARKUP)
    id = f"charge:{MARKUP}"
    async with (
        serving(control, roles=["decide", "payloads"]) as address,
        person(address, MARKUP) as user,
    ):
        query = {"id": id, "command": "charge", "kind": "FAILED_RETRYABLE", "q": MARKUP + "x"}
        replies = [await user.get(p.path, **query) for p in PAGES if p.method == "GET"]
        replies.append(await user.post("bulk", {"action": "retry", "scope": "all"}, **query))
        replies.append(await user.decide(id, "Give up", reason=MARKUP))
    assert replies[-1].text.count(MARKUP) >= 5
    for reply in replies:
        assert reply.status < 500
        assert not re.search("<img src=x|<script|\u202e", reply.html)
        assert reply.headers["content-security-policy"].startswith("default-src 'none'")
        assert reply.headers["cache-control"] == "no-store"


async def test_a_bad_address_gets_a_page_that_says_so(store_url):
    names = ("id", "q", "command", "kind", "state", "start", "after", "action", "step", "result")
    async with (
        serving(Control(None, store=store_url)) as address,
        person(address, "ana") as ana,
    ):
        for page in (page for page in PAGES if page.method == "GET"):
            for text in ("\x00", "9" * 3000):
                for some in (names, ("id", "q", "command", "after")):
                    reply = await ana.get(page.path, **dict.fromkeys(some, text))
                    assert reply.status in (200, 400, 404), (page.path, text[:1])
        assert "no page at this address" in (await ana.get("nowhere")).text


async def test_a_store_that_is_down_gets_a_page_that_says_so(tmp_path, control):
    async with serving(control) as address, person(address, "ana") as ana:
        with control._store.database.read() as conn:
            conn.exec_driver_sql("DROP TABLE counterfoil_records")
        reply = await ana.get()
    assert (reply.status, str(tmp_path) in reply.html) == (503, False)


async def test_wrong_settings_are_refused_at_the_start(control):
    for options, words in (
        ({"roles": ["admin"]}, "'admin' is not a role"),
        ({"roles": {"ana": ["write"]}}, "'write' is not a role"),
        ({"hosts": ["https://ops.example.com"]}, "no scheme"),
        ({"temporal_ui": "javascript:alert(1)"}, "must be a URL"),
        ({"max_upload_bytes": 0}, "1 byte or more"),
    ):
        with pytest.raises(ValueError, match=words):
            console(control, **options)
    with pytest.raises(TypeError, match="must be a function"):
        console(control, user="ana")
