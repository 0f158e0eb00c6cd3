"""Runs the program in a folder of its own: in this process, or as a real one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from counterfoil.cli import main

SHOP = "tests.cli.shop"
CHARGE = f"{SHOP}:charge"
ROOT = Path(__file__).parents[2]


class Program:
    def __init__(self):
        self.children = []

    def __call__(self, *args, stdin=None, code=0):
        result = CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)
        assert result.exit_code in (code if isinstance(code, tuple) else [code]), result.output
        return result

    def json(self, *args, **options):
        return [json.loads(line) for line in self(*args, "--json", **options).stdout.splitlines()]

    def charge(self, *args, code=0, **cards):
        """Charges one order for each keyword, and returns the closing counts."""
        return self.json("run", CHARGE, "-", *args, stdin=orders(**cards), code=code)[-1]["summary"]

    def start(self, *args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TERM": "xterm"}
        argv = [sys.executable, "-m", "counterfoil", *args]
        self.children.append(subprocess.Popen(argv, env=environment, **options))
        return self.children[-1]

    def states(self, *args):
        return {record["id"]: record["state"] for record in self.json("list", *args)}


def orders(**cards):
    rows = [{"order_id": order, "amount": 10, "card": card} for order, card in cards.items()]
    return "".join(json.dumps(row) + "\n" for row in rows)


def ledger():
    path = Path("ledger.jsonl")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def written():
    return sorted(entry["id"].removeprefix("charge:") for entry in ledger())


def counts(sent=0, recorded=0, failed=0, parked=0):
    return {"sent": sent, "recorded": recorded, "failed": failed, "parked": parked}


@pytest.fixture
def alone(tmp_path, monkeypatch):
    """A new user: no Temporal address and no store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "no-temporal.toml"))
    program = Program()
    yield program
    for child in program.children:
        with child:
            child.kill()
    # The CLI imports the user's files, and a later test may have files of the same names.
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def cli(alone, temporal_address, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", temporal_address)
    return alone
