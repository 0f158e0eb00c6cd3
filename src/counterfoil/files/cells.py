"""Compares a ledger's cell with a value of a command's input, by the type of that value."""

import json
import re
import unicodedata
from collections.abc import Mapping
from datetime import date, datetime, tzinfo
from decimal import Decimal
from enum import Enum
from typing import Any

from counterfoil.files import scalars
from counterfoil.files.dates import DateReader
from counterfoil.files.rows import NumberCell, quoted
from counterfoil.files.scalars import NumberReader

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DECIMAL_TEXT = re.compile(r"-?[0-9]+\.[0-9]+")
_WITH_EXPONENT = re.compile(r"-?[0-9]([.,][0-9]{1,30})?[eE][+-]?[0-9]{1,2}")
_CURRENCY = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])|[A-Z]{1,2}(?=\$)")


def as_cell(value: Any, *, exact_text: bool = False) -> str:
    """A JSON or Python value as a cell. With `exact_text`, "1.234" is known to be a fraction."""
    if isinstance(value, Enum):
        value = value.value
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float() | Decimal():
            return NumberCell(format(Decimal(getattr(value, "text", str(value))), "f"))
        case date():
            return value.isoformat()
        case dict() | list():
            return json.dumps(value, default=str)
        case str() if exact_text and _PLAIN_NUMBER.fullmatch(value):
            return NumberCell(value)
    return str(value).strip()


def plain_text(text: str) -> str:
    """`text` without the differences of letter case, width and spacing that exports bring."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


class CellReader:
    """Reads the cells of one ledger. Its methods raise `ValueError` for a cell that they cannot.

    Args:
        scale: By field, what the ledger's number is multiplied by to give the field's unit.
        zone: The time zone of the times that have none.
    """

    def __init__(
        self,
        numbers: NumberReader,
        dates: DateReader,
        scale: Mapping[str, Decimal],
        zone: tzinfo | None,
    ) -> None:
        self._numbers, self._dates = numbers, dates
        self._exact = NumberReader(".")
        self._scale, self._zone = scale, zone

    def agrees(self, field: str, stored: Any, cell: str) -> bool:
        """Whether `cell` says what the input's `field` does. Letter case plays no part."""
        if isinstance(stored, Enum):
            stored = stored.value
        if hasattr(stored, "get_secret_value"):
            raise ValueError(f"{field} is a secret, and is not compared")
        if stored is None or not cell:
            return stored in (None, "") and not cell
        if type(stored) in (int, float, Decimal) and _WITH_EXPONENT.fullmatch(cell):
            # Such a number may have been rounded, so it counts only if it agrees.
            amount = Decimal(cell.replace(",", ".")) * self._scale.get(field, 1)
            if amount == Decimal(str(stored)):
                return True
        match stored:
            case bool():
                return stored is scalars.truth(cell)
            case int():
                return stored == self._whole(field, cell)
            case float() | Decimal():
                return Decimal(str(stored)) == self.number(field, cell)
            case date():
                return self._same_time(stored, cell)
            case str() if stored != cell and _DECIMAL_TEXT.fullmatch(stored):
                return Decimal(stored) == self.number(field, cell)
            case dict() | list() | tuple():
                raise ValueError(f"{field} has several values. Compare one, as {field}.NAME")
        return plain_text(str(stored)) == plain_text(cell)

    def number(self, field: str, cell: str) -> Decimal:
        """The amount in `cell`, in the unit of `field`. A currency beside it is passed over."""
        if cell.isascii() and cell.isdigit() and len(cell) < 100:
            amount = Decimal(cell)
        elif isinstance(cell, NumberCell):
            amount = self._exact.read(cell)
        else:
            amount = self._numbers.read(_without_currency(cell))
        return amount * self._scale[field] if field in self._scale else amount

    def _whole(self, field: str, cell: str) -> Decimal:
        amount = self.number(field, cell)
        if field not in self._scale and amount != amount.to_integral_value():
            raise ValueError(
                f"{quoted(cell)} has a fraction, and {field} is a whole number. If the field is in "
                f"cents and the ledger is not, add --scale {field}=100"
            )
        return amount

    def _same_time(self, stored: date, cell: str) -> bool:
        text = self._dates.read(cell, "date-time")
        listed = datetime.fromisoformat(text)
        if not isinstance(stored, datetime):
            return stored == listed.date()
        if stored.tzinfo is None:
            listed = listed.replace(tzinfo=None)
        elif listed.tzinfo is None:
            if self._zone is None:
                raise ValueError(
                    f"{quoted(cell)} has no time zone. Name it, as in --time-zone Europe/Berlin"
                )
            stored = stored.astimezone(self._zone).replace(tzinfo=None)
        # A report gives a time as precisely as it cares to: by the day, the minute or the second.
        if ":" not in text:
            return stored.date() == listed.date()
        if listed.second == listed.microsecond == 0:
            stored = stored.replace(second=0)
        return stored.replace(microsecond=0) == listed.replace(microsecond=0)


def _without_currency(cell: str) -> str:
    if _PLAIN_NUMBER.fullmatch(cell):
        return cell
    bare = "".join(c for c in _CURRENCY.sub("", cell[:1001]) if unicodedata.category(c) != "Sc")
    return re.sub(r"(?<=[-\u2212(])\s+|\s+(?=[-)])", "", bare.strip()) or cell
