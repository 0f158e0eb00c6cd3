import codecs
import json

import pytest

from counterfoil.pipeline import Pipeline
from counterfoil.pipeline.check.structure import check_structure
from counterfoil.pipeline.parse.document import MAX_BYTES, parse_document
from counterfoil.pipeline.parse.problems import ProblemReport

CLEAN = """\
appName: Café
steps:
  - name: Charge
    kind: command
    command: charge-card
    cardinality: ONE_TO_ONE
    key: [order_id]
    duplicatePolicy: RETURN_RECORDED
"""
ANCHORED = """\
appName: Café
x-base: &base {kind: await, cardinality: ONE_TO_ONE}
x-key: &key [order_id]
steps:
  - <<: [*base, {duplicatePolicy: RETURN_RECORDED}]
    name: Charge
    kind: command
    command: charge-card
    key: *key
"""


def read(data):
    report = ProblemReport("p.yaml")
    file = check_structure(parse_document(data, report), report).file
    assert report.problems == []
    return file.app_name, file.steps


def refusal(data):
    report = ProblemReport("p.yaml")
    assert parse_document(data if isinstance(data, bytes) else data.encode(), report) is None
    [problem] = report.problems
    return str(problem)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " \t\n\n").encode(),
        f"---\n{CLEAN}...\n---\n".encode(),
        CLEAN.replace("kind: command", "kind: COMMAND").encode(),
        CLEAN.replace("RETURN_RECORDED", "return_recorded").encode(),
        CLEAN.replace("ONE_TO_ONE", "one-to-one").encode(),
        CLEAN.replace("duplicatePolicy", "duplicate_policy").replace("steps", "Steps").encode(),
        CLEAN.replace("[order_id]", "order_id").encode(),
        CLEAN.replace("RETURN", "\uff32ETURN").encode(),
        ANCHORED.encode(),
    ],
    ids=range(13),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved):
    assert read(saved) == read(CLEAN.encode())


def test_scalars_keep_their_meaning():
    text = b"a: [1, 1.5, true, null, '1', 007, no, 2026-01-02, 1:30, !!str 5, .nan]"
    assert parse_document(text, ProblemReport("p")) == {
        "a": [1, 1.5, True, None, "1", "007", "no", "2026-01-02", "1:30", "5", ".nan"]
    }


def test_json_is_read_with_its_escapes():
    assert parse_document(json.dumps({"a": "\U0001f600"}).encode(), ProblemReport("p")) == {
        "a": "\U0001f600"
    }


def test_each_repeated_key_is_reported_with_both_lines():
    report = ProblemReport("p.yaml")
    parse_document(b"a: 1\nb:\n  c: 1\n  c: 2\na: 2\n", report)
    assert [(p.line, p.message) for p in report.sorted()] == [
        (4, "the key 'c' is repeated (first on line 3)"),
        (5, "the key 'a' is repeated (first on line 1)"),
    ]


def laughs(leaf, levels):
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(levels)]
    return "\n".join([f"a0: &a0 {leaf}", *lines])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * (MAX_BYTES + 1), "1: error: the file is over 512 KiB"),
        ("a: " + "[" * 100_000, "nested more than 32 levels"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)),
            "nested more than 32 levels",
        ),
        (laughs("x", 12), "once aliases are expanded"),
        (laughs("x" * 100_000, 2), "once aliases are expanded"),
        ("a: &a [*a]", "the alias '*a' has no finished anchor"),
        ("a: 1\nb: !!python/name:len ''", "2: error: the tag"),
        ("a:\n\tb: 1", "2: error: the line is indented with a tab"),
        ("a:\n\u00a0\u00a0b: 1", "2: error: the line is indented with the special space U+00A0"),
        ("a: 1\nb: [1,\nc: 'x", "invalid YAML"),
        ("a: 1\n---\nb: 2", "3: error: a second YAML document"),
        ("```yaml\na: 1\n```", "1: error: this line is a Markdown code fence"),
        ("a: 1\nb:\u00a0x\nc: 2", "2: error: the special space U+00A0 follows a key"),
        ("a:\n  b:\u00a0x", "2: error: the special space U+00A0 follows a key"),
        ("- a", "the top level is not a mapping"),
        ("a: 1\nb: \x00", "2: error: the file holds the control character U+0000"),
        ("a: 1\nb: Café".encode("cp1252"), "2: error: the file is not UTF-8"),
        ("{{a}}: 1", "a key is a list or a mapping"),
        ('a: "\\ud800"', "half a character"),
        ('a: "\\UFFFFFFFF"', "invalid YAML"),
        ("%YAML 1.7\n---\na: 1", "invalid YAML"),
    ],
    ids=range(21),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(text, said):
    assert said in refusal(text)


def test_a_missing_file_is_an_error_and_no_exception(tmp_path):
    [problem] = Pipeline(tmp_path / "absent.yaml").check()
    assert "cannot read the file: No such file" in problem.message


def test_a_syntax_error_does_not_quote_the_line():
    assert "hunter2" not in refusal("password: 'hunter2\nother: [")


def test_text_from_the_file_cannot_drive_a_terminal(write):
    [problem] = write('steps: [{name: a, service: a.b, "\\e[2J": 1}]').check(structure_only=True)
    assert "\x1b" not in str(problem)
    assert "\\x1b[2J" in str(problem)
