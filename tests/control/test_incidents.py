"""The webhook, against a receiver on a real socket."""

import asyncio

import pytest
from aiohttp import web

from counterfoil import Backoff, Breaker, Control, CounterfoilPlugin, RetryableFailure
from counterfoil.control import Webhook
from counterfoil.control.incidents.watch import Incident, IncidentWatch, follow
from counterfoil.control.incidents.webhook import NotDelivered, Trouble
from counterfoil.store import SqlStore
from tests.control.console.support import call
from tests.recovery.provider import LOST_REPLY, Payment, Provider, s
from tests.support import eventually
from tests.support.rig import Rig

CONSOLE = "https://ops.example.com/writes"


class Receiver:
    def __init__(self):
        self.got, self.status = [], 200

    async def take(self, request):
        if self.status == 200:
            self.got.append(await request.json())
        return web.Response(status=self.status, headers={"location": "/elsewhere"})


@pytest.fixture
async def receiver():
    receiver, app = Receiver(), web.Application()
    app.router.add_post("/hook/a-secret", receiver.take)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    receiver.url = f"http://127.0.0.1:{runner.addresses[0][1]}/hook/a-secret"
    yield receiver
    await runner.cleanup()


async def take_turns(store, *watches):
    with store.database.read() as conn:
        conn.exec_driver_sql("UPDATE counterfoil_incidents SET lease_until = 0")
    await asyncio.gather(*(watch.once() for watch in watches))


async def fail(store, error, *orders, **options):
    provider = Provider()
    for order in orders:
        provider.script(order, error)
    await call(store, provider.command(**options), *map(Payment, orders), timeout=30)


async def test_three_workers_send_one_message_for_an_incident(store_url, receiver):
    webhook = Webhook(receiver.url, console_url=CONSOLE)
    async with SqlStore(store_url) as store:
        watches = [IncidentWatch(store, webhook) for _ in range(3)]
        await fail(store, RetryableFailure("retried by itself"), "Z", retry=Backoff(initial=s(99)))
        await take_turns(store, *watches)
        assert receiver.got == []
        await fail(store, RetryableFailure("card 4242"), *"ABCDE")
        await take_turns(store, *watches)
        await fail(store, LOST_REPLY, "F")
        await take_turns(store, *watches, IncidentWatch(store, webhook))
        assert receiver.got == [
            {
                "event": "needs_a_person",
                "name": "charge",
                "count": 5,
                "text": "charge: 5 writes need a person so far.",
                "link": f"{CONSOLE}/?command=charge",
            }
        ]
        for order in "ABCDEF":
            await Control(None, store=store).resolve(f"charge:{order}", "abandon")
        await take_turns(store, *watches)
        await fail(store, LOST_REPLY, "G")
        await take_turns(store, *watches)
    assert [message["count"] for message in receiver.got] == [5, 1]


async def test_a_message_that_was_not_taken_is_sent_again(sqlite_url, receiver):
    async with SqlStore(sqlite_url) as store:
        watch = IncidentWatch(store, Webhook(receiver.url))
        await fail(store, LOST_REPLY, "A")
        for receiver.status in (500, 302):
            with pytest.raises(NotDelivered, match=f"it answered {receiver.status}$"):
                await take_turns(store, watch)
        receiver.status = 200
        await take_turns(store, watch)
        await take_turns(store, watch)
    assert len(receiver.got) == 1


async def test_a_breaker_that_opens_is_told_once(sqlite_url, receiver):
    async with SqlStore(sqlite_url) as store:
        watch = IncidentWatch(store, Webhook(receiver.url, console_url=CONSOLE))
        options = {"retry": Backoff(initial=s(99)), "breaker": Breaker(failures=2)}
        await fail(store, RetryableFailure("503"), "A", "B", **options)
        await eventually(Control(None, store=store).limits)
        await take_turns(store, watch)
        await take_turns(store, watch)
    [message] = receiver.got
    assert (message["event"], message["link"]) == ("breaker_open", f"{CONSOLE}/commands")


def test_a_record_that_nobody_settles_does_not_hide_the_next_outage():
    def trouble(size, newest):
        return Trouble("needs_a_person", "charge", size, newest, "")

    known = Incident(size=1, newest=0.0, grew_at=0.0)
    assert follow(known, trouble(1, 0.0), 9000.0, 3600.0) == (known, False)
    known, is_new = follow(known, trouble(2, 9000.0), 9001.0, 3600.0)
    assert is_new
    for minute in range(1, 200):
        now = 9001.0 + 60 * minute
        known, is_new = follow(known, trouble(2 + minute, now), now, 3600.0)
        assert not is_new


async def test_a_worker_posts_in_slacks_format_and_never_logs_the_url(
    temporal_address, sqlite_url, receiver, caplog
):
    provider, receiver.status = Provider(), 503
    provider.script("A", LOST_REPLY)
    webhook = Webhook(receiver.url, console_url=CONSOLE, format="slack", check_every=s(0.1))
    rig = await Rig.connect(temporal_address, sqlite_url, notify=webhook)
    async with rig.worker(charge := provider.command()):
        await call(rig.store, charge, Payment("A"), timeout=30)
        await eventually(lambda: "it answered 503" in caplog.text)
        receiver.status = 200
        await eventually(lambda: receiver.got)
    link = f"<{CONSOLE}/?command=charge|Open the console>"
    assert receiver.got == [{"text": f"charge: 1 write needs a person so far. {link}"}]
    assert "a-secret" not in caplog.text + repr(webhook)


def test_a_wrong_webhook_is_refused_without_quoting_it(sqlite_url):
    for url in ("file:///a-secret", "example.com/a-secret", "https://me:a-secret@example.com", ""):
        with pytest.raises(ValueError, match="url") as caught:
            Webhook(url)
        assert "a-secret" not in str(caught.value)
    with pytest.raises(TypeError, match="takes a Webhook"):
        CounterfoilPlugin(sqlite_url, notify="https://example.com")
