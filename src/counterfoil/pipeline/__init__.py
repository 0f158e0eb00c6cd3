"""Pipelines declared in YAML, in The Pipeline Framework's format."""

from counterfoil.pipeline.loading import Pipeline
from counterfoil.pipeline.parse.problems import PipelineError, Problem

__all__ = ["Pipeline", "PipelineError", "Problem"]
