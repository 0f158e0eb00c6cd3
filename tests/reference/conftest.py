import json
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support import Child, eventually, free_port

ROOT = Path(__file__).parents[2]


def documented(start):
    """The code block of the application's page that starts with these words."""
    blocks = (ROOT / "docs/reference-application.md").read_text().split("```")[1::2]
    [found] = [
        b.partition("\n")[2] for b in blocks if b.partition("\n")[2].strip().startswith(start)
    ]
    return found


class Sandbox:
    """`python -m sandbox`, on ports of its own."""

    def __init__(self, folder):
        self._folder = folder
        self._http_port, self.smtp_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self._http_port}"
        self.settings = {
            "GATEWAY_URL": self.url,
            "SEARCH_URL": self.url,
            "CARRIER_URL": self.url,
            "WAREHOUSE_URL": self.url,
            "SMTP_HOST": "127.0.0.1",
            "SMTP_PORT": str(self.smtp_port),
            "SMTP_TLS": "none",
        }

    async def start(self):
        log = self._folder / "sandbox.log"
        log.write_text("")
        ports = [f"--http-port={self._http_port}", f"--smtp-port={self.smtp_port}"]
        argv = [sys.executable, "-m", "sandbox", *ports, "--ledger", self._folder / "ledger.db"]
        self.child = Child(argv, log, cwd=ROOT)
        await eventually(lambda: "Ledger:" in log.read_text() or not self.child.running)
        assert self.child.running, log.read_text()

    def ledger(self):
        with urllib.request.urlopen(f"{self.url}/ledger") as reply:
            return json.load(reply)

    def outcomes(self):
        return [entry["outcome"] for entry in self.ledger()]


@pytest.fixture
async def sandbox(tmp_path):
    sandbox = Sandbox(tmp_path)
    await sandbox.start()
    yield sandbox
    sandbox.child.stop()
