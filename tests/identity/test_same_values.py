"""On every way in, a command sees and returns what a plain activity would."""

import asyncio
import json
import os
import re
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from temporalio import workflow

from counterfoil import State, execute, execute_detailed, execute_many
from counterfoil.delay import DelayClient
from counterfoil.testing import CommandTester
from tests.identity import generated
from tests.identity.generated import CONVERTERS, shown
from tests.recovery.helpers import failure, together
from tests.support.rig import Rig

# The default converter warns whenever it meets a pydantic model.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
LIMIT = timedelta(seconds=30)


def ways_in(case):
    """By name, how a workflow runs the command of `case` under the key `id`."""
    cmd, send = case.command, case.send

    async def detailed(id):
        return (await execute_detailed(cmd, id, send())).output

    async def many(id):
        return (await execute_many(cmd, [(id, send())]))[0]

    return {
        "activity": lambda id: workflow.execute_activity(
            cmd, args=[id, send()], start_to_close_timeout=LIMIT
        ),
        "execute": lambda id: execute(cmd, id, send()),
        "local": lambda id: execute(cmd, id, send(), local=True),
        "detailed": detailed,
        "many": many,
        "resend": lambda id: execute(cmd, id, send(), timeout=timedelta(seconds=4)),
        "lookup": lambda id: execute(cmd, id, send()),
    }


def without_generated(text):
    return re.sub(r"generated-[0-9a-f-]{36}", "generated", text)


async def compare(rig, delay, case):
    async def output_of(*steps):
        async def body():
            return [shown(await step()) for step in steps]

        return await rig.run(body)

    [expected] = await output_of(
        lambda: workflow.execute_activity(
            case.plain, args=["plain", case.send()], start_to_close_timeout=LIMIT
        )
    )
    ways = ways_in(case)

    async def check_outputs(id, *names):
        outputs = await output_of(*(lambda name=name: ways[name](id) for name in names))
        assert len(set(outputs)) == 1, (case.name, id)
        assert without_generated(outputs[0]) == without_generated(expected), (case.name, id)

    async def orphan():
        await failure(
            rig.run(lambda: execute(case.command, "orphan", case.send(), park_for=timedelta(0)))
        )
        await rig.control.retry(f"{case.name}:orphan")
        await rig.record(f"{case.name}:orphan", State.SUCCEEDED)
        await check_outputs("orphan", "execute")

    async def delayed():
        await delay.schedule(
            case.command, "delayed", case.send(), task_queue=rig.queue, after=timedelta(0)
        )
        await rig.record(f"{case.name}:delayed", State.SUCCEEDED)
        await check_outputs("delayed", "many")

    # Each way makes one write, and the next way in the list then asks for it again.
    names = list(ways)
    repeats = zip(names, [*names[1:5], *names[:3]], strict=True)
    await together(orphan(), delayed(), *(check_outputs(one, one, other) for one, other in repeats))

    [(_, sent)] = case.seen.pop("plain")
    assert case.seen.keys() == {*ways, "orphan", "delayed"}
    for id, seen in case.seen.items():
        calls = sum(who == "call" for who, _ in seen)
        assert calls == (2 if id in ("resend", "orphan") else 1), (case.name, id)
        assert (len(seen) > calls) == (id in ("resend", "lookup")), (case.name, id)
        # A generated default differs from the plain activity's, but never within one write.
        [value] = {value for _, value in seen}
        assert without_generated(value) == without_generated(sent), (case.name, id)
    return without_generated(sent), without_generated(expected)


@pytest.mark.parametrize("name", CONVERTERS)
async def test_every_way_in_gives_what_a_plain_activity_gets(
    name, temporal_address, sqlite_url, tmp_path
):
    converter, cases = CONVERTERS[name], generated.cases(CONVERTERS[name])
    assert len(cases) >= 7
    assert {"aliased", "prefixed", "trace", "at", "way"} <= cases[0].kind.model_fields.keys()
    rig = await Rig.connect(temporal_address, sqlite_url, client={"data_converter": converter})
    activities = [fn for case in cases for fn in (case.plain, case.command)]
    results, at_once = {}, asyncio.Semaphore(3)

    async def run(case):
        async with at_once:
            results[case.name] = await compare(rig, delay, case)

    async with rig.worker(*activities), DelayClient(rig.client) as delay:
        await together(*map(run, cases))

    with CommandTester(converter) as tester:
        for case in cases:
            for _ in range(2):
                output = shown(await tester.run(case.command, "tester", case.send()))
                assert without_generated(output) == results[case.name][1], case.name
            [(_, value)] = case.seen["tester"]
            assert without_generated(value) == results[case.name][0], case.name

    (tmp_path / "rows.jsonl").write_text(json.dumps({"id": "file", "value": cases[0].send()}))
    argv = ["run", f"{generated.__name__}:all_{name}", "rows.jsonl", "--store", sqlite_url]
    argv += ["--converter", f"{generated.__name__}:{name.upper()}"]
    env = {"TEMPORAL_ADDRESS": temporal_address, "PYTHONPATH": str(Path(__file__).parents[2])}
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "counterfoil", *argv, cwd=tmp_path, env=os.environ | env
    )
    assert await program.wait() == 0
    [(_, value)] = json.loads((tmp_path / "seen.json").read_text())
    assert without_generated(value) == results["all"][0]
