import signal
import smtplib

import aiohttp
import pytest

from connectors.card_gateway import CardGateway
from connectors.cards import Payment
from counterfoil import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure
from counterfoil.connectors import Binding, Call
from tests.reference.conftest import ROOT


@pytest.fixture
async def charge(sandbox):
    binding = Binding("gateway", CardGateway, connection={"url": sandbox.url})
    async with binding.lifespan():
        yield binding.operation("charge")


def payment(card, amount=100):
    return Payment(f"order & {card}", amount, "EUR", card)


def call(key):
    return Call("charge-card:1", key)


async def test_only_the_same_key_stops_a_second_charge_even_after_a_crash(sandbox, charge):
    first = await charge.send(payment("tok_visa"), call("k1"))
    sandbox.child.stop(signal.SIGKILL)
    await sandbox.start()
    assert await charge.send(payment("tok_visa"), call("k1")) == first
    assert await charge.send(payment("tok_visa"), call("k2")) != first
    with pytest.raises(TerminalFailure, match="another body"):
        await charge.send(payment("tok_visa", amount=200), call("k1"))
    assert sandbox.outcomes() == ["charged", "replayed", "charged", "key reused"]


async def test_the_provider_reports_what_each_answer_proves(sandbox, charge):
    with pytest.raises(TerminalFailure, match="declined") as declined:
        await charge.send(payment("tok_declined"), call("k1"))
    assert declined.value.conclusive
    with pytest.raises(TerminalFailure, match="invalid amount"):
        await charge.send(payment("tok_visa", amount=-1), call("k2"))

    with pytest.raises(RetryableFailure):
        await charge.send(payment("tok_unavailable_once"), call("k3"))
    with pytest.raises(NotFound):
        await charge.look_up(payment("tok_unavailable_once"), call("k3"))
    await charge.send(payment("tok_unavailable_once"), call("k3"))

    with pytest.raises(AmbiguousOutcome):
        await charge.send(payment("tok_reply_lost"), call("k4"))
    found = await charge.look_up(payment("tok_reply_lost"), call("k4"))
    assert found.id == sandbox.ledger()[-1]["detail"]["body"]["id"]
    with pytest.raises(NotFound):
        await charge.look_up(payment("tok_reply_lost"), call("a later generation"))
    assert sandbox.outcomes() == ["declined", "invalid", "unavailable", "charged", "charged"]


async def test_the_index_and_the_mailbox_count_every_repeat(sandbox):
    async with aiohttp.ClientSession(sandbox.url) as http:
        assert (await http.get("/orders/_doc/a%2Fb")).status == 404
        for route, status in [("_doc", 201), ("_doc", 200), ("_create", 409)]:
            assert (await http.put(f"/orders/{route}/a%2Fb", json={"n": status})).status == status
        stored = await (await http.get("/orders/_doc/a%2Fb")).json()
    assert (stored["_id"], stored["_version"], stored["_source"]) == ("a/b", 2, {"n": 200})
    with smtplib.SMTP("127.0.0.1", sandbox.smtp_port, "localhost") as smtp:
        for _ in range(2):
            smtp.sendmail("a@example.com", "b@example.com", "Message-ID: <1@x>\r\n\r\nHello")
    writes = [entry["outcome"] for entry in sandbox.ledger() if entry["wrote"]]
    assert writes == ["created", "updated", "delivered", "delivered"]


def test_the_worked_example_of_a_provider_is_under_60_lines():
    assert len((ROOT / "connectors/card_gateway.py").read_text().splitlines()) < 60
