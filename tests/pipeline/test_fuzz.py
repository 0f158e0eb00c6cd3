import json
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from counterfoil.pipeline import Pipeline
from counterfoil.pipeline.parse.document import parse_document
from counterfoil.pipeline.parse.problems import ProblemReport

FILES = sorted((Path(__file__).parent / "files").glob("*.yaml"))
SOURCES = [path.read_bytes() for path in FILES]
TREES = [json.dumps(parse_document(source, ProblemReport(""))) for source in SOURCES]
PIECES = [
    *(bytes([byte]) for byte in b"[]{}:,-?&*!|>'\"%@#\\\t\n\r \x00\xff"),
    *(b"<<: ", b"&a ", b"*a", b"!!binary ", b"\n---\n", b"\\U", b"%TAG ", b"\xef\xbb\xbf"),
]
# No dots, so that no value names a module to import.
WORDS = st.sampled_from(["", "name", "type", "fields", "command", "await", "Order", "PT1S", "<>"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | WORDS | st.text("aZ é[?:", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)
quick = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def problems_have_lines(path, data, **options):
    path.write_bytes(data)
    for problem in Pipeline(path).check(**options):
        assert 1 <= problem.line <= len(data.splitlines()) + 2
        assert str(problem).isprintable()


def slots(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from slots(tree[key])


@quick
@given(st.sampled_from(SOURCES), st.data())
def test_damaged_text_gives_problems_and_never_a_traceback(tmp_path, source, data):
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(source)))
        piece, cut = data.draw(st.sampled_from(PIECES)), data.draw(st.integers(0, 3))
        source = source[:at] + piece + source[at + cut :]
    problems_have_lines(tmp_path / "p.yaml", source, structure_only=True)


@quick
@given(st.sampled_from(TREES), st.data())
def test_any_value_under_any_key_gives_problems_and_never_a_traceback(tmp_path, text, data):
    tree = json.loads(text)
    places = list(slots(tree))
    for _ in range(data.draw(st.integers(1, 6))):
        owner, key = places[data.draw(st.integers(0, len(places) - 1))]
        owner[key] = data.draw(VALUES)
    problems_have_lines(tmp_path / "p.yaml", json.dumps(tree, indent=1).encode())
