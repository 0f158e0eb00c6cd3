"""Reads users' JSON Lines, JSON and CSV files as rows, and checks the rows against their types."""

from counterfoil.files.opening import InputFile, open_input
from counterfoil.files.rows import BadFile, BadRow, Row

__all__ = ["BadFile", "BadRow", "InputFile", "Row", "open_input"]
