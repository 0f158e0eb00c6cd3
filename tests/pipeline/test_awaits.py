import asyncio
import json
import uuid

import pytest
from aiohttp import web
from confluent_kafka import Producer
from temporalio import workflow

from counterfoil import AwaitTimedOut, CommandConflict
from counterfoil.control import Refused
from counterfoil.pipeline import PipelineError
from tests.connectors.servers.kafka import mock_cluster
from tests.pipeline import shop
from tests.support import eventually
from tests.support.rig import outcome, parked

NAMES = "names: {shop.*: tests.pipeline.shop.*}"
PAYMENT = {"order_id": "A", "amount": 10}


def asking(transport, strategy="businessKey", timeout="PT1H"):
    return f"""
types: {{Verdict: {{fields: [[approved, bool], [note, string?]]}}}}
steps:
  - name: Ask Someone
    kind: await
    input: shop.Payment
    output: Verdict
    timeout: {timeout}
    idempotencyKeyFields: [order_id]
    await: {{correlation: {{strategy: {strategy}}}, transport: {transport}}}
"""


async def test_a_person_answers_each_item_and_a_projector_joins_the_answer(write, deploy):
    pipeline = write(
        """
        steps:
          - name: Review
            service: shop.split
            cardinality: ONE_TO_MANY
            await:
              timeout: PT1H
              assignee: finance
              idempotency: {fields: [order_id]}
              correlation: {strategy: interactionId}
              transport: {type: interaction-api}
              completion: {projector: shop.discounted}
        """,
        NAMES,
    )
    async with deploy(pipeline) as app:
        handle = await app.submit({"order_id": "A", "amounts": [10, 20]})

        async def both_open():
            found = await app.control.awaits(step="review", assignee="finance")
            return len(found) == 2 and found

        assert [ask.payload["amount"] for ask in await eventually(both_open)] == [10, 20]
        with pytest.raises(Refused, match="field approved"):
            await app.control.complete("review", "A-0", {"approved": "perhaps"})
        await app.control.complete("review", "A-1", {"approved": True})
        await app.control.complete("review", "A-0", {"approved": False})
        assert [item["amount"] for item in await outcome(handle)] == [10, 15]


async def test_an_approval_does_not_count_for_another_amount(write, deploy):
    async with deploy(write(asking("{type: interaction-api}"), NAMES)) as app:
        await app.control.complete("ask-someone", "A", {"approved": True})
        assert await app.result(PAYMENT) == await app.result(PAYMENT) == {"approved": True}
        with pytest.raises(CommandConflict, match="amount changed"):
            await app.result(PAYMENT | {"amount": 5000})


def test_a_token_that_nothing_delivers_is_warned_of(write):
    pipeline = write(asking("{type: interaction-api}", "signedResumeToken"), NAMES)
    assert any("only an operator can answer" in found.message for found in pipeline.check())


async def test_a_timeout_fails_the_run(write, deploy):
    async with deploy(write(asking("{type: interaction-api}", timeout="PT0.1S"), NAMES)) as app:
        with pytest.raises(AwaitTimedOut):
            await app.result(PAYMENT)


@pytest.mark.parametrize("section", ["request", "dispatch"])
async def test_a_webhook_is_sent_once_with_a_token(write, deploy, monkeypatch, section):
    received = []

    async def receive(request):
        received.append((request.path_qs, await request.json()))
        return web.Response(status=202)

    runner = web.ServerRunner(web.Server(receive))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/ask?v=2"
    text = asking(f"{{type: webhook, {section}: {{url: '{url}'}}}}", "signedResumeToken")
    try:
        with pytest.raises(PipelineError, match="COUNTERFOIL_RESUME_KEYS"):
            async with deploy(write(text, NAMES)):
                pass
        monkeypatch.setenv("COUNTERFOIL_RESUME_KEYS", "k" * 32)
        async with deploy(write(text)) as app:
            first, second = await app.submit(PAYMENT), await app.submit(PAYMENT)
            await app.record("ask-someone.request:ask-someone%3AA", "SUCCEEDED")
            await parked(second)
            await app.control.complete("ask-someone", "A", {"approved": True})
            assert await outcome(first) == await outcome(second) == {"approved": True}
    finally:
        await runner.cleanup()
    [(path, body)] = received
    assert (path, body["payload"]) == ("/ask?v=2", PAYMENT)
    assert app.plugin.tokens.read(body["token"])[0] == body["id"] == "ask-someone:A"


async def test_a_kafka_request_is_answered_on_the_reply_topic(write, deploy):
    transport = "{type: kafka, request: {topic: asks}, response: {topic: answers}}"
    async with mock_cluster() as cluster:
        producer = Producer({"bootstrap.servers": cluster.address})
        await asyncio.to_thread(producer.list_topics, "answers", 30)
        settings = f"{NAMES}\nconnections: {{kafka: {{bootstrapServers: '{cluster.address}'}}}}"
        async with deploy(write(asking(transport, "interactionId"), settings)) as app:
            handle = await app.submit(PAYMENT)
            await app.record("ask-someone.request:ask-someone%3AA", "SUCCEEDED")
            [ask] = await cluster.messages("asks")
            assert json.loads(ask.value())["payload"] == PAYMENT
            producer.produce("answers", json.dumps({"payload": {"approved": False}}), ask.key())
            await asyncio.to_thread(producer.close)
            assert await outcome(handle) == {"approved": False}


@workflow.defn
class Archive:
    @workflow.run
    async def run(self, charge: shop.Charge) -> str:
        return charge.charge_id


async def test_a_checkpoint_starts_each_subscriber_once(write, deploy):
    charge = "{name: Charge, kind: command, command: charge-card, key: order_id}"
    paid = f"paid-{uuid.uuid4()}"
    checkpoint = f"{{checkpoint: {{publication: {paid}, idempotencyKeyFields: [order_id]}}}}"
    first = write(
        f"steps: [{charge}]\noutput: {checkpoint}",
        f"{NAMES}\npublications: {{{paid}: {{workflow: Archive}}}}",
    )
    subscription = f"{{subscription: {{publication: {paid}, mapper: shop.as_payment}}}}"
    fees = write(f"input: {subscription}\nsteps: [{charge}]", name="fees.yaml")
    async with deploy(first, fees, activities=[shop.charge_card], workflows=[Archive]) as app:
        runs = []
        for _ in range(2):
            await app.result(PAYMENT)
            handles = [
                app.client.get_workflow_handle(f"handoff:{paid}.to.{name}:A")
                for name in ("fees", "Archive")
            ]
            results = [await outcome(handle) for handle in handles]
            assert results == [{"order_id": "fee-A", "charge_id": "ch_fee-A"}, "ch_A"]
            runs.append([(await handle.describe()).run_id for handle in handles])
    assert runs[0] == runs[1]
    assert [entry["id"] for entry in shop.written()] == ["charge-card:A", "charge-card:fee-A"]


async def test_two_pipelines_may_not_share_an_await(write, deploy):
    text = asking("{type: interaction-api}")
    with pytest.raises(PipelineError, match="also has an await named 'ask-someone'"):
        async with deploy(write(text, NAMES), write(text, name="other.yaml")):
            pass
