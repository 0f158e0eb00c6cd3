"""Real servers and small helpers, shared by the tests and the benchmarks."""

from counterfoil.devserver.child import Child, free_port
from tests.support.waiting import eventually

__all__ = ["Child", "eventually", "free_port"]
