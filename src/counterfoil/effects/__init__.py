"""Runs commands from code that has no workflow, such as a web handler or a Celery task."""

from counterfoil.effects.effects import Effects

__all__ = ["Effects"]
