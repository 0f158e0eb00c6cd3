import os
from pathlib import Path
from typing import NoReturn

import pytest

from counterfoil.devserver.programs import ProgramUnavailable, conda_install


def unavailable(reason: str) -> NoReturn:
    """Fails the test in CI, where every service is required, and skips it elsewhere."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def conda_program(package: str, program: str) -> Path:
    """`program` from conda-forge's `package`. Call it in a fixture: it may take minutes, once."""
    try:
        return conda_install(package, program)
    except ProgramUnavailable as error:
        unavailable(str(error))
