"""Reads a sheet of an .xlsx workbook as the cells of a table, so that it is checked like CSV."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from typing import IO, Any

from counterfoil.files.csvs import HEADER_WITHIN, Cells, Header, best_header
from counterfoil.files.rows import BadCell, BadFile, BadRow, NumberCell, quoted

# Sheets are streamed. Every other part is held in memory, including the texts of the cells.
_MAX_SHEET_BYTES = 2 << 30
_MAX_OTHER_BYTES = 256 << 20
_MAX_ROWS = 1 << 20
_EXACT_DIGITS = 15


class Workbook:
    """An open workbook. Raises `BadFile` if `raw` is not one, or openpyxl is not installed."""

    def __init__(self, name: str, raw: IO[bytes]) -> None:
        _check_archive(name, raw)
        try:
            from openpyxl import load_workbook
        except ImportError:
            raise BadFile(
                f"{name} is a workbook. Save the sheet as CSV, or run: "
                "pip install 'counterfoil[xlsx]'"
            ) from None
        try:
            # It warns of each feature that it would lose on saving, and nothing is saved here.
            with warnings.catch_warnings(action="ignore"):
                self._values = load_workbook(raw, read_only=True, data_only=True)
                self._formulas = load_workbook(raw, read_only=True)
        except Exception:
            raise BadFile(f"{name} is a damaged workbook. Export it again.") from None

    def close(self) -> None:
        self._values.close()
        self._formulas.close()

    def from_header(self, fields: Collection[str] | None) -> Iterator[Cells]:
        """The rows, from the header on, of the visible sheet that names the most `fields`."""
        tables = {}
        for sheet in self._values.worksheets:
            rows = self._rows(sheet.title)
            if sheet.sheet_state == "visible" and (head := list(islice(rows, HEADER_WITHIN))):
                found = [Header.of(at, "", cells, fields) for at, (_, cells) in enumerate(head)]
                header = best_header(found)
                tables[sheet.title] = header.known_names, chain(head[header.position :], rows)
        most = max((known for known, _ in tables.values()), default=0)
        best = [title for title, (known, _) in tables.items() if known == most]
        if len(best) > 1 and (most or not fields):
            # To read only one of them would silently leave rows out.
            titles = " and ".join(map(quoted, best[:2]))
            raise BadRow(1, f"the sheets {titles} both fit. Join them, or hide all but one")
        return tables[best[0]][1] if best else iter(())

    def _rows(self, title: str) -> Iterator[Cells]:
        sheets: list[Any] = [self._values[title], self._formulas[title]]
        line = width = 0
        try:
            for sheet in sheets:
                # Some programs state a wrong size, which would hide the rows beyond it.
                sheet.reset_dimensions()
            both = zip(sheets[0].iter_rows(), sheets[1].iter_rows(values_only=True), strict=True)
            for line, (cells, formulas) in enumerate(both, 1):
                if line > _MAX_ROWS:
                    raise BadRow(line, f"a sheet cannot have over {_MAX_ROWS:,} rows")
                texts = [_text(*pair) for pair in zip(cells, formulas, strict=True)]
                if any(texts):
                    # A workbook does not store the empty cells at the end of a row.
                    width = max(width, len(texts))
                    yield line, texts + [""] * (width - len(texts))
        except BadRow:
            raise
        except Exception:
            raise BadRow(line + 1, "from about here the workbook is damaged") from None


def _check_archive(name: str, raw: IO[bytes]) -> None:
    try:
        with zipfile.ZipFile(raw) as archive:
            sizes = {part.filename: part.file_size for part in archive.infolist()}
    except zipfile.BadZipFile:
        raise BadFile(f"{name} is a workbook or an archive that is cut short.") from None
    if "xl/workbook.xml" not in sizes:
        raise BadFile(f"{name} is an archive, and not .xlsx. Unpack it, or save the sheet as CSV.")
    sheets = sum(size for part, size in sizes.items() if part.startswith("xl/worksheets/"))
    if sheets > _MAX_SHEET_BYTES or sum(sizes.values()) - sheets > _MAX_OTHER_BYTES:
        raise BadFile(
            f"{name} unpacks to over {_MAX_SHEET_BYTES >> 30} GB of sheets or "
            f"{_MAX_OTHER_BYTES >> 20} MB of other parts. Save the sheet as CSV."
        )


def _text(cell: Any, formula: object) -> str:
    """A cell as a CSV file would have it, if that were saved without rounding or local formats."""
    match value := cell.value:
        # A formula that gives empty text is stored with the type "str" and no value.
        case None if formula is not None and cell.data_type != "str":
            return BadCell(
                f"the formula in {cell.coordinate} has no saved result. Open the workbook in a "
                "spreadsheet program, and save it"
            )
        case None:
            return ""
        case str() if cell.data_type == "e":
            return BadCell(f"{cell.coordinate} holds the error {quoted(value)}")
        case bool():
            return str(value).lower()
        case int() | float():
            return _number(value, cell.number_format)
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case timedelta():
            return f"PT{_number(value.total_seconds(), '')}S"
        case datetime() | time():
            return value.isoformat()
    return str(value).strip()


def _number(value: float, number_format: str) -> NumberCell:
    if abs(value) >= 10**_EXACT_DIGITS:
        # Its last digits are lost. In this spelling, it is refused as a key or as an amount.
        return NumberCell(f"{value:.5E}")
    # A spreadsheet shows 15 digits, so 0.1 + 0.2 is 0.3 there.
    text = format(Decimal(f"{value:.{_EXACT_DIGITS}g}"), "f")
    is_padded = text.isdigit() and re.fullmatch("0+", number_format)
    return NumberCell(text.zfill(len(number_format)) if is_padded else text)
