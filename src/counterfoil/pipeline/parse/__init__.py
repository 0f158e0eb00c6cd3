"""Reads a pipeline file and its settings into models."""
