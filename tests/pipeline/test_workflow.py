import pytest
from temporalio.client import WorkflowFailureError
from temporalio.worker import Replayer, Worker

from counterfoil import CommandConflict, CommandFailed, CounterfoilPlugin, DuplicateCommand
from counterfoil.pipeline import PipelineError
from tests.pipeline import shop
from tests.pipeline.conftest import App
from tests.support.rig import outcome, parked
from tests.support.temporal import TemporalServer

SETTINGS = """
    names: {shop.*: tests.pipeline.shop.*}
    connections: {main: {}}
    attempts: 1
    """
BOOKS = "connectors: {books: {provider: shop.Books, config: {connection: main}}}"
PAYMENT = {"order_id": "A", "amount": 10}


def booking(operation, config, more=""):
    return f"""
        {BOOKS}
        steps:
          - {{name: Book, kind: command, using: books, operation: {operation}, key: order_id,
             config: {config}, {more}}}
        """


async def failure(run):
    with pytest.raises(WorkflowFailureError) as caught:
        await run
    error = caught.value
    while error.__cause__:
        error = error.__cause__
    return str(error)


async def test_steps_fan_out_and_in_and_a_second_run_writes_nothing(
    write, temporal_address, sqlite_url, writes_file
):
    pipeline = write(
        f"""
        {BOOKS}
        steps:
          - {{name: Split, service: shop.split, cardinality: ONE_TO_MANY, input: shop.Basket}}
          - {{name: Double, operator: "shop.Totals::double"}}
          - {{name: Charge, kind: command, command: charge-card,
             commandIdGenerator: shop.payment_id}}
          - {{name: Refund, kind: command, command: refund, key: [order_id, charge_id]}}
          - {{name: Book It, kind: command, using: books, operation: enter, key: charge_id,
             config: {{page: sales}}, keepInput: true}}
          - {{name: Total, service: shop.Totals, cardinality: MANY_TO_ONE}}
        """,
        SETTINGS,
    )
    app = await App.connect(temporal_address, sqlite_url, pipelines=[pipeline.path])
    # A worker with nothing of its own, in the default sandbox.
    async with Worker(app.client, task_queue=app.queue):
        for _ in range(2):
            handle = await app.submit({"order_id": "A", "amounts": [1, "2"]})
            assert await outcome(handle) == ["ch_A-0", "ch_A-1"]
    assert sorted((entry["id"], entry.get("amount")) for entry in shop.written()) == [
        ("book-it:ch_A-0", None),
        ("book-it:ch_A-1", None),
        ("charge-card:pay-A-0", 2),
        ("charge-card:pay-A-1", 4),
        ("refund:A-0:ch_A-0", None),
        ("refund:A-1:ch_A-1", None),
    ]
    replayer = Replayer(workflows=[], plugins=[CounterfoilPlugin(sqlite_url, pipelines=[pipeline])])
    await replayer.replay_workflow(await handle.fetch_history())


async def test_a_long_run_carries_its_plan_and_items_into_a_new_history(
    write, sqlite_url, writes_file
):
    pipeline = write(
        """
        steps:
          - {name: Split, service: shop.split, cardinality: ONE_TO_MANY}
          - {name: Charge, kind: command, command: charge-card, key: order_id}
        """,
        SETTINGS,
    )
    soon = ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=10"]
    with TemporalServer(ui=False, extra_args=soon) as server:
        app = await App.connect(server.address, sqlite_url, pipelines=[pipeline])
        async with app.worker():
            handle = await app.submit({"order_id": "A", "amounts": [1, 2]})
            assert [charge["charge_id"] for charge in await outcome(handle)] == ["ch_A-0", "ch_A-1"]
            assert (await handle.describe()).run_id != handle.first_execution_run_id
    assert len(shop.written()) == 2


async def test_one_amount_in_two_spellings_is_one_write(write, deploy):
    typed = "types: {Sale: {fields: [[order_id, string], [total, decimal], [note, string?]]}}"
    async with deploy(write(booking("enter", "{page: p}", "input: Sale") + typed, SETTINGS)) as app:
        for total in ("10.5", "10.50"):
            assert await app.result({"order_id": "A", "total": total}) == "p"
    assert [entry["value"] for entry in shop.written()] == [{"order_id": "A", "total": "10.5"}]


async def test_a_step_shares_its_record_with_python_and_keeps_its_own_policy(write, deploy):
    step = "steps: [{name: Charge, kind: command, command: charge-card, key: order_id, %s}]"
    strict = write(step % "duplicatePolicy: FAIL", name="strict.yaml")
    async with deploy(write(step % ""), strict, activities=[shop.charge_card]) as app:
        charge = await app.execute(shop.charge_card, shop.Payment("A", 10))
        assert await app.result(PAYMENT) == charge
        with pytest.raises(DuplicateCommand):
            await app.result(PAYMENT, "strict")
        with pytest.raises(CommandConflict):
            await app.result(PAYMENT | {"amount": 12})
        with pytest.raises(CommandFailed, match=r"DLQ: .*declined"):
            await app.result({"order_id": "B", "amount": 5000})
    assert len(shop.written()) == 1


async def test_parked_runs_finish_on_the_definition_that_they_began_with(write, deploy, tmp_path):
    charge = "{name: Charge, kind: command, command: charge-card, commandIdGenerator: shop.%s}"
    book = "{name: %s, kind: command, using: books, operation: enter, key: order_id, config: %s}"
    old = [charge % "payment_id", book % ("Book", "{page: old}, keepInput: true")]
    old.append(book % ("Gone", "{page: gone}"))
    new = [charge % "PaymentIds", book % ("Book", "{page: new}")]
    (tmp_path / "closed").touch()
    async with deploy(write(f"{BOOKS}\nsteps: [{', '.join(old)}]", SETTINGS)) as app:
        handle = await app.submit(PAYMENT)
        await parked(handle, "FAILED_RETRYABLE")
    (tmp_path / "closed").unlink()
    async with deploy(write(f"{BOOKS}\nsteps: [{', '.join(new)}]".replace("books", "b"))) as app:
        await app.control.retry("charge-card:pay-A")
        assert await outcome(app.client.get_workflow_handle(handle.id)) == "gone"
        assert await app.result({"order_id": "B", "amount": 7}) == "new"
    assert [(entry["id"], entry.get("page")) for entry in shop.written()] == [
        ("charge-card:pay-A", None),
        ("book:A", "old"),
        ("gone:A", "gone"),
        ("charge-card:B:7", None),
        ("book:B", "new"),
    ]


async def test_a_weak_or_a_missing_confirmation_parks_and_can_be_resolved_after_the_step_is_gone(
    write, deploy
):
    policy = "policy: {minimumMachineConfirmation: PROVIDER_ACKNOWLEDGED}"
    weak = write(booking("enter", "{page: p, confirms: SUBMITTED}", policy), SETTINGS)
    policy = "policy: {requireUserConfirmation: true}, id: attended"
    attended = write(booking("enter", "{page: p}", policy), name="attended.yaml")
    async with deploy(weak, attended) as app:
        handle = await app.submit(PAYMENT, "attended")
        await app.submit(PAYMENT)
        await app.record("book:A", "AMBIGUOUS")
        await app.record("attended:A", "USER_ACTION_REQUIRED")
        await parked(handle)
    async with deploy(weak) as app:
        await app.control.resolve("attended:A", "happened", output="seen", reason="I saw it")
        assert await outcome(app.client.get_workflow_handle(handle.id)) == "seen"
    assert len(shop.written()) == 2


async def test_a_lost_reply_is_looked_up_and_another_config_is_a_conflict(write, deploy):
    async with deploy(write(booking("post", "{page: p, losesReply: true}"), SETTINGS)) as app:
        assert await app.result(PAYMENT) == {"order_id": "A", "charge_id": "found on p"}
    async with deploy(write(booking("post", "{page: q}"))) as app:
        with pytest.raises(CommandConflict, match=r"config\.page"):
            await app.result(PAYMENT)
    assert len(shop.written()) == 1


async def test_a_steps_own_attempts_retry_a_proven_failure_and_park_for_ends_the_wait(
    write, deploy, tmp_path
):
    pipeline = write(
        "steps: [{name: Charge, kind: command, command: charge-card, key: order_id}]",
        "parkFor: PT0.1S\nsteps: {charge: {attempts: 2}}",
    )
    (tmp_path / "closed").touch()
    async with deploy(pipeline, activities=[shop.charge_card]) as app:
        with pytest.raises(CommandFailed) as caught:
            await app.result(PAYMENT)
    assert (caught.value.state, caught.value.attempt) == ("FAILED_RETRYABLE", 2)


async def test_what_cannot_run_fails_the_run_with_the_cause_and_writes_nothing(write, deploy):
    typed = "types: {Sale: {fields: [[order_id, string], [total, decimal]]}}"
    pipelines = (
        write(f"{booking('enter', '{page: p}', 'input: Sale')}{typed}", SETTINGS),
        write("steps: [{name: a, service: shop.broken}]", name="bug.yaml"),
        write("steps: [{name: a, service: shop.endless, cardinality: EXPANSION}]", name="n.yaml"),
    )
    async with deploy(*pipelines) as app:
        said = await failure(app.result({"order_id": "A", "total": "s3cret"}))
        assert "does not fit Sale (total:" in said
        assert "s3cret" not in said
        assert "its key is blank" in await failure(app.result({"order_id": " ", "total": 1}))
        assert "Did you mean 'pipeline'?" in await failure(app.result({}, "pipline"))
        assert "Start a pipeline with" in await failure(app.result({}, None))
        assert "a bug" in await failure(app.result({}, "bug"))
        assert "over 1,000 items" in await failure(app.result({}, "n"))
        assert await app.control.list() == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "steps: [{name: a, service: shop.broken}]\noutput: {checkpoint: {publication: p}}",
            "subs",
        ),
        (booking("enter", "{page: p}").replace("main", "other"), "has no connection 'other'"),
        (booking("enter", "{page: p}", "id: charge-card"), "another command on this worker"),
    ],
    ids=["no subscriber", "no connection", "name taken"],
)
async def test_a_worker_does_not_start_with_a_pipeline_that_cannot_run(
    write, text, said, temporal_address, tmp_path
):
    store = tmp_path / "never.db"
    app = await App.connect(
        temporal_address, f"sqlite:///{store}", pipelines=[write(text, SETTINGS)]
    )
    with pytest.raises(PipelineError, match=said):
        Worker(app.client, task_queue=app.queue, activities=[shop.charge_card])
    assert not store.exists()


async def test_large_items_are_started_over_several_workflow_tasks(write, deploy):
    pipeline = write(
        """
        steps:
          - {name: Split, service: shop.split, cardinality: ONE_TO_MANY}
          - {name: Pad, service: shop.padded}
          - {name: Measure, service: shop.length}
        """,
        SETTINGS,
    )
    async with deploy(pipeline) as app:
        assert await app.result({"order_id": "A", "amounts": [1] * 16}) == [300_000] * 16
