import asyncio

import pytest
from aiohttp import web
from temporalio.worker import Worker

from counterfoil import Breaker, CommandFailed, Control, Effects, Limit
from counterfoil.connectors import Binding
from tests.connectors.servers.web import web_server
from tests.gates.support import HOUR, Payout
from tests.pipeline.conftest import App
from tests.support.rig import NOW, parked


def payouts(site, name="pay", connection=(), **options):
    binding = Binding("bank", "http", connection={"url": site.url, **dict(connection)}, **options)
    return binding.command(name, "request", key="ref", input=Payout, config={"path": "/pay"})


async def test_a_bindings_breaker_and_its_name_hold_back_its_commands(sqlite_url):
    async with web_server() as site, Effects(sqlite_url) as effects:
        site.answer = lambda _request: web.Response(status=500)
        pay = payouts(site, limit=Limit("api"), breaker=Breaker(2, HOUR, HOUR))
        answers = await effects.run_many(
            pay, map(Payout, "abcd"), concurrency=1, wait=NOW, return_exceptions=True
        )
        assert [answer.held_back for answer in answers] == [None, None, "breaker", "breaker"]

        await Control(None, store=sqlite_url).pause("bank")
        async with Effects(sqlite_url) as later:
            with pytest.raises(CommandFailed, match="bank is paused"):
                await later.run(payouts(site, "refund"), Payout("e"))
    assert len(site.requests) == 2


async def test_max_concurrency_is_waited_for_before_the_claim(sqlite_url):
    arrived, answering = asyncio.Event(), asyncio.Event()

    async def slowly(_request):
        arrived.set()
        await answering.wait()
        return web.json_response({})

    async with web_server() as site, Effects(sqlite_url) as effects:
        site.answer = slowly
        pay = payouts(site, connection={"max_concurrency": 1})
        first = asyncio.create_task(effects.run(pay, Payout("a")))
        await arrived.wait()
        with pytest.raises(CommandFailed) as error:
            await effects.run(pay, Payout("b"), wait=NOW)
        assert (error.value.held_back, error.value.attempt) == ("concurrency", 0)
        answering.set()
        await asyncio.gather(first, effects.run(pay, Payout("b")))
        assert (await Control(None, store=sqlite_url).get("pay:b")).attempts == 1


async def test_a_pipelines_binding_has_a_limit_for_each_account(
    write, temporal_address, sqlite_url
):
    async with web_server() as site:
        pipeline = write(
            """
            connectors:
              bank:
                provider: http
                config: {connection: main}
                limit: {rate: 1, per: PT1H, by: account}
                breaker: {failures: 3, coolDown: PT10S}
            steps:
              - {name: Pay, kind: command, using: bank, operation: request, key: ref,
                 input: tests.gates.support.Payout, config: {path: /pay}}
            """,
            f"connections: {{main: {{url: '{site.url}'}}}}",
        )
        app = await App.connect(temporal_address, sqlite_url, pipelines=[pipeline.path])
        async with Worker(app.client, task_queue=app.queue):
            await app.result({"ref": "a", "account": "busy"})
            [step] = await parked(await app.submit({"ref": "b", "account": "busy"}))
            await app.result({"ref": "c", "account": "quiet"})
    assert (step["held_back"], step["reason"]) == (
        "rate",
        "held back, since bank is at its rate limit",
    )
    assert len(site.requests) == 2


def test_a_pipelines_mistakes_are_reported_on_their_lines(marked):
    marked(
        """
        connectors:
          bank:
            provider: http
            config: {connection: main}
            limit: {burst: 3}  # ! needs a rate
            breaker: {coolDown: PT1H}  # ! at least cool_down
        steps:
          - {name: Pay, kind: command, using: bank, operation: request, key: ref,
             input: tests.gates.support.Payout, config: {path: /pay}}
        """,
        "connections: {main: {url: 'http://127.0.0.1:1'}}",
    )
