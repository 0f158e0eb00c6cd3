"""Reads hand-written rows about writes that were made before the store existed."""
