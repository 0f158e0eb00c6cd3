"""Reads a file that `counterfoil export` wrote."""

from collections.abc import Iterator
from typing import Any

from counterfoil.files.opening import InputFile
from counterfoil.files.rows import BadFile, BadRow
from counterfoil.store.admin.export_format import BadExport, Entry, entries, is_header


def is_export(file: InputFile) -> bool:
    """Whether `file` is an export, and not hand-written rows. Raises `BadFile` if it is empty."""
    first = next(file.rows(), None)
    if first is None:
        # An export that failed must not pass for a store with nothing in it.
        raise BadFile(f"{file.name} has no rows. Nothing was imported.")
    if isinstance(first, BadRow) or first.from_csv or not isinstance(first.value, dict):
        return False
    return is_header(first.value) or first.value.keys() >= {"table", "detail"}


def entries_of(file: InputFile) -> Iterator[Entry]:
    """The store's rows in an export. Raises `BadExport`."""

    def lines() -> Iterator[tuple[int, Any]]:
        for row in file.rows():
            if isinstance(row, BadRow):
                raise BadExport(f"It is damaged or cut short, at {row}.")
            yield row.line, row.value

    return entries(lines())
