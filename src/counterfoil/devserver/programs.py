"""Find the programs that local runs need, and fetch them into a cache when they are missing."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

Say = Callable[[str], None]

_INSTALLERS = ("micromamba", "mamba", "conda")
_INSTALL_SECONDS = 900

# The SDK has no call that only downloads the program, so this script starts and stops a server.
_DOWNLOAD = """
import asyncio, sys
from temporalio.testing import WorkflowEnvironment

async def main():
    await (await WorkflowEnvironment.start_local(download_dest_dir=sys.argv[1])).shutdown()

asyncio.run(main())
"""


class ProgramUnavailable(RuntimeError):
    """A program is not installed and could not be fetched."""


def say_on_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def cache_folder() -> Path:
    if chosen := os.environ.get("COUNTERFOIL_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "counterfoil"


def find_temporal(say: Say = say_on_stderr) -> Path:
    """Return the `temporal` program from PATH or the cache, or fetch it by the SDK or conda."""
    if found := shutil.which("temporal"):
        return Path(found)
    if cached := _cached_temporal():
        return cached
    with _lock("temporal"):
        if cached := _cached_temporal():
            return cached
        say(f"No `temporal` program on PATH. Downloading it once, into {cache_folder()}")
        try:
            return _download_with_sdk()
        except ProgramUnavailable as error:
            say(f"The SDK's download failed: {error}")
        say("Fetching temporalio-cli from conda-forge instead.")
        try:
            return conda_install("temporalio-cli", "temporal")
        except ProgramUnavailable as error:
            raise ProgramUnavailable(
                f"{error}\nPut Temporal's CLI (https://docs.temporal.io/cli) on PATH, or set "
                "TEMPORAL_ADDRESS to a server that is already running."
            ) from error


def conda_install(package: str, program: str, prefix: Path | None = None) -> Path:
    """The path of `program` in conda-forge's `package`, which is installed on first use."""
    prefix = prefix or _conda_prefix(package)
    if not _is_complete(prefix):
        with _lock("conda-" + prefix.name):
            if not _is_complete(prefix):
                _create(prefix, package)
    found = _program_in(prefix, program)
    if found is None:
        raise ProgramUnavailable(f"{package}, in {prefix}, has no program named {program}.")
    return found


def _cached_temporal() -> Path | None:
    if downloaded := shutil.which("temporal", path=cache_folder() / "bin"):
        return Path(downloaded)
    prefix = _conda_prefix("temporalio-cli")
    return _program_in(prefix, "temporal") if _is_complete(prefix) else None


def _download_with_sdk() -> Path:
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        # This runs in another process, because the SDK logs its retries to the terminal.
        done = subprocess.run(
            [sys.executable, "-P", "-c", _DOWNLOAD, folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        # The exit code is ignored, since the download may be complete though the start timed out.
        files = [f for f in Path(folder).glob("temporal*") if f.suffix != ".downloading"]
        if not files:
            last_line = done.stderr.strip().rpartition("\n")[2]
            raise ProgramUnavailable(last_line.removeprefix("RuntimeError: "))
        target = cache_folder() / "bin" / ("temporal.exe" if os.name == "nt" else "temporal")
        target.parent.mkdir(exist_ok=True)
        return files[0].replace(target)


def _create(prefix: Path, package: str) -> None:
    installer = next(filter(None, map(shutil.which, _INSTALLERS)), None)
    if installer is None:
        raise ProgramUnavailable(
            f"Cannot fetch {package}: none of {', '.join(_INSTALLERS)} is on PATH."
        )
    shutil.rmtree(prefix, ignore_errors=True)  # An interrupted install may have left files.
    prefix.parent.mkdir(parents=True, exist_ok=True)
    channel = ["--override-channels", "-c", "conda-forge"]
    try:
        subprocess.run(
            [installer, "create", "-y", "-q", "-p", str(prefix), *channel, package],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_INSTALL_SECONDS,
            check=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        output = (error.output or b"").decode(errors="replace").strip()[-1000:]
        raise ProgramUnavailable(f"{installer} could not install {package}: {output}") from error
    (prefix / ".complete").touch()


def _conda_prefix(package: str) -> Path:
    return cache_folder() / "conda" / "".join(c if c.isalnum() else "-" for c in package)


def _is_complete(prefix: Path) -> bool:
    return (prefix / ".complete").exists()


def _program_in(prefix: Path, program: str) -> Path | None:
    folders = (prefix / "bin", prefix / "Library" / "bin", prefix)
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None


def _lock(name: str) -> FileLock:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ProgramUnavailable(
            f"Cannot create the cache folder ({error}). Set COUNTERFOIL_CACHE to a writable one."
        ) from error
    return FileLock(cache_folder() / f"{name}.lock")
