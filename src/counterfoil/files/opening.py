"""Opens a file of inputs, and finds its encoding and its format."""

import io
import json
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import IO, TextIO

from counterfoil.files import csvs, jsons
from counterfoil.files.rows import MAX_ROW_CHARS, BadFile, BadRow, Row

_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv"}
_NOT_TEXT = (
    ((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), "a workbook or an archive. Save the sheet as CSV"),
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX"), "compressed. Unpack it first"),
)


class InputFile:
    """An open file of rows, which can be read more than once."""

    def __init__(self, name: str, stream: TextIO, format: str | None) -> None:
        self.name = name
        self._stream = stream
        self._format = format

    def rows(self, fields: Collection[str] = ()) -> Iterator[Row | BadRow]:
        """Each row, or what is wrong with it. `fields` helps to find the header of a CSV file."""
        line = 0
        try:
            for row in self._reader(fields):
                line = row.line
                yield row
        except BadRow as fatal:
            yield fatal
        except UnicodeError:
            yield BadRow(line + 1, f"from about here it is not valid {self._stream.encoding}")

    def _reader(self, fields: Collection[str]) -> Iterator[Row | BadRow]:
        self._stream.seek(0)
        head = self._stream.read(MAX_ROW_CHARS + 2).lstrip("\ufeff \t\n")
        self._stream.seek(0)
        first, _, rest = head.partition("\n")
        if first.startswith("```"):
            raise BadRow(1, "the file is inside a Markdown code fence. Remove the lines of ```")
        kind = self._format or _SUFFIXES.get(PurePath(self.name).suffix.lower())
        if kind == "csv" or (kind is None and not first.startswith(("{", "["))):
            return csvs.read_csv(self._stream, fields)
        if first.startswith("[") and self._format != "jsonl":
            # A row may itself be an array, of a command's arguments.
            one_a_line = _is_json(first) and (kind == "jsonl" or rest.lstrip().startswith("["))
            if self._format == "json" or not one_a_line:
                return jsons.read_array(self._stream)
        elif first.startswith("{") and not _is_json(first) and not rest.startswith("{"):
            return jsons.read_values(self._stream)
        return jsons.read_lines(self._stream)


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
    """Open `path`, or standard input for `-`. `format` is jsonl, json or csv. Raises `BadFile`."""
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        try:
            raw: IO[bytes]
            raw = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if path == "-" or not raw.seekable():
                source, raw = raw, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(source, raw)
                raw.seek(0)
            head = raw.read(4)
            raw.seek(0)
        except OSError as error:
            raise BadFile(f"Cannot read {name}: {error.strerror}.") from None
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
        yield InputFile(name, stack.enter_context(stream), format)
