import asyncio
import re
import shlex
from pathlib import Path

import pytest

from counterfoil.pipeline import Pipeline
from tests.cli.program import ROOT, alone, cli  # noqa: F401
from tests.reference.conftest import sandbox  # noqa: F401

BLOCKS = re.findall(
    r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```',
    (ROOT / "docs/pipelines.md").read_text(),
    re.M | re.S,
)
CODE = {language: text for language, title, text in BLOCKS if not title}


@pytest.fixture
def saved(tmp_path):
    for _, title, text in BLOCKS:
        if title:
            (tmp_path / title).write_text(text)
    return tmp_path


def test_the_other_files_check(saved):
    assert Pipeline(saved / "approval.yaml").check() == []
    assert Pipeline(saved / "loans.yaml").check() == []
    assert Pipeline(saved / "pipeline.yaml", saved / "settings.yaml").check() == []


async def test_the_pipeline_with_no_python_runs(saved, cli, sandbox, temporal_address):  # noqa: F811
    settings = Path("counterfoil.yaml")
    settings.write_text(settings.read_text().replace("http://127.0.0.1:9200", sandbox.url))
    for line in CODE["sh"].splitlines():
        await asyncio.to_thread(cli, *shlex.split(line)[1:])
    states = await asyncio.to_thread(cli.states)
    assert states == {"index-product:T-1": "SUCCEEDED", "index-product:T-2": "SUCCEEDED"}
    names = {}
    exec(CODE["python"], names)
    assert (await names["index"](temporal_address, {"sku": "T-3"}))["id"] == "T-3"
    assert len(sandbox.ledger()) == 3
