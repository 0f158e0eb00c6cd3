"""A row of input, and the limits that every format shares."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

MAX_ROW_CHARS = 1_000_000
MAX_DEPTH = 50
TOO_LONG = f"the row is over the limit of {MAX_ROW_CHARS:,} characters"

# What `surrogateescape` makes of a byte that is not valid in the encoding.
_UNDECODED = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    line: int
    value: Any  # JSON types; from CSV, the text of each cell by its column
    from_csv: bool = False


class BadRow(Exception):
    """What is wrong, and where. A reader yields it if it can go on, and raises it if not."""

    def __init__(self, line: int, problem: str, field: str | None = None) -> None:
        super().__init__(f"line {line}{f', field {field}' if field else ''}: {problem}")
        self.line = line
        self.problem = problem
        self.field = field


def lines(stream: TextIO) -> Iterator[str]:
    """Each line, without ever holding more than one row's worth."""
    number = 0
    while line := stream.readline(MAX_ROW_CHARS + 2):
        number += 1
        if len(line) - line.endswith("\n") > MAX_ROW_CHARS:
            raise BadRow(number, TOO_LONG)
        check_text(line, number)
        # Files that were joined keep their byte order marks, and DOS ended a file with Ctrl-Z.
        yield "\n" if line.strip() == "\x1a" else line.lstrip("\ufeff")


def check_text(text: str, first_line: int) -> None:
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


def folded(name: str) -> str:
    """A name without its letter case and separators: `Order ID` reads as `order_id`."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def quoted(value: str) -> str:
    return repr(value if len(value) <= 40 else value[:39] + "…")
