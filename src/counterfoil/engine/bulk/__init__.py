from counterfoil.engine.bulk.items import AlikeJobs
from counterfoil.engine.bulk.run import Result, run_alike, run_many

__all__ = ["AlikeJobs", "Result", "run_alike", "run_many"]
