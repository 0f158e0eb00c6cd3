"""Checks every row of a file before anything is done with any of them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import chain, pairwise
from typing import TypeVar

from counterfoil.files import totals
from counterfoil.files.opening import InputFile
from counterfoil.files.rows import BadFile, BadRow, Row, refuse_bad_cells

T = TypeVar("T")

_MAX_KINDS = 20


def checked_rows(
    file: InputFile,
    fields: Collection[str],
    check: Callable[[Row], T],
    *,
    is_ledger: bool = False,
) -> Iterator[tuple[Row, T]]:
    """Each good row, with what `check` returned for it. `check` raises `BadRow` for a bad one.

    With `is_ledger`, a row of totals goes to `check` like any other, or is left out if it is
    shorter than the header. Only `check` knows which cells matter, so it looks for a `BadCell`.

    Raises:
        BadFile: After the last row, if any was bad. Rows with the same problem are reported
            once, since a wrong header would otherwise be reported for every row.
    """
    first_of_kind: dict[tuple[str | None, str], BadRow] = {}
    counts: Counter[tuple[str | None, str]] = Counter()
    previous: Row | None = None
    for row, following in pairwise(chain(file.rows(fields), [None])):
        try:
            if isinstance(row, BadRow):
                if is_ledger and row.problem == totals.PROBLEM:
                    continue
                raise row
            assert row is not None
            above, previous = previous, row
            if row.from_csv and not is_ledger:
                refuse_bad_cells(row.line, row.value.values())
            if above and not following and not is_ledger:
                yield row, _check_last(row, above, check)
            else:
                yield row, check(row)
        except BadRow as bad:
            first_of_kind.setdefault((bad.field, bad.problem), bad)
            counts[bad.field, bad.problem] += 1
            if len(counts) == _MAX_KINDS:
                break
    if counts:
        problems = [
            f"{file.name}, {first}"
            + f" (and {_rows(counts[kind] - 1, 'more')})" * (counts[kind] > 1)
            for kind, first in first_of_kind.items()
        ]
        more = " or more" if len(counts) == _MAX_KINDS else ""
        raise BadFile(f"{file.name} has {_rows(counts.total(), 'bad')}{more}.", problems)


def _check_last(row: Row, above: Row, check: Callable[[Row], T]) -> T:
    """Refuse a labelled row of totals even if it fits the types, or the sum would be sent too."""
    cells = row.value.values() if isinstance(row.value, dict) else ()
    # If the row above has the same word, the word is one of its column's values.
    if row.from_csv and totals.label(cells) not in (None, totals.label(above.value.values())):
        raise BadRow(row.line, totals.PROBLEM)
    try:
        return check(row)
    except BadRow as bad:
        if not totals.is_possible(cells):
            raise
        hint = "This last row looks like a row of totals. If it is, remove it"
        raise BadRow(row.line, f"{bad.problem.rstrip('.')}. {hint}", bad.field) from None


def _rows(count: int, adjective: str) -> str:
    return f"{count:,} {adjective} row{'s' * (count != 1)}"
