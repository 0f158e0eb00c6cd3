"""Reads text as numbers and truth values. Text that has two readings is refused."""

import math
import re
from decimal import Decimal

from counterfoil.files.rows import quoted

_PLAIN = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(?P<exponent>[eE][+-]?[0-9]{1,3})?")
_USUAL_AMOUNT = re.compile(r"-?[0-9]{1,30}\.[0-9]{2}")
_FRACTION_OR_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_ACCOUNTING_NEGATIVE = re.compile(r"\(([0-9][^()]*)\)|([0-9][^-]*)-")
_GROUPING = "' \u00a0\u202f\u2019"
# East Asian keyboards type the full-width forms of ASCII, and typesetting has its own minus sign.
_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}
_NAME_THE_MARK = "Name the decimal mark with --decimal . or --decimal ,"
_MAX_CHARS = 1000


class NumberReader:
    """Reads the numbers of one file, and holds them all to one decimal mark.

    Args:
        mark: The decimal mark, if the user has named it.
    """

    def __init__(self, mark: str | None = None) -> None:
        self.mark = mark
        self._first_marked: tuple[str, str] | None = None

    def read(self, text: str, *, allow_exponent: bool = False) -> Decimal:
        """The exact value of `text`. Raises `ValueError`."""
        if self.mark != "," and _USUAL_AMOUNT.fullmatch(text):
            # Most cells are like this one, and the general way takes several times as long.
            self._require_one_mark(".", text)
            return Decimal(text)
        plain = text.strip().translate(_TO_ASCII) if len(text) <= _MAX_CHARS else ""
        if negative := _ACCOUNTING_NEGATIVE.fullmatch(plain):
            plain = f"-{negative[1] or negative[2]}"
        if self.mark is None and _FRACTION_OR_THOUSANDS.fullmatch(plain):
            why = "may be a fraction or thousands" if "." in plain else "has separators"
            raise ValueError(f"{quoted(text)} {why}. {_NAME_THE_MARK}")
        mark = self.mark or _evident_mark(plain)
        found = _PLAIN.fullmatch(_without_grouping(plain, mark or "."))
        if found is None:
            if not re.fullmatch(rf"[+-]?[0-9][0-9.,{_GROUPING}]*", plain):
                raise ValueError(f"{quoted(text)} is not a number. Write digits only, with no unit")
            if self.mark:
                raise ValueError(f"{quoted(text)} is not a number with --decimal {mark}")
            raise ValueError(f"{quoted(text)} has separators that are not between thousands")
        if found["exponent"] and not allow_exponent:
            raise ValueError(
                f"{quoted(text)} may have been rounded by a spreadsheet. Write it in full"
            )
        if allow_exponent and not math.isfinite(float(found[0])):
            raise ValueError(f"{quoted(text)} is too large")
        if mark:
            self._require_one_mark(mark, text)
        return Decimal(found[0])

    def _require_one_mark(self, mark: str, text: str) -> None:
        first_mark, first = self._first_marked = self._first_marked or (mark, text)
        if mark != first_mark:
            raise ValueError(
                f"{quoted(text)} has another decimal mark than the earlier {quoted(first)}. Write "
                "every number with the same one"
            )


def _evident_mark(plain: str) -> str | None:
    """The decimal mark that a number's points and commas imply, if it has any."""
    marks = re.findall("[.,]", plain)
    if not marks:
        return None
    # A number has one decimal mark at most, so a repeated one groups thousands.
    return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


def _without_grouping(plain: str, mark: str) -> str:
    """The number with a decimal point, and nothing between thousands. It is empty if malformed."""
    whole, has_mark, fraction = plain.partition(mark)
    separators = re.escape(_GROUPING + ".,".replace(mark, ""))
    if re.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}([{separators}][0-9]{{3}})+", whole):
        whole = re.sub(f"[{separators}]", "", whole)
    if "." in whole:
        return ""
    return f"{whole}.{fraction}" if has_mark else whole


def whole_number(value: Decimal) -> int:
    if value != value.to_integral_value():
        raise ValueError(f"{quoted(str(value))} is not a whole number")
    return int(value)


def truth(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("true", "yes", "y", "1", "false", "no", "n", "0"):
        raise ValueError(f"{quoted(text)} is neither true nor false")
    return word in ("true", "yes", "y", "1")
