"""Runs the code in the connectors' pages."""

import asyncio
import json
import re
import sys
import tomllib
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

from counterfoil.connectors.framework import registry
from counterfoil.core.definition import find_definition

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def run(monkeypatch, *sources):
    module = ModuleType("acme_ledger")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for source in sources:
        exec(source, vars(module))
    return module


@pytest.mark.parametrize("source", blocks("connectors.md"), ids=lambda source: str(len(source)))
def test_each_sample_declares_a_command_with_a_valid_connection(monkeypatch, source):
    monkeypatch.setenv("SEARCH_URL", "https://search.example.com")
    names = vars(run(monkeypatch, source)).values()
    assert any(find_definition(value) for value in names)
    for value in names:
        if type(value).__name__ == "Binding":
            value.check_connection()


async def test_the_worked_connector_passes_the_kit(monkeypatch):
    references, numbers = [], {}

    async def ledger(reader, writer):
        if line := await reader.readline():
            request = json.loads(line)
            if "post" in request and request["key"] not in numbers:
                references.append(request["post"][1])
                numbers[request["key"]] = len(references)
            writer.write(json.dumps({"number": numbers.get(request["key"])}).encode() + b"\n")
        writer.close()

    monkeypatch.setenv("LEDGER_TOKEN", "token")
    module = run(monkeypatch, *blocks("writing-a-connector.md"))
    async with await asyncio.start_server(ledger, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        await module.test_the_ledger_conforms(SimpleNamespace(port=port, references=references))
    assert len(references) >= 8

    (project,) = map(tomllib.loads, blocks("writing-a-connector.md", "toml"))
    entries = project["project"]["entry-points"][registry.GROUP]
    assert entries == {module.Ledger.name: f"{module.__name__}:Ledger"}
