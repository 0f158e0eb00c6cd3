import ast
import json
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import psycopg
import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from counterfoil import CounterfoilPlugin, State
from counterfoil.delay.workflows import NativeWorkflow, ShardWorkflow
from counterfoil.temporal.workflow.reconcile import Reconcile
from counterfoil.temporal.workflow.system_workflows import Convert, Send
from tests.promises import api, app, app_0_2
from tests.promises.contents import contents
from tests.promises.record import PIPELINES
from tests.support.rig import Rig

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def restore(release, url):
    """Loads the release's store, and returns what that release read from it."""
    database = url.partition(":")[0]
    script = (release / f"{database}.sql").read_text(encoding="utf-8")
    if database == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.executescript(script)
    else:
        with psycopg.connect(url) as db:
            db.execute(script)
    return json.loads((release / f"{database}.json").read_text())


def as_much_as(old, new):
    """`new` without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_much_as(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_much_as(*pair) for pair in zip(old, new, strict=True)]
    return new


@each_release
async def test_a_released_store_opens_whole(release, store_url):
    then = restore(release, store_url)
    assert len({record["state"] for record in then["records"].values()}) >= 5
    assert all(then.values())
    assert as_much_as(then, await contents(store_url)) == then


@each_release
async def test_a_released_store_answers_repeats_and_takes_decisions(
    release, store_url, temporal_address
):
    then = restore(release, store_url)["records"]
    rig = await Rig.connect(temporal_address, store_url)
    app.CALLS.clear()
    async with rig.worker(app.charge):
        repeat = await rig.execute(app.charge, app.Payment("é:1"))
        assert repeat == then["charge:é%3A1"]["output"]
        assert app.CALLS == []
        await rig.control.resolve("charge:sign-1", "not_happened")
        await rig.control.retry("charge:sign-1")
        sent = await rig.execute(app.charge, app.Payment("sign-1"))
        await rig.record("charge:sign-1", State.SUCCEEDED, attempts=2)
    assert sent == f"sign-1 {then['charge:sign-1']['provider_key']}"
    assert app.CALLS == ["charge:sign-1"]


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
async def test_a_released_store_finishes_its_undos_and_accepted_writes(
    release, store_url, temporal_address
):
    restore(release, store_url)
    rig = await Rig.connect(temporal_address, store_url)
    rig.queue = app.QUEUE
    app.CALLS.clear()
    await rig.control.resolve("charge:lost-shipping", "not_happened")
    async with rig.worker(app.charge, app_0_2.pay, app_0_2.transfer):
        await rig.control.observe("happened", reference="tr-open", output="paid late")
        assert await rig.execute(app_0_2.transfer, app.Payment("open")) == "paid late"
        assert await rig.execute(app_0_2.transfer, app.Payment("early")) == "paid"
        await rig.control.observe("happened", id="pay:lost-pay", output="landed")
        for unwanted in ("pay:lost-pay", "pay:before-shipping"):
            await rig.record(unwanted, State.UNDONE)
    assert sorted(app.CALLS) == [
        "pay.undo:before-shipping:1",
        "pay.undo:lost-pay:1",
        "transfer:early",
    ]


@each_release
async def test_released_histories_replay(release, sqlite_url):
    async def histories():
        for path in sorted(release.glob("histories/*.json")):
            kept = json.loads(path.read_text())
            yield WorkflowHistory.from_json(kept["workflow_id"], kept["history"])

    own = [Send, Convert, ShardWorkflow, NativeWorkflow, Reconcile]
    replayer = Replayer(
        workflows=[app.Steps, app.Next, app_0_2.AddedSteps, *own],
        plugins=[CounterfoilPlugin(sqlite_url, pipelines=PIPELINES)],
    )
    replayed = []
    async with replayer.workflow_replay_iterator(histories()) as results:
        async for result in results:
            assert result.replay_failure is None, result.history.workflow_id
            replayed.append(result.history.workflow_id)
    assert {"plain", "many", "awaited", "delayed", "pipeline"} <= set(replayed)


def test_the_snapshot_lists_todays_api():
    # After adding to the API, run: python -m tests.promises.api
    assert list(api.lines()) == api.SNAPSHOT.read_text().splitlines()


@each_release
def test_a_released_api_has_only_been_added_to(release):
    today = list(api.lines())
    released = (release / "api.txt").read_text().splitlines()
    assert [old for old in released if not any(api.extends(new, old) for new in today)] == []


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ("f(a, b=1, *, c=2, d=None)", True),
        ("f(a, b=1, e=3, *, c=2)", True),
        ("f(a, e=3, b=1, *, c=2)", False),
        ("f(a, b=1, *, c=2, d)", False),
        ("f(a, b=2, *, c=2)", False),
        ("f(a, *, c=2)", False),
        ("g(a, b=1, *, c=2)", False),
    ],
)
def test_only_an_optional_argument_extends_a_signature(new, kept):
    assert api.extends(new, "f(a, b=1, *, c=2)") is kept


def test_the_reference_application_imports_only_public_names():
    root = Path(__file__).parents[2]
    patterns = ("*.py", "activities/*.py", "connectors/*.py", "workflows/*.py")
    imported = {
        f"{node.module}.{alias.name}"
        for pattern in patterns
        for path in root.glob(pattern)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("counterfoil")
        for alias in node.names
    }
    modules = [import_module(f"counterfoil{suffix}") for suffix in api.MODULES]
    names = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert "counterfoil.execute" in imported
    assert imported <= names | {module.__name__ for module in modules}
