"""Has Python's garbage collector run less often while many calls are in flight.

It starts whenever some hundreds more objects are alive than before, and each call holds dozens. So
it would examine every call several times over, although they all free their objects as they end.
"""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The small later numbers keep full collections about as frequent as Python's own settings do.
_THRESHOLDS = (25_000, 1, 1)
_PYTHONS_OWN = 2000 if sys.version_info >= (3, 13) else 700

_lock = threading.Lock()
_users = 0
_replaced: tuple[int, int, int] | None = None


@contextmanager
def fewer_collections() -> Iterator[None]:
    """A program that has set a first threshold of its own keeps its settings."""
    global _users, _replaced
    with _lock:
        _users += 1
        if _users == 1 and gc.get_threshold()[0] == _PYTHONS_OWN:
            _replaced = gc.get_threshold()
            gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users and _replaced is not None:
                if gc.get_threshold()[0] == _THRESHOLDS[0]:
                    gc.set_threshold(*_replaced)
                _replaced = None
