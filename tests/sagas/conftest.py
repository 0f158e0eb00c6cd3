import pytest

from counterfoil.core import waiters
from counterfoil.engine import sweep


@pytest.fixture(autouse=True)
def quick_sweep(monkeypatch):
    monkeypatch.setattr(sweep, "INTERVAL", 0.1)
    monkeypatch.setattr(waiters, "SWEEP_LEASE", 0.3)
