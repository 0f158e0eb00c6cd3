import socket
import subprocess
import sys
import urllib.request

import pytest
from temporalio.client import Client

from counterfoil.devserver.server import DevServer, DevServerError, running_server
from tests.support import eventually

pytestmark = pytest.mark.usefixtures("temporal_address")


def listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


async def test_a_data_file_has_one_server_at_a_time_and_keeps_its_workflows(tmp_path):
    data = tmp_path / "new folder" / "temporal.db"
    with DevServer(data) as first:
        client = await Client.connect(first.address)
        await client.start_workflow("Kept", id="kept", task_queue="nobody")
        assert running_server(data) == (first.address, first.ui_url)
        with pytest.raises(DevServerError, match="Another process"):
            DevServer(data).start()
        with urllib.request.urlopen(first.ui_url) as page:
            assert b"<html" in page.read()
    assert not listening(first.address)
    assert running_server(data) is None

    with DevServer(data) as second:
        client = await Client.connect(second.address)
        assert (await client.get_workflow_handle("kept").describe()).workflow_type == "Kept"


async def test_the_server_ends_when_its_parent_is_killed(tmp_path):
    script = (
        "import pathlib; from counterfoil.devserver.server import DevServer\n"
        "server = DevServer(pathlib.Path('temporal.db')).start()\n"
        "print(server.address, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as parent:
        address = parent.stdout.readline().strip()
        assert listening(address)
        parent.kill()
    await eventually(lambda: not listening(address))
    assert running_server(tmp_path / "temporal.db") is None


def test_a_server_that_cannot_start_says_what_it_printed():
    with pytest.raises(DevServerError, match="no-such-flag"):
        DevServer(extra_args=["--no-such-flag"]).start()
