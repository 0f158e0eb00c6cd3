import sys
from functools import partial
from pathlib import Path

import pytest

from counterfoil.pipeline import Pipeline

JAVA = Path(__file__).parent / "files" / "java.yaml"


@pytest.fixture
def structure(marked):
    return partial(marked, structure_only=True)


def test_every_mistake_in_command_steps_is_reported_on_its_line_in_one_pass(structure):
    structure("""
        connectors:
          catalogue: {provider: opensearch}
          nameless: {version: 1}            # ! has no `provider`
        steps:
          - name: Split
            kind: command
            command: split
            key: [id]
            cardinality: ONE_TO_MANY        # ! so ONE_TO_ONE, not ONE_TO_MANY
          - name: Both
            kind: command
            command: a
            operation: b                    # ! `command` beside `operation`
            key: [id]
          - name: No Id                     # ! has no `commandIdGenerator`
            kind: command
            command: a
            duplicatePolicy: RETURN_RECORD  # ! Did you mean 'RETURN_RECORDED'?
          - name: Lost
            kind: command
            operation: index.document
            using: catalog                  # ! Did you mean 'catalogue'?
            commandIdGenerator: a.b
            key: [id]                       # ! `key` beside `commandIdGenerator`
            output: Charge
          - name: lost                      # ! repeats the name of the step on line 19
            service: a.b
            service: a.c                    # ! 'service' is repeated
            input: Invoice                  # ! takes 'Invoice', but step 'Lost' gives 'Charge'
            cardinalty: ONE_TO_ONE          # ! Did you mean 'cardinality'?
          - just words                      # ! expected a mapping
          - {name: Unbound, kind: command, operation: x, key: id}  # ! no `using`
          - {name: Empty, kind: command, key: id}                  # ! names nothing to run
          - {name: Kindless, command: a, key: id}                  # ! Add `kind: command`
          - {name: Typo, kind: comand, command: a}                 # ! Did you mean 'command'?
          - {service: a.b}                                         # ! step 11 has no `name`
          - {name: Slow, service: a.b, timeout: PT5S}              # ! runtime settings
          - {name: Odd, kind: command, command: a, key: id, policy: {requireIdempotent: true}}  # ! Did you mean 'requireIdempotency'?
        """)  # noqa: E501


def test_every_mistake_in_await_steps_is_reported(structure):
    structure("""
        steps:
          - name: Bare  # ! no `timeout` # ! no `await.correlation.strategy` # ! no `await.transport
            kind: await
          - name: Wrong
            kind: await
            timeout: 30m                      # ! not an ISO 8601 duration
            await:
              correlation: {strategy: guess}  # ! Use one of: interactionId
              transport: {type: webhok}       # ! Did you mean 'webhook'?
          - name: Kindless                    # ! Add `kind: await`
            timeout: PT1M
            await: {correlation: {strategy: interactionId}, transport: {type: kafka}}
          - name: Keyless
            kind: await
            timeout: PT0S                           # ! zero or over ten years
            await:
              correlation: {strategy: businessKey}  # ! correlates by a key that it lacks
              transport: {type: Interaction_API}
        """)


@pytest.mark.parametrize(
    "line", ["mode: SYNC", "orchestrator: {mode: sync}", "pipeline.orchestrator.mode: SYNC"]
)
def test_a_synchronous_mode_is_refused(structure, line):
    structure(f"steps: [{{name: a, service: a.b}}]\n{line}  # ! synchronous mode")
    durable = line.replace("SYNC", "QUEUE_ASYNC").replace("sync", "queue_async")
    assert structure(f"steps: [{{name: a, service: a.b}}]\n{durable}") == []


def test_mistakes_at_the_top_and_in_types_are_reported(structure):
    structure("""
        step: []                    # ! Did you mean 'steps'? # ! has no `steps`
        output: {checkpoint: {}}    # ! has no `publication`
        types:
          A: {fields: [[id, strng]]}  # ! Did you mean 'string'?
          B: {}                       # ! declares nothing
          C:
            fields:
              - [id]                  # ! needs a name and a type
        """)


def test_a_java_file_passes_with_a_warning_for_each_feature_that_cannot_run():
    problems = Pipeline(JAVA).check(structure_only=True)
    assert [(p.line, p.severity, p.message.split(", in step")[0]) for p in problems] == [
        (4, "note", "ignored, as they only matter to Java: basePackage, transport, platform, java"),
        (9, "warning", "unsupported: the aspect 'audit'"),
        (12, "warning", "unsupported: the provider 'example.shelves', which is not installed"),
        (13, "warning", "unsupported: object sources (`sources`)"),
        (15, "warning", "unsupported: input from an object source"),
        (28, "warning", "unsupported: query steps"),
        (39, "warning", "unsupported: the transport 'sqs'"),
    ]


def test_a_full_check_refuses_what_cannot_run():
    errors = [p.message for p in Pipeline(JAVA).check() if p.severity == "error"]
    assert "unsupported: the transport 'sqs', in step 'Ask Librarian'" in errors


def test_a_structure_check_imports_nothing_that_the_file_names(write, tmp_path, monkeypatch):
    (tmp_path / "untouched.py").write_text("def step(value): return value")
    monkeypatch.syspath_prepend(tmp_path)
    pipeline = write("steps: [{name: a, service: untouched.step}]")
    assert pipeline.check(structure_only=True) == []
    assert "untouched" not in sys.modules
    assert pipeline.check() == []
    assert sys.modules.pop("untouched")
