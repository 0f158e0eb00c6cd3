"""Joins the engine to Temporal: the decorator, the workflow side and the worker side."""
