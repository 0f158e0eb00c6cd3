"""The loaders that verbs use. The command group reports a `LoadError` as bad input."""

from counterfoil.runner.user_code import load, load_command, load_converter

__all__ = ["load", "load_command", "load_converter"]
