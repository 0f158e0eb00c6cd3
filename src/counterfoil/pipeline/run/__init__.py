"""Runs a pipeline's plan on a worker."""
