from tests.cli.program import alone  # noqa: F401
from tests.pipeline.conftest import marked, write  # noqa: F401
