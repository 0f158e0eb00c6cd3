"""Opens a file of inputs, and finds its encoding and its format."""

import io
import json
import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import PurePath
from typing import IO, Any, TextIO

from counterfoil.files import csvs, jsons, workbooks
from counterfoil.files.rows import MAX_ROW_CHARS, BadFile, BadRow, Row

_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv"}
_ZIP = b"PK\x03\x04"
_ROWS_FOR_NAMES = 100
_NOT_TEXT = (
    ((b"\xd0\xcf\x11\xe0",), "a workbook that is .xls or has a password. Save it as .xlsx or CSV"),
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX"), "compressed. Unpack it first"),
)


class InputFile(ABC):
    """An open file of rows, which can be read more than once.

    Attributes:
        written_at: When the file was last changed, in epoch seconds. A pipe has no such time.
    """

    def __init__(self, name: str, written_at: float | None) -> None:
        self.name = name
        self.written_at = written_at

    def rows(self, fields: Collection[str] = ()) -> Iterator[Row | BadRow]:
        """Each row, or what is wrong with it. `fields` helps to find the header of a table."""
        line = 0
        try:
            for row in self._reader(fields):
                line = row.line
                yield row
        except BadRow as fatal:
            yield fatal
        except UnicodeError as error:
            yield BadRow(line + 1, f"from about here it is not valid {_encoding_of(error)}")

    def columns(self) -> list[str]:
        """The names in a table's header, or in the first rows of JSON. Raises `BadFile`."""
        try:
            return [name for name in dict.fromkeys(self._names()) if name]
        except (BadRow, UnicodeError) as error:
            raise BadFile(f"{self.name} cannot be read: {error}.") from None

    @abstractmethod
    def _reader(self, fields: Collection[str]) -> Iterator[Row | BadRow]: ...

    @abstractmethod
    def _names(self) -> Iterable[str]: ...


class _Workbook(InputFile):
    def __init__(self, name: str, written_at: float | None, book: workbooks.Workbook) -> None:
        super().__init__(name, written_at)
        self._book = book

    def _reader(self, fields: Collection[str]) -> Iterator[Row | BadRow]:
        return csvs.named_rows(self._book.from_header(fields), fields, "Name its column")

    def _names(self) -> Iterable[str]:
        return next(self._book.from_header(None), (0, []))[1]


class _TextFile(InputFile):
    def __init__(
        self, name: str, written_at: float | None, stream: TextIO, format: str | None
    ) -> None:
        super().__init__(name, written_at)
        self._stream = stream
        self._format = format

    def _reader(self, fields: Collection[str]) -> Iterator[Row | BadRow]:
        return self._json_reader() or csvs.read_csv(self._stream, fields)

    def _names(self) -> Iterable[str]:
        if (rows := self._json_reader()) is None:
            return next(csvs.from_header(self._stream, None)[0], (0, []))[1]
        good = [row for row in islice(rows, _ROWS_FOR_NAMES) if isinstance(row, Row)]
        return [name for row in good for name in _dotted_names(row.value)]

    def _json_reader(self) -> Iterator[Row | BadRow] | None:
        """Go back to the start, and give the reader for the file's kind of JSON, if it is JSON."""
        self._stream.seek(0)
        head = self._stream.read(MAX_ROW_CHARS + 2).lstrip("\ufeff \t\n")
        self._stream.seek(0)
        first, _, rest = head.partition("\n")
        if first.startswith("```"):
            raise BadRow(1, "the file is inside a Markdown code fence. Remove the lines of ```")
        kind = self._format or _SUFFIXES.get(PurePath(self.name).suffix.lower())
        if kind == "csv" or (kind is None and not first.startswith(("{", "["))):
            return None
        if first.startswith("[") and self._format != "jsonl":
            # A row may itself be an array, of a command's arguments.
            one_a_line = _is_json(first) and (kind == "jsonl" or rest.lstrip().startswith("["))
            if self._format == "json" or not one_a_line:
                return jsons.read_array(self._stream)
        elif first.startswith("{") and not _is_json(first) and not rest.startswith("{"):
            return jsons.read_values(self._stream)
        return jsons.read_lines(self._stream)


def _encoding_of(error: UnicodeError) -> str:
    return str(getattr(error, "encoding", "text"))


def _dotted_names(value: Any) -> Iterator[str]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield name
        yield from (f"{name}.{rest}" for rest in _dotted_names(inner))


def _is_json(text: str) -> bool:
    try:
        jsons.parse(text)
    except ValueError:
        return False
    return True


@contextmanager
def open_input(
    path: str, *, format: str | None = None, encoding: str | None = None
) -> Iterator[InputFile]:
    """Open `path`, or standard input for `-`. Raises `BadFile`.

    `format` is jsonl, json or csv. An .xlsx workbook is known by its contents.
    """
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        try:
            raw: IO[bytes]
            raw = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            is_pipe = path == "-" or not raw.seekable()
            written_at = None if is_pipe else os.fstat(raw.fileno()).st_mtime
            if is_pipe:
                source, raw = raw, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(source, raw)
                raw.seek(0)
            head = raw.read(4)
            raw.seek(0)
        except OSError as error:
            raise BadFile(f"Cannot read {name}: {error.strerror}.") from None
        if head == _ZIP:
            yield _Workbook(
                name, written_at, stack.enter_context(closing(workbooks.Workbook(name, raw)))
            )
            return
        for marks, what in _NOT_TEXT:
            if head.startswith(marks):
                raise BadFile(f"{name} is {what}.")
        # This finds UTF-16, UTF-32 and byte order marks in any text, and otherwise says UTF-8.
        if (detected := json.detect_encoding(head)) != "utf-8" or not encoding:
            encoding = detected
        try:
            stream = io.TextIOWrapper(raw, encoding, "surrogateescape")
        except LookupError:
            raise BadFile(f"There is no text encoding named {encoding!r}.") from None
        yield _TextFile(name, written_at, stack.enter_context(stream), format)
