"""Checks a pipeline against the code and providers that it names, and makes its plan."""
