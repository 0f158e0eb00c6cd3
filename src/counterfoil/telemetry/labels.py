"""Keeps the number of series bounded. A label is never an id or a key."""

from collections import defaultdict

MAX_NAMES = 500
OTHER = "(other)"


class LabelValues:
    """Limits the values of each label, because a program may build names from ids."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, set[str]] = defaultdict(set)

    def bounded(self, label: str, name: str) -> str:
        seen = self._seen[label]
        if name not in seen:
            if len(seen) >= MAX_NAMES:
                return OTHER
            seen.add(name)
        return name
