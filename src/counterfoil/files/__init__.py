"""Reads users' JSON Lines, JSON, CSV and .xlsx files as rows, and checks the rows' types."""

from counterfoil.files.opening import InputFile, open_input
from counterfoil.files.rows import BadFile, BadRow, Row

__all__ = ["BadFile", "BadRow", "InputFile", "Row", "open_input"]
