import shutil
import subprocess

import pytest

from tests.support.programs import unavailable
from tests.upgrade import shop, worker
from tests.upgrade.deployment import ROOT, Deployment
from tests.upgrade.provider import Provider

RELEASE_0_1 = "2a50357"


@pytest.fixture(scope="session")
def old_source(tmp_path_factory):
    """The source of release 0.1. It is pure Python, so a place on the path installs it."""
    folder = tmp_path_factory.mktemp("release-0.1")
    archive = folder / "source.zip"
    try:
        argv = ["git", "archive", f"--output={archive}", RELEASE_0_1, "src"]
        subprocess.run(argv, cwd=ROOT, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", error)
        unavailable(f"Release 0.1 needs git and a clone with the whole history: {why}")
    shutil.unpack_archive(archive, folder)
    return folder / "src"


@pytest.fixture
async def deployment(temporal_address, store_url, old_source, tmp_path, monkeypatch):
    """Nothing has opened the store yet, so the release that starts first creates its tables."""
    provider = Provider()
    async with provider.serving() as url:
        monkeypatch.setenv(shop.PROVIDER_VARIABLE, url)
        client = await worker.connect(temporal_address, store_url)
        yield Deployment(client, store_url, old_source, provider, tmp_path)
