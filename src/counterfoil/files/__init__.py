"""Reads JSON Lines, JSON arrays and CSV as a stream of rows with their line numbers."""

from counterfoil.files.opening import InputFile, open_input
from counterfoil.files.rows import BadRow, Row

__all__ = ["BadRow", "InputFile", "Row", "open_input"]
