"""A throwaway Gitea on loopback: a real server with a close copy of GitHub's issue API."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import urllib.request
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.support import Child, free_port
from tests.support.postgres import unprivileged
from tests.support.programs import conda_program

USER = "robot"

_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 3
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, port, token):
        self.port = port
        self.token = token
        self.url = f"http://127.0.0.1:{port}/api/v1"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def api(self, path, body=None, method=None):
        request = urllib.request.Request(
            self.url + path,
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"token {self.token}", "Content-Type": "application/json"},
            method=method,
        )
        with self._opener.open(request, timeout=60) as reply:
            return json.load(reply)

    def new_repository(self):
        return self.api("/user/repos", {"name": uuid.uuid4().hex})["full_name"]

    def issues(self, repository):
        found, page = [], 1
        while more := self.api(f"/repos/{repository}/issues?state=all&page={page}"):
            found, page = found + more, page + 1
        return found

    def comments(self, repository, number):
        return self.api(f"/repos/{repository}/issues/{number}/comments")


@contextmanager
def gitea_server():
    program, account, port = conda_program("gitea", "gitea"), unprivileged(), free_port()
    # Not pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="counterfoil-gitea-") as name:
        folder = Path(name)
        settings = folder / "app.ini"
        settings.write_text(_SETTINGS.format(port=port))
        search_path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
        if account:
            # Gitea refuses to run as root, and the cache may be in root's home.
            program, search_path = shutil.copy(program, folder), os.defpath
            for path in (folder, settings):
                os.chown(path, account["user"], account["group"])
        options = {**account, "env": {"PATH": search_path, "HOME": name, "USER": USER}}
        gitea = [program, "--work-path", folder, "--config", settings]

        def run(*words):
            done = subprocess.run([*gitea, *words], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("migrate")
        person = ["--username", USER, "--email", "robot@example.com", "--random-password"]
        run("admin", "user", "create", *person, "--must-change-password=false")
        token = run("admin", "user", "generate-access-token", "--username", USER, "--raw")
        server = Gitea(port, token.split()[-1])
        child = Child([*gitea, "web"], folder / "gitea.log", **options)
        try:
            _wait_until_up(server, child)
            yield server
        finally:
            child.stop(timeout=1)


def _wait_until_up(server, child):
    deadline = time.monotonic() + 120
    while child.running and time.monotonic() < deadline:
        try:
            return server.api("/version")
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"Gitea did not start:\n{child.last_output()}")
