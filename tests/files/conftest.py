from tests.cli.program import alone, cli  # noqa: F401
