"""CSV as spreadsheets and people save it. Every cell stays text."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain, dropwhile, islice
from typing import NamedTuple, TextIO

from counterfoil.common.suggestions import folded
from counterfoil.files import totals
from counterfoil.files.rows import MAX_ROW_CHARS, TOO_LONG, BadRow, Row, lines, quoted

_DELIMITERS = ",;\t|"
HEADER_WITHIN = 20

Cells = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""


def read_csv(stream: TextIO, fields: Collection[str]) -> Iterator[Row | BadRow]:
    """Rows by column name. `fields` tells the header from a title above it."""
    records, delimiter = from_header(stream, fields)
    advice = f"Name its column, or put quotes round a cell that holds {delimiter!r}"
    return named_rows(records, fields, advice)


def from_header(stream: TextIO, fields: Collection[str] | None) -> tuple[Iterator[Cells], str]:
    """The rows from the header on, and the delimiter. For None, the widest line is the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    source = dropwhile(lambda numbered: not numbered[1].strip(), enumerate(lines(stream), 1))
    head = list(islice(source, HEADER_WITHIN))
    start, delimiter = _find_header([line for _, line in head], fields) if head else (0, ",")
    return _records(chain(head[start:], source), delimiter), delimiter


def named_rows(
    records: Iterator[Cells], fields: Collection[str], stray_advice: str
) -> Iterator[Row | BadRow]:
    """The rows after the first, with their cells under the names in the first."""
    line, names = next(records, (0, []))
    _check_header(line, names, fields)
    width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    for line, cells in records:
        if cells == names:  # Two exports that were joined repeat their header.
            continue
        stray = [c for i, c in enumerate(cells) if c and (i >= len(names) or not names[i])]
        if stray:
            problem = f"{quoted(stray[0])} is under no column of the header. {stray_advice}"
            yield BadRow(line, problem)
        elif len(cells) < width:
            short = f"it has {len(cells)} of the header's {width} cells"
            yield BadRow(line, totals.PROBLEM if totals.label(cells) else short)
        else:
            yield Row(line, {n: cell for n, cell in zip(names, cells, strict=False) if n}, True)


class Header(NamedTuple):
    """One way to read one of the first lines as the header."""

    position: int
    delimiter: str
    width: int
    known_names: int

    @classmethod
    def of(
        cls, position: int, delimiter: str, cells: list[str], fields: Collection[str] | None
    ) -> "Header":
        named = [folded(cell) for cell in cells if cell.strip()]
        if fields is None:
            return cls(position, delimiter, len(named), len(named))
        known = _names_and_stems(named) & set(map(folded, fields))
        return cls(position, delimiter, len(named), len(known))


def _find_header(head: list[str], fields: Collection[str] | None) -> tuple[int, str]:
    """The index in `head` of the line that names the most fields, and its delimiter."""
    # Excel takes the delimiter from a first line such as `sep=;`.
    declared = re.fullmatch(r'"?sep=([^\w\n"])"?\s*', head[0], re.IGNORECASE)
    found = []
    for index in range(bool(declared), len(head)):
        for delimiter in declared[1] if declared else _DELIMITERS:
            try:
                cells = next(csv.reader([head[index]], delimiter=delimiter, skipinitialspace=True))
            except (csv.Error, StopIteration):
                continue
            if (header := Header.of(index, delimiter, cells, fields)).width:
                found.append(header)
    return best_header(found)[:2] if found else (len(head), ",")


def best_header(found: list[Header]) -> Header:
    """The line that names the most fields, unless that would skip what may be a row."""
    best = max(found, key=lambda header: (header.known_names, -header.position, header.width))
    # An earlier line as full as the header is not a title, and skipping it could lose a row.
    for other in found:
        as_full = other.delimiter == best.delimiter and other.width >= max(best.width, 2)
        if as_full and other.position < best.position:
            return other
    return best


def _records(source: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Cells]:
    """The cells of each row that is not empty, with the number of the row's first line."""
    first = size = 0

    def feed() -> Iterator[str]:
        nonlocal first, size
        for number, line in source:
            first, size = first or number, size + len(line)
            if size > MAX_ROW_CHARS + 1:
                raise BadRow(first, f"{TOO_LONG}. Is a quote left open?")
            yield line

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
            if any(cells := [cell.strip() for cell in cells]):
                yield first, cells
            first = size = 0
    except csv.Error:
        problem = 'a quote is left open, or text follows it. Inside quotes, write a quote as ""'
        raise BadRow(first, problem) from None


def _names_and_stems(names: list[str]) -> set[str]:
    """A column such as `address.city` may be asked for by its own name, or as part of `address`."""
    return {form for name in map(folded, names) for form in (name, name.partition(".")[0])}


def _check_header(line: int, names: list[str], fields: Collection[str]) -> None:
    if names and fields and not _names_and_stems(names) & set(map(folded, fields)):
        problem = f"the first line must name the columns: {', '.join(fields)}"
        raise BadRow(line, f"{problem}. It has {', '.join(map(quoted, names[:40]))}")
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise BadRow(line, f"the header has two columns named {quoted(name)}")
        seen.add(name)
