"""A label is a name from the user's code or a value of ours, never an id or a key."""

from collections import defaultdict

MAX_NAMES = 500
OTHER = "(other)"


class Names:
    """Bounds the values of each label, since a name can be built at run time from an id."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, set[str]] = defaultdict(set)

    def bounded(self, label: str, name: str) -> str:
        seen = self._seen[label]
        if name not in seen:
            if len(seen) >= MAX_NAMES:
                return OTHER
            seen.add(name)
        return name
