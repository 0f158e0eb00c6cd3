"""CSV as spreadsheets and people save it. Every cell stays text."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import TextIO

from counterfoil.files.rows import MAX_ROW_CHARS, TOO_LONG, BadRow, Row, folded, lines, quoted

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20


def read_csv(stream: TextIO, fields: Collection[str]) -> Iterator[Row | BadRow]:
    """Rows by column name. `fields` tells the header from a title above it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    source = ((number, line) for number, line in enumerate(lines(stream), 1))
    head: list[tuple[int, str]] = []
    for numbered in source:
        if numbered[1].strip():
            head = [numbered, *islice(source, _HEADER_WITHIN - 1)]
            break
    if not head:
        return
    start, delimiter = _find_header([line for _, line in head], fields)
    records = _records(chain(head[start:], source), delimiter)
    line, names = next(records, (0, []))
    _check_header(line, names, fields)
    width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    for line, cells in records:
        if cells == names:  # two exports, joined
            continue
        stray = [c for i, c in enumerate(cells) if c and (i >= len(names) or not names[i])]
        if stray:
            yield BadRow(
                line,
                f"{quoted(stray[0])} is under no column of the header. Name its column, or put "
                f"quotes round a cell that holds {delimiter!r}",
            )
        elif len(cells) < width:
            yield BadRow(line, f"it has {len(cells)} of the header's {width} cells")
        else:
            yield Row(line, {n: cell for n, cell in zip(names, cells, strict=False) if n}, True)


def _find_header(head: list[str], fields: Collection[str]) -> tuple[int, str]:
    wanted = {folded(field) for field in fields}
    declared = re.fullmatch(r'"?sep=([^\w\n"])"?\s*', head[0], re.IGNORECASE)
    found = []
    for index in range(bool(declared), len(head)):
        for delimiter in declared[1] if declared else _DELIMITERS:
            try:
                cells = next(csv.reader([head[index]], delimiter=delimiter, skipinitialspace=True))
            except (csv.Error, StopIteration):
                continue
            if named := [folded(cell) for cell in cells if cell.strip()]:
                known = {name.partition(".")[0] for name in named} & wanted
                found.append((len(known), -index, len(named), delimiter))
    if not found:
        return len(head), ","
    _, above, width, delimiter = max(found, key=lambda candidate: candidate[:3])
    # A line as full as the header is not a title, and skipping it could lose a row.
    for _, earlier, cells_there, same in found:
        if earlier > above and same == delimiter and cells_there >= max(width, 2):
            return -earlier, delimiter
    return -above, delimiter


def _records(source: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str]]]:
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


def _check_header(line: int, names: list[str], fields: Collection[str]) -> None:
    given = {folded(name).partition(".")[0] for name in names}
    if names and fields and not given & {folded(field) for field in fields}:
        raise BadRow(line, f"the first line must name the columns: {', '.join(fields)}")
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise BadRow(line, f"the header has two columns named {quoted(name)}")
        seen.add(name)
