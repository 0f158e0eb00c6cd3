import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from sandbox.ledger import Entry, Ledger
from tests.reference.conftest import ROOT, documented


def test_the_sample_orders_make_each_write_once(tmp_path, temporal_address):
    left_over = Ledger(tmp_path / ".counterfoil/demo/ledger.db")
    left_over.add(Entry("gateway", "A-1003", "charged", True))
    left_over.close()
    own = tmp_path / ".counterfoil/effects.db"
    own.write_text("the records of `counterfoil run`")
    settings = {"COUNTERFOIL_STORE": f"sqlite:///{own}", "TASK_QUEUE": "another", "COLUMNS": "80"}

    done = subprocess.run(
        [sys.executable, ROOT / "demo.py"],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )

    assert (done.returncode, done.stderr) == (0, "")
    first, second = done.stdout.split("Second pass")
    assert "first-A-1003: parked" in first
    assert "charge-card:A-1005 is UNDONE" in first
    assert second.count("fulfilled") == 3
    assert "0 requests" in second
    printed = [line.split() for line in second.splitlines()]
    assert all(line.split() in printed for line in documented("Record").splitlines())
    ledger = Ledger(tmp_path / ".counterfoil/demo/ledger.db")
    outcomes = Counter(entry.outcome for entry in ledger.entries())
    ledger.close()
    assert outcomes == {
        "charged": 4,
        "picked": 3,
        "created": 3,
        "delivered": 3,
        "declined": 1,
        "unavailable": 1,
        "sold out": 1,
        "refunded": 1,
    }
    assert own.read_text() == "the records of `counterfoil run`"


def test_the_sample_payments_run_from_the_command_line(sandbox, sqlite_url, temporal_address):
    _, *arguments = documented("counterfoil run activities").split()
    settings = {"TEMPORAL_ADDRESS": temporal_address, "COUNTERFOIL_STORE": sqlite_url}
    subprocess.run(
        [Path(sys.executable).with_name("counterfoil"), *arguments],
        cwd=ROOT,
        env=os.environ | settings | sandbox.settings,
        check=True,
    )
    charged = sorted(entry["reference"] for entry in sandbox.ledger() if entry["wrote"])
    assert charged == ["B-2001", "B-2002", "B-2003"]
