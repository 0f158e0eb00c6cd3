"""Finds the name that a user probably meant."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

# Comparing takes quadratic time, and both the word and the choices may come from a user's file.
_MAX_CHARS = 120
_MAX_CHOICES = 1000


def folded(name: str) -> str:
    """A name without its letter case and separators, so `Order ID` equals `order_id`."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that is most like `word`, or None if none is at least `cutoff` alike."""
    names = {folded(choice[:_MAX_CHARS]): choice for choice in islice(choices, _MAX_CHOICES)}
    close = get_close_matches(folded(word[:_MAX_CHARS]), names, 1, cutoff)
    return names[close[0]] if close else None
