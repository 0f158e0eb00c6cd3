"""A row of input, the errors about rows and files, and the limits that every format shares."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

MAX_ROW_CHARS = 1_000_000
MAX_DEPTH = 50
TOO_LONG = f"the row is over the limit of {MAX_ROW_CHARS:,} characters"

# The `surrogateescape` error handler turns each invalid byte into one of these characters.
_UNDECODED = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    """One value of a file, in JSON types. From CSV, `value` maps each column to its cell's text."""

    line: int
    value: Any
    from_csv: bool = False


class NumberCell(str):
    """A workbook's number, written with a decimal point. Unlike text, it has only one reading."""


class BadCell(str):
    """A workbook's cell that has no value. Its text says why."""


class BadRow(Exception):
    """A problem in one row. A reader yields it if it can go on, and raises it if it cannot."""

    def __init__(self, line: int, problem: str, field: str | None = None) -> None:
        super().__init__(f"line {line}{f', field {field}' if field else ''}: {problem}")
        self.line = line
        self.problem = problem
        self.field = field


class BadFile(Exception):
    """A file cannot be used. `problems` has one line for each kind of bad row in it."""

    def __init__(self, message: str, problems: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.problems = problems


def refuse_bad_cells(line: int, cells: Iterable[object]) -> None:
    for cell in cells:
        if isinstance(cell, BadCell):
            raise BadRow(line, cell)


def lines(stream: TextIO) -> Iterator[str]:
    """The lines of `stream`. A line that is too long is refused before all of it is in memory."""
    number = 0
    while line := stream.readline(MAX_ROW_CHARS + 2):
        number += 1
        if len(line) - line.endswith("\n") > MAX_ROW_CHARS:
            raise BadRow(number, TOO_LONG)
        check_text(line, number)
        # Files that were joined keep their byte order marks, and DOS ended a file with Ctrl-Z.
        yield "\n" if line.strip() == "\x1a" else line.lstrip("\ufeff")


def check_text(text: str, first_line: int) -> None:
    """Raise `BadRow` if `text` has a NUL, or a byte that was not valid in the file's encoding."""
    if (at := text.find("\0")) >= 0:
        problem = "it holds a NUL byte, so it is not text. Save it as UTF-8"
    elif not text.isascii() and (found := _UNDECODED.search(text)):
        at = found.start()
        problem = (
            f"byte 0x{ord(found[0]) - 0xDC00:02X} is not valid in this encoding. Save the file as "
            "UTF-8, or name its encoding, as in --encoding cp1252"
        )
    else:
        return
    raise BadRow(first_line + text.count("\n", 0, at), problem)


def quoted(value: str) -> str:
    """The start of `value` in quotes, for an error message."""
    return repr(value if len(value) <= 40 else value[:39] + "…")
