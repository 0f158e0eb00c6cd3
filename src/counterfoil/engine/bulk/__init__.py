"""Runs many jobs of one command, with one record each, at little more than the cost of the calls.

New ids are claimed, and their successes saved, a set at a time. All else goes through the engine's
steps for one record.
"""

from counterfoil.engine.bulk.run import run_many

__all__ = ["run_many"]
