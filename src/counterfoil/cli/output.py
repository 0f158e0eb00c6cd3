"""Writes to the terminal. Nothing is read as markup, and control characters are spelled out."""

import dataclasses
import json
from collections.abc import Sequence
from datetime import date, time
from typing import Any

import click

from counterfoil.common.text import printable


def say(text: str = "") -> None:
    """Print one line of the result on standard output."""
    click.echo(printable(text))


def note(text: str) -> None:
    """Print one line of progress or advice on standard error."""
    click.echo(printable(text), err=True)


def emit(value: Any) -> None:
    """Print one line of `--json` output."""
    line = json.dumps(value, default=_plain)
    if "NaN" in line or "Infinity" in line:  # JSON has no numbers for these.
        line = json.dumps(json.loads(line, parse_constant=str))
    click.echo(line.replace("\x7f", "\\u007f"))


def as_text(value: Any) -> str:
    """Format a user's value as JSON for a person to read."""
    return json.dumps(value, default=_plain, ensure_ascii=False)


def table(rows: Sequence[Sequence[object]], *, heading: bool = True, indent: str = "") -> None:
    """Print aligned columns. Nothing is cut or wrapped, so an id can always be copied."""
    from rich.cells import cell_len

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), 60) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = [c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True)]
        line = (indent + "  ".join(padded)).rstrip()
        click.echo(click.style(line, bold=True) if heading and not number else line)


def age(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, date | time):
        return value.isoformat()
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, bytes_mode="base64", serialize_unknown=True)
