"""The installers here are scripts, so that each step of the search can be made to fail."""

import subprocess
import sys

import pytest

from counterfoil.devserver import programs
from counterfoil.devserver.programs import ProgramUnavailable, conda_install, find_temporal

INSTALLS = """
prefix = pathlib.Path(sys.argv[sys.argv.index("-p") + 1])
(prefix / "bin").mkdir(parents=True)
(prefix / "bin" / "temporal").touch(0o755)
"""
DOWNLOADS = "import pathlib, sys; pathlib.Path(sys.argv[1], 'temporal-sdk-python-1').touch(0o755)"


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("COUNTERFOIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(programs, "_DOWNLOAD", "raise RuntimeError('no network')")


@pytest.fixture
def put_on_path(tmp_path):
    """Returns a function that lists the program's calls."""

    def put(name, body=""):
        script, calls = tmp_path / "bin" / name, tmp_path / f"{name}.calls"
        calls.write_text("")
        script.write_text(
            f"#!{sys.executable}\nimport pathlib, sys, time\n"
            f"print(*sys.argv[1:], file=open({str(calls)!r}, 'a'), flush=True)\n{body}"
        )
        script.chmod(0o755)
        return lambda: calls.read_text().splitlines()

    return put


def test_the_program_on_path_comes_first(tmp_path, put_on_path):
    put_on_path("temporal")
    assert find_temporal(pytest.fail) == tmp_path / "bin" / "temporal"


def test_the_download_of_the_sdk_is_kept(tmp_path, monkeypatch, put_on_path):
    calls = put_on_path("conda", INSTALLS)
    monkeypatch.setattr(programs, "_DOWNLOAD", DOWNLOADS)
    assert find_temporal() == find_temporal(pytest.fail) == tmp_path / "cache/bin/temporal"
    assert calls() == []


@pytest.mark.parametrize("installer", ["micromamba", "mamba", "conda"])
def test_a_failed_download_is_reported_and_conda_forge_is_used(installer, put_on_path):
    calls, said = put_on_path(installer, INSTALLS), []
    found = find_temporal(said.append)
    assert "The SDK's download failed: no network" in said
    assert find_temporal(pytest.fail) == found
    [call] = calls()
    assert call.endswith("--override-channels -c conda-forge temporalio-cli")


def test_with_no_way_to_fetch_it_the_error_says_what_to_do():
    with pytest.raises(ProgramUnavailable, match=r"(?s)micromamba.*PATH.*TEMPORAL_ADDRESS"):
        find_temporal()


def test_a_half_finished_install_is_not_used(put_on_path):
    put_on_path("micromamba", INSTALLS + "sys.exit('disk full')")
    with pytest.raises(ProgramUnavailable, match="disk full"):
        find_temporal()
    calls = put_on_path("micromamba", INSTALLS)
    assert find_temporal().exists()
    assert len(calls()) == 1


def test_processes_that_ask_at_once_share_one_install(put_on_path):
    calls = put_on_path("micromamba", "time.sleep(1)" + INSTALLS)
    ask = "from counterfoil.devserver.programs import *; print(conda_install('tool', 'temporal'))"
    askers = [subprocess.Popen([sys.executable, "-c", ask], stdout=subprocess.PIPE) for _ in "ab"]
    answers = {asker.communicate()[0].decode().strip() for asker in askers}
    assert answers == {str(conda_install("tool", "temporal"))}
    assert len(calls()) == 1


def test_a_cache_that_cannot_be_made_names_the_setting(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(ProgramUnavailable, match="COUNTERFOIL_CACHE"):
        find_temporal()
