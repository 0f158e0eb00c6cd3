"""A list of over 4,000 items travels in larger chunks, as compressed lines."""

import json
from collections import Counter
from typing import Any

import pytest
from temporalio.common import RawValue
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from counterfoil import Backoff, CounterfoilPlugin, RetryableFailure, command, execute_many
from counterfoil.core.plain_json import json_payload_of
from counterfoil.temporal import wire
from counterfoil.temporal.messages import Chunk, pack_replies, unpack_replies
from counterfoil.temporal.workflow import chunks
from tests.recovery.helpers import events
from tests.recovery.provider import s
from tests.support.rig import outcome


async def replay(rig, handle, url):
    replayer = Replayer(
        workflows=[rig.workflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        plugins=[CounterfoilPlugin(url)],
    )
    await replayer.replay_workflow(await handle.fetch_history())


@pytest.mark.parametrize(
    ("is_new", "sizes"), [(True, [700, 1400, 1400, 700]), (False, [1000, 1000, 1000, 1000, 200])]
)
async def test_a_long_list_replays_with_the_chunks_that_it_began_with(
    sqlite_rig, sqlite_url, monkeypatch, is_new, sizes
):
    rig, calls = sqlite_rig, Counter()

    @command("double", key="n")
    async def double(n: int) -> int:
        calls[n] += 1
        return n * 2

    options = {"concurrency": 200, "start_to_close_timeout": s(100)}
    with monkeypatch.context() as patch:
        if not is_new:
            patch.setattr(chunks, "_LONG_LIST", 10**9)
        async with rig.worker(double):
            handle = await rig.start(lambda: execute_many(double, range(4200), **options))
            assert await outcome(handle) == list(range(0, 8400, 2))

    await replay(rig, handle, sqlite_url)
    scheduled = await events(handle, "activity_task_scheduled")
    activities = [event.activity_task_scheduled_event_attributes for event in scheduled]
    sent = [Chunk.unpack(RawValue(one.input.payloads[0])) for one in activities]
    timeouts = [one.start_to_close_timeout.seconds for one in activities]
    assert timeouts == [max(size // 10, 100) for size in sizes]
    assert [(len(chunk.items), chunk.dense) for chunk in sent] == [(n, is_new) for n in sizes]
    assert calls == Counter(range(4200))


async def test_a_long_list_copes_with_failures_large_outputs_and_other_payloads(
    sqlite_rig, sqlite_url, monkeypatch
):
    monkeypatch.setattr(chunks, "_LONG_LIST", 20)
    rig, calls = sqlite_rig, Counter()
    outputs = {3: None, 11: b"\n", 24: "x" * 600_000, 25: "y" * 600_000}

    @command("put", key=lambda item: item["n"], retry=Backoff(initial=s(0.05)))
    async def put(item: dict) -> Any:
        calls[n := item["n"]] += 1
        if n == 7 and calls[n] == 1:
            raise RetryableFailure("busy")
        return outputs.get(n, f"line\n{n}")

    items = [{"n": n} for n in range(40)]
    items[30] = RawValue(json_payload_of(json.dumps(items[30], indent=2).encode()))

    async def body():
        answers = await execute_many(put, items, concurrency=8)
        return answers == [outputs.get(n, f"line\n{n}") for n in range(40)]

    async with rig.worker(put):
        handle = await rig.start(body)
        assert await outcome(handle) is True
    await replay(rig, handle, sqlite_url)
    assert calls == Counter([*range(40), 7])


def test_the_lines_that_histories_hold_keep_their_form():
    chunk = Chunk("put", 8, [(4, b'"a"'), (9, b"{}")], compact=True, dense=True)
    head = {"command": "put", "concurrency": 8, "compact": True, "dense": True, "indexes": [4, 9]}
    replies = [("put:a", b"1"), ("put:b", b'"\\n"')]

    assert wire.unpack_json(chunk.pack()) == (head, [b'"a"\n{}'])
    assert Chunk.unpack(chunk.pack()) == chunk
    packed = pack_replies(replies, chunk)
    assert wire.unpack_json(packed) == ({"ids": ["put:a", "put:b"]}, [b'1\n"\\n"'])
    for some in (replies, [("put:a", b"[\n1]")]):
        assert unpack_replies(pack_replies(some, chunk)) == some
