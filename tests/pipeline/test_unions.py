import uuid

import pytest

from counterfoil import CommandConflict
from counterfoil.control import Refused
from counterfoil.pipeline.catalog import load_all
from tests.pipeline import loans, shop
from tests.pipeline.test_workflow import failure
from tests.support import eventually
from tests.support.rig import outcome, parked

NAMES = "names: {loans.*: tests.pipeline.loans.*}\nattempts: 1"
TYPES = """
types:
  Granted: {fields: [[loan_id, string]]}
  Denied: {fields: [[loan_id, string]]}
  Letter: {fields: [[loan_id, string]]}
  Verdict: {variants: {granted: Granted, refused: Denied}}
"""
JUDGE = "{name: Judge, service: loans.judge}"
PAY = "{name: Pay, kind: command, command: pay-out, key: loan_id}"
ASK = (
    "name: Ask, kind: await, timeout: PT1H, idempotencyKeyFields: [loan_id], "
    "await: {correlation: {strategy: businessKey}, transport: {type: interaction-api}%s}"
)
DENIED = {"denied": {"loan_id": "D"}}


def steps(*listed, top=""):
    return top + "\nsteps:\n" + "".join(f"  - {step}\n" for step in listed)


async def start_as_release_0_1(app, pipeline, value):
    """Starts a run on a plan with none of the keys that later releases added."""
    [loaded] = load_all([pipeline], app.queue, {"note-down": loans.note_down}).values()

    def old(part):
        if isinstance(part, dict):
            return {k: old(v) for k, v in part.items() if k not in ("decimals", "tags")}
        return list(map(old, part)) if isinstance(part, list) else part

    plan = old({key: part for key, part in loaded.planned.plan.items() if key != "version"})
    start = {"plan": plan, "next": 0, "items": [value], "many": False}
    return await app.client.start_workflow(
        "counterfoil.pipeline",
        {"pipeline": loaded.name, "continued": start},
        id=str(uuid.uuid4()),
        task_queue=app.queue,
    )


async def test_a_variant_survives_each_kind_of_step_and_each_repeat(write, deploy):
    registry = "connectors: {registry: {provider: loans.Registry}}"
    through = (
        "{name: Echo, service: loans.echo}",
        PAY,
        "{name: Case, service: loans.file_case}",
        "{name: File, kind: command, using: registry, operation: file, key: loan_id}",
        "{name: Enter, kind: command, using: registry, operation: enter, key: loan_id}",
    )
    declared = steps(
        "{name: Judge, service: loans.judge_unannotated, output: Verdict}",
        "{name: Echo, service: loans.echo, input: Verdict, output: Verdict}",
        "{name: Kind, service: loans.kind}",
        top=TYPES,
    )
    many = steps(
        "{name: Judge, service: loans.judge_both, cardinality: ONE_TO_MANY}",
        "{name: Kinds, service: loans.all_kinds, cardinality: MANY_TO_ONE}",
    )
    async with deploy(
        write(steps(JUDGE, *through, top=registry), NAMES),
        write(declared, name="declared.yaml"),
        write(many, name="many.yaml"),
    ) as app:
        for _ in range(2):
            assert await app.result({"loan_id": "D"}) == DENIED
        assert await app.result({"loan_id": "D"}, "declared") == "Denied"
        assert await app.result({"loan_id": "1"}, "many") == ["Denied", "Granted", "Denied"]
    assert shop.written() == [
        {"did": "call", "got": "Denied"},
        {"filed": ["Denied", "Granted"]},
        {"entered": "Denied"},
    ]


async def test_a_variant_survives_a_lookup_an_orphans_send_and_an_operators_output(
    write, deploy, tmp_path
):
    async with deploy(write(steps(JUDGE, PAY), NAMES)) as app:
        assert await app.result({"loan_id": "D-lost"}) == {"denied": {"loan_id": "D-lost"}}
        (tmp_path / "closed").touch()
        orphaned, resolved = [await app.submit({"loan_id": key}) for key in ("D1", "D2")]
        for handle in (orphaned, resolved):
            await parked(handle, "FAILED_RETRYABLE")
        await app.control.resolve(
            "pay-out:D2", "happened", output=loans.Denied("D2"), reason="seen"
        )
        assert await outcome(resolved) == {"denied": {"loan_id": "D2"}}
        await orphaned.terminate()
        (tmp_path / "closed").unlink()
        await app.control.retry("pay-out:D1")
        await app.record("pay-out:D1", "SUCCEEDED")
        assert await app.result({"loan_id": "D1"}) == {"denied": {"loan_id": "D1"}}
    assert shop.written() == [{"did": "call", "got": "Denied"}] * 2


async def test_an_input_names_its_variant_and_another_one_is_a_conflict(write, deploy):
    async with deploy(write(steps(PAY.replace("}", ", input: loans.Verdict}")), NAMES)) as app:
        assert "fits Granted and Denied alike" in await failure(app.result({"loan_id": "D"}))
        assert await app.result(DENIED) == DENIED
        with pytest.raises(CommandConflict, match="variant"):
            await app.result({"granted": {"loan_id": "D"}})
    assert shop.written() == [{"did": "call", "got": "Denied"}]


async def test_an_await_keeps_the_variants_of_its_request_and_its_answer(write, deploy):
    declared = steps(
        "{output: Verdict, %s}" % (ASK % ""), "{name: K, service: loans.kind}", top=TYPES
    )
    projected = steps(
        JUDGE,
        "{id: appeal, %s}" % (ASK % ", completion: {projector: loans.appeal}"),
        "{name: Kinds, service: loans.kinds}",
    )
    async with deploy(write(declared, NAMES), write(projected, name="appeal.yaml")) as app:
        for name, step, tag, result in (
            ("pipeline", "ask", "refused", "Denied"),
            ("appeal", "appeal", "denied", ["Denied", "Denied"]),
        ):
            handle = await app.submit({"loan_id": "D"}, name)
            [ask] = await eventually(lambda step=step: app.control.awaits(step=step))
            for unfit in ({"loan_id": "D"}, {tag: {}}):
                with pytest.raises(Refused):
                    await app.control.complete(step, "D", unfit)
            await app.control.complete(step, "D", {tag: {"loan_id": "D"}})
            assert await outcome(handle) == result
        assert ask.payload == DENIED


async def test_a_variant_survives_a_handoff_and_its_mapper(write, deploy):
    name = f"judged-{uuid.uuid4()}"
    checkpoint = f"output: {{checkpoint: {{publication: {name}, idempotencyKeyFields: [loan_id]}}}}"
    subscription = f"input: {{subscription: {{publication: {name}, mapper: loans.same}}}}"
    first = write(steps(JUDGE, top=checkpoint), NAMES)
    second = write(steps("{name: K, service: loans.kind}", top=subscription), name="next.yaml")
    async with deploy(first, second) as app:
        assert await app.result({"loan_id": "D"}) == DENIED
        assert (
            await outcome(app.client.get_workflow_handle(f"handoff:{name}.to.next:D")) == "Denied"
        )


async def test_a_run_and_a_record_of_release_0_1_go_on_and_match_their_repeats(write, deploy):
    pipeline = write(
        steps(JUDGE, PAY.replace("}", ", keepInput: true}"), "{%s}" % (ASK % "")), NAMES
    )
    async with deploy(pipeline) as app:
        await app.control.complete("ask", "G", "yes")
        assert await outcome(await start_as_release_0_1(app, pipeline, {"loan_id": "G"})) == "yes"
        assert await app.result({"loan_id": "G"}) == "yes"
    assert shop.written() == [{"did": "call", "got": "Granted"}]


async def test_a_recorded_output_with_no_tag_is_never_guessed_at(write, deploy):
    pipeline = write(steps(JUDGE, PAY, "{name: Kind, service: loans.kind}"), NAMES)
    async with deploy(pipeline, activities=[loans.pay_out]) as app:
        await app.execute(loans.pay_out, loans.Granted("G"))
        assert "fits Granted and Denied" in await failure(app.result({"loan_id": "G"}))
    assert len(shop.written()) == 1


@pytest.mark.parametrize(
    ("top", "judge", "pay"),
    [
        (TYPES, "output: Verdict", "input: Verdict, accepts: [Granted]"),
        (TYPES, "output: Verdict", "input: Granted"),
        ("", "output: loans.Verdict", "accepts: Granted"),
        ("", "", "input: loans.Granted"),
    ],
    ids=["accepts", "concrete input", "python union", "annotation"],
)
async def test_a_value_skips_the_steps_that_do_not_take_its_variant(write, deploy, top, judge, pay):
    branches = (
        f"{{name: Judge, service: loans.judge_both, cardinality: ONE_TO_MANY, {judge}}}",
        f"{{name: Pay, kind: command, command: pay-granted, key: loan_id, {pay}}}",
        "{name: Sorry, service: loans.apologise, accepts: [Denied], output: Letter}",
    )
    merge = "{name: Kind, service: loans.kind, accepts: [Granted, Letter], terminal: true}"
    pipelines = (
        write(steps(*branches, top=top), NAMES),
        write(steps(*branches, merge, top=top), name="m.yaml"),
    )
    assert [pipeline.check() for pipeline in pipelines] == [[], []]
    async with deploy(*pipelines) as app:
        letter, granted = {"letter": {"loan_id": "D1"}}, {"granted": {"loan_id": "G1"}}
        assert await app.result({"loan_id": "1"}) == [letter, granted, letter]
        assert await app.result({"loan_id": "1"}, "m") == ["Letter", "Granted", "Letter"]
    assert shop.written() == [{"paid": "G1"}]


async def test_the_first_step_may_take_one_variant_of_the_input(write, deploy):
    step = "{name: Note, kind: command, command: note-down, key: loan_id, input: Verdict, accepts: Granted, keepInput: true}"  # noqa: E501
    async with deploy(write(steps(step, top=TYPES), NAMES), activities=[loans.note_down]) as app:
        for value in ({"refused": {"loan_id": "D"}}, {"granted": {"loan_id": "G"}}):
            assert await app.result(value) == value
    assert shop.written() == [{"value": {"loan_id": "G"}, "config": None}]


def test_mistakes_in_routing_are_reported(marked):
    judge = "{name: Judge, service: loans.judge, output: Verdict}"
    sorry = "name: Sorry, service: loans.apologise"
    for listed in (
        [f"{{{sorry}, input: Verdict, accepts: [Denied, Denid]}}  # ! no variant of its input"],
        [f"{{{sorry}, accepts: [Denied, Letter]}}  # ! no such value reaches it"],
        [f"{{{sorry}, accepts: [Denied], terminal: true}}  # ! 'Granted' would skip it"],
        [f"{{{sorry}, input: Verdict}}  # ! the variant Granted cannot be read as Denied"],
        [
            f"{{{sorry}, input: Denied, output: Letter}}",
            "{name: Next, service: loans.echo}  # ! comes after a branch",
        ],
    ):
        marked(steps(judge, *listed, top=TYPES), NAMES)
    contract = "contract: {output: Letter}  # ! a run can end with 'Granted'"
    marked(steps(judge, f"{{{sorry}, input: Denied, output: Letter}}", top=TYPES + contract))


async def test_variants_may_be_wrapped_scalars_or_classes_with_other_names(write, deploy):
    types = """
types:
  Code: {wraps: string}
  Name: {wraps: string}
  Reference: {variants: {code: Code, name: Name}}
  Query: {fields: [[loan_id, string], {name: by, repeated: Reference}]}
  Won: {fields: [[loan_id, string]]}
  Lost: {fields: [[loan_id, string]]}
  Outcome: {variants: {"yes": Won, "no": Lost}}
"""
    names = "names: {loans.*: tests.pipeline.loans.*, Won: tests.pipeline.loans.Granted, Lost: tests.pipeline.loans.Denied}"  # noqa: E501
    wrapped = steps(
        "{name: Echo, service: loans.echo, input: Query, output: Query}",
        "{output: Query, " + ASK % "" + "}",
        top=types,
    )
    mapped = steps("{name: Kind, service: loans.kind, input: Outcome}", top=types)
    query = {"loan_id": "L", "by": [{"name": "x"}, {"code": "x"}]}
    async with deploy(write(wrapped, names), write(mapped, name="mapped.yaml")) as app:
        assert await app.result({"no": {"loan_id": "L"}}, "mapped") == "Denied"
        handle = await app.submit(query)
        [ask] = await eventually(app.control.awaits)
        with pytest.raises(Refused):
            await app.control.complete("ask", "L", query | {"by": ["x"]})
        await app.control.complete("ask", "L", query)
        assert await outcome(handle) == ask.payload == query


async def test_a_bare_answer_that_fits_one_variant_is_taken_as_that_one(write, deploy):
    types = TYPES.replace("Denied: {fields: [", "Denied: {fields: [[why, string], ")
    ask = "{output: Verdict, " + ASK % "" + "}"
    pipeline = write(steps(ask, "{name: Kind, service: loans.kind}", top=types), NAMES)
    async with deploy(pipeline) as app:
        await app.control.complete("ask", "D", {"loan_id": "D", "why": "no income"})
        assert await app.result({"loan_id": "D"}) == "Denied"


async def test_a_python_workflow_gets_a_steps_recorded_output_without_its_tag(write, deploy):
    async with deploy(write(steps(JUDGE, PAY), NAMES), activities=[loans.pay_out]) as app:
        await app.result({"loan_id": "G"})
        assert await app.execute(loans.pay_out, loans.Granted("G")) == {"loan_id": "G"}
    assert len(shop.written()) == 1


async def test_a_variant_survives_a_command_that_has_a_config(write, deploy):
    step = "{name: Pay, kind: command, command: pay-from, key: loan_id, config: {bank: main}}"
    async with deploy(write(steps(JUDGE, step), NAMES)) as app:
        assert await app.result({"loan_id": "D"}) == DENIED
