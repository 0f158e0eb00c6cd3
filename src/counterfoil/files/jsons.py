"""JSON Lines and JSON arrays, read one value at a time."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, Self, TextIO

from counterfoil.files.rows import (
    MAX_DEPTH,
    MAX_ROW_CHARS,
    TOO_LONG,
    BadRow,
    Row,
    check_text,
    lines,
    quoted,
)

_BLOCK = 65536
_SPACE = re.compile(r"[ \t\n\r]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


class ExactFloat(float):
    """A JSON number with a fraction. It keeps its digits, in case a Decimal is wanted."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        if not math.isfinite(number):
            raise ValueError(f"{quoted(text)} is not a number that JSON can carry")
        number.text = str(text)
        return number


def _integer(text: str) -> int:
    if len(text) > 1000:
        raise ValueError("a number has more than 1,000 digits")
    return int(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"{quoted(name)} is given twice")
        found[name] = value
    return found


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=ExactFloat, parse_constant=ExactFloat, parse_int=_integer
)


def parse(text: str) -> Any:
    """One JSON value. Raises `ValueError`, with a message for the user."""
    try:
        return _within_limits(_DECODER.decode(text), text)
    except json.JSONDecodeError as error:
        raise ValueError(_syntax_problem(error, error.colno)) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def _within_limits(value: Any, text: str) -> Any:
    if text.count("[") + text.count("{") > MAX_DEPTH or "\\u" in text:
        _check_depth_and_text(value, 1)
    return value


def _check_depth_and_text(value: Any, depth: int) -> None:
    if isinstance(value, str) and _SURROGATE.search(value):
        raise ValueError("it holds half of a Unicode surrogate pair")
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_depth_and_text(item, depth + 1)


def _syntax_problem(error: json.JSONDecodeError, column: int | None) -> str:
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
    rest, before = error.doc[error.pos :], error.doc[: error.pos].rstrip()
    if rest.startswith(("//", "/*", "#")):
        cause = "it has no comments"
    elif rest.startswith(("'", "\u201c", "\u201d")):
        cause = 'it needs plain double quotes (")'
    elif before.endswith(",") and rest.startswith(("}", "]")):
        cause = f"remove the comma before {rest[0]}"
    return f"it is not valid JSON{f' at column {column}' if column else ''}: {cause}"


def read_lines(stream: TextIO) -> Iterator[Row | BadRow]:
    """One value on each line. A bad line does not stop the reading."""
    for number, line in enumerate(lines(stream), 1):
        if line.strip():
            try:
                yield Row(number, parse(line.rstrip()))
            except ValueError as error:
                yield BadRow(number, str(error))


def read_values(stream: TextIO) -> Iterator[Row]:
    """Values one after another, each over several lines, as `jq` prints them."""
    scanner = _Scanner(stream)
    while scanner.peek():
        yield scanner.row()


def read_array(stream: TextIO) -> Iterator[Row]:
    """The items of one array, without holding the whole array in memory."""
    scanner = _Scanner(stream)
    scanner.take("[", "a JSON array begins with [")
    while scanner.peek() != "]":
        if not scanner.peek():
            raise BadRow(scanner.line, "the file ends before the array does. Was it cut short?")
        yield scanner.row()
        if scanner.peek() not in ("]", ""):
            scanner.take(",", "a comma or ] must follow each item of the array")
    scanner.take("]", "")
    if scanner.peek():
        raise BadRow(scanner.line, "there is more after the end of the array")


class _Scanner:
    """Reads JSON values from a stream in blocks, and counts the lines that it has passed."""

    def __init__(self, stream: TextIO) -> None:
        self.line = 1
        self._stream = stream
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that is not a space, or empty text at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read(_BLOCK):
                return self._text[self._at : self._at + 1]

    def take(self, mark: str, problem: str) -> None:
        if self.peek() != mark:
            raise BadRow(self.line, problem)
        self._at += 1

    def row(self) -> Row:
        while True:
            buffered = len(self._text) - self._at
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                if end - self._at > MAX_ROW_CHARS:
                    raise BadRow(self.line, TOO_LONG)
                # A number near the end of the block, such as `1.` or `1e+`, may go on in the next.
                if len(self._text) - end > 2 or not self._read(_BLOCK):
                    row = Row(self.line, _within_limits(value, self._text[self._at : end]))
                    self._advance(end)
                    return row
            except json.JSONDecodeError as error:
                incomplete = len(self._text) - error.pos < 16 or error.msg.startswith(
                    "Unterminated"
                )
                if incomplete and buffered > MAX_ROW_CHARS:
                    raise BadRow(self.line, TOO_LONG) from None
                if not incomplete or not self._read(max(buffered, _BLOCK)):
                    line = self.line + self._text.count("\n", self._at, error.pos)
                    column = error.colno if error.lineno > 1 else None
                    raise BadRow(line, _syntax_problem(error, column)) from None
            except RecursionError:
                raise BadRow(self.line, _TOO_DEEP) from None
            except ValueError as error:
                raise BadRow(self.line, str(error)) from None

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _read(self, size: int) -> bool:
        if block := self._stream.read(size):
            self._text, self._at = self._text[self._at :] + block, 0
            check_text(self._text, self.line)
        return bool(block)
