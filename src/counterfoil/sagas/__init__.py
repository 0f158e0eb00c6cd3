"""Sagas and undos: letting go of writes, and reversing exactly those that were made."""
