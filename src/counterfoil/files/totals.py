"""Recognises the row of totals that a spreadsheet's export often ends with."""

import re
from collections.abc import Iterable, Sequence

from counterfoil.files.rows import BadCell

PROBLEM = (
    "it looks like a row of totals, which is not an input. Remove it, or if it is an input, move "
    "it above another row"
)
_LABEL = re.compile(
    r"(grand |sub[ -]?)?(totals?|totale?|totaal|sum|summe|suma|somme|gesamt(summe)?|合计|合計)"
    r"( (amount|due|paid|value|général|general|(?-i:[A-Z]{3})))?( ?\(.*\))? ?:?",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"[^\w:/]*[0-9][0-9.,'\s]*[^\w:/]*")


def label(cells: Iterable[object]) -> str | None:
    """The first text among the cells, if it is a word such as Total and there is an amount."""
    filled = _filled(cells)
    words = [cell for cell in filled if not _AMOUNT.fullmatch(cell)]
    # After an id or a number, and beside other text, such a word is more likely to be a value.
    leads = len(words) == 1 or words[:1] == filled[:1]
    found = 0 < len(words) < len(filled) and leads and _LABEL.fullmatch(words[0])
    return words[0] if found else None


def is_row_of(cells: Iterable[str], ids: Sequence[str]) -> bool:
    """Whether a row holds totals, given those of its cells that should name a write."""
    if not ids:
        cells = list(cells)
        return label(cells) is not None or is_possible(cells)
    return _LABEL.fullmatch(ids[0][:100]) is not None and label(cells) is not None


def is_possible(cells: Iterable[object]) -> bool:
    """Whether the cells begin with such a word, or begin with a gap and hold only amounts."""
    cells = list(cells)
    filled = _filled(cells)
    only_amounts = cells[:1] == [""] and all(map(_AMOUNT.fullmatch, filled))
    return only_amounts or any(map(_LABEL.fullmatch, filled[:1]))


def _filled(cells: Iterable[object]) -> list[str]:
    # A sum that has no value is an amount all the same.
    texts = ("0" if isinstance(cell, BadCell) else cell for cell in cells)
    return [str(text)[:100] for text in texts if text not in (None, "")]
