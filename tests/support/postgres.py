import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import psycopg

from counterfoil.devserver.child import Child, free_port
from counterfoil.devserver.programs import ProgramUnavailable, conda_install

_NOT_DURABLE = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}


def unprivileged() -> dict[str, Any]:
    """`Popen` options for a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/"}


class Postgres:
    """A server that someone else runs. `url` names a role that may create databases."""

    def __init__(self, url: str) -> None:
        self.url = url

    def create_database(self) -> str:
        name = f"counterfoil_{uuid.uuid4().hex}"
        self._run(f"CREATE DATABASE {name}")
        parts = urlsplit(self.url)
        return f"postgresql://{parts.netloc}/{name}" + (f"?{parts.query}" if parts.query else "")

    def drop_database(self, url: str) -> None:
        self._run(f"DROP DATABASE IF EXISTS {urlsplit(url).path[1:]} WITH (FORCE)")

    @contextmanager
    def database(self) -> Iterator[str]:
        url = self.create_database()
        try:
            yield url
        finally:
            self.drop_database(url)

    def _run(self, statement: str) -> int:
        """Run a statement, and return how many rows it gave."""
        with psycopg.connect(self.url, autocommit=True, connect_timeout=30) as connection:
            return connection.execute(statement).rowcount


class PostgresServer(Postgres):
    """A throwaway cluster on loopback. `stop` keeps its data and port; `close` removes it.

    With `standby_of`, it starts as a copy of that running server, and follows it.
    """

    def __init__(
        self,
        *,
        durable: bool = True,
        settings: Mapping[str, str] | None = None,
        standby_of: "PostgresServer | None" = None,
    ) -> None:
        self._primary = standby_of
        self.port = free_port()
        super().__init__(f"postgresql://postgres@127.0.0.1:{self.port}/postgres")
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": "300",
            **({} if durable else _NOT_DURABLE),
            **(settings or {}),
        }
        self._folder: Path | None = None
        self._child: Child | None = None

    @property
    def pid(self) -> int:
        assert self._child
        return self._child.pid

    def start(self) -> Self:
        folder = self._folder or self._initialise()
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        self._child = Child(
            [self._programs / "postgres", "-D", folder / "data", "-p", str(self.port), *options],
            folder / "postgres.log",
            orphan_signal=signal.SIGQUIT,
            **unprivileged(),
        )
        deadline = time.monotonic() + 120
        while self._child.running and time.monotonic() < deadline:
            try:
                self._run("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.05)
            else:
                return self
        output = self._child.last_output()
        self.kill()
        raise RuntimeError(f"PostgreSQL did not start:\n{output}")

    def stop(self, how: int = signal.SIGINT) -> None:
        if self._child:
            self._child.stop(how, timeout=60)
            self._child = None

    def kill(self) -> None:
        """PostgreSQL's immediate stop: no checkpoint, so the next start is a crash recovery."""
        self.stop(signal.SIGQUIT)

    def restart(self, *, crash: bool = False) -> None:
        self.stop(signal.SIGQUIT if crash else signal.SIGINT)
        self.start()

    def require_standby(self) -> None:
        """Make each commit wait for a standby, and return once that is in force."""
        self._run("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self._run("SELECT pg_reload_conf()")
        deadline = time.monotonic() + 60
        while not self._run("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"):
            if time.monotonic() > deadline:
                raise RuntimeError("No standby became synchronous.")
            time.sleep(0.05)

    def promote(self) -> None:
        """Turn this standby into a primary, and return once it accepts writes."""
        if not self._run("SELECT 1 WHERE pg_promote()"):
            raise RuntimeError("The standby was not promoted.")

    def close(self) -> None:
        self.kill()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def _initialise(self) -> Path:
        # Not pytest's folder, which only its owner may enter.
        folder = self._folder = Path(tempfile.mkdtemp(prefix="counterfoil-postgres-"))
        self._programs = _find_programs(folder)
        if account := unprivileged():
            os.chown(folder, account["user"], account["group"])
        if self._primary:
            program = "pg_basebackup"
            options = ["-d", self._primary.url, "--write-recovery-conf", "--checkpoint=fast"]
        else:
            program = "initdb"
            options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C"]
        done = subprocess.run(
            [self._programs / program, "-D", folder / "data", "--no-sync", *options],
            capture_output=True,
            text=True,
            **account,
        )
        if done.returncode:
            raise ProgramUnavailable(f"{program} failed: {done.stderr}")
        return folder


def _find_programs(scratch: Path) -> Path:
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in on_path + sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True):
        if initdb.with_name("postgres").exists() and _can_run(initdb):
            return initdb.parent
    # Root's cache is in a home that the unprivileged account cannot enter.
    prefix = scratch / "postgresql" if unprivileged() else None
    try:
        return conda_install("postgresql", "initdb", prefix).parent
    except ProgramUnavailable as error:
        raise ProgramUnavailable(
            f"{error} Install PostgreSQL, or set COUNTERFOIL_TEST_POSTGRES to a server's URL."
        ) from error


def _can_run(program: Path) -> bool:
    try:
        done = subprocess.run([program, "--version"], capture_output=True, **unprivileged())
    except OSError:
        return False
    return done.returncode == 0
