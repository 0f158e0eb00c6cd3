import uuid
from contextlib import asynccontextmanager
from textwrap import dedent

import pytest

from counterfoil.pipeline import Pipeline
from tests.support.rig import Rig, outcome


class App(Rig):
    async def submit(self, value, pipeline="pipeline"):
        start = {"pipeline": pipeline, "input": value}
        return await self.client.start_workflow(
            "counterfoil.pipeline", start, id=str(uuid.uuid4()), task_queue=self.queue
        )

    async def result(self, value, pipeline="pipeline"):
        return await outcome(await self.submit(value, pipeline))


@pytest.fixture
def write(tmp_path):
    """Saves a pipeline, and its settings if given, and returns the `Pipeline`."""

    def save(text, settings=None, name="pipeline.yaml"):
        (tmp_path / name).write_text(dedent(text).lstrip("\n"))
        if settings is not None:
            (tmp_path / "counterfoil.yaml").write_text(dedent(settings).lstrip("\n"))
        return Pipeline(tmp_path / name)

    return save


@pytest.fixture
def marked(write):
    """Checks that the errors are those that `# ! words` comments mark, each on its line."""

    def check(text, settings=None, *, structure_only=False):
        pipeline = write(text, settings)
        problems = pipeline.check(structure_only=structure_only)
        errors = [problem for problem in problems if problem.severity == "error"]
        expected = [
            (number, words.strip())
            for number, line in enumerate(pipeline.path.read_text().splitlines(), 1)
            for words in line.split("# !")[1:]
        ]
        shown = "\n".join(map(str, errors))
        assert [error.line for error in errors] == [number for number, _ in expected], shown
        for error, (_, words) in zip(errors, expected, strict=True):
            assert words in str(error), shown
        return problems

    return check


@pytest.fixture
def writes_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_WRITES", str(tmp_path / "writes"))


@pytest.fixture
def deploy(temporal_address, sqlite_url, writes_file):
    """`async with deploy(pipeline) as app` runs a worker, on the same queue and store each time."""
    queue = f"pipelines-{uuid.uuid4()}"

    @asynccontextmanager
    async def running(*pipelines, activities=(), client=None, **options):
        app = await App.connect(temporal_address, sqlite_url, pipelines=pipelines, client=client)
        app.queue = queue
        async with app.worker(*activities, **options):
            yield app

    return running
