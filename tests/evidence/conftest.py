import pytest

from tests.cli.program import alone, cli  # noqa: F401
from tests.evidence.bank import Bank


@pytest.fixture
def bank():
    return Bank()
