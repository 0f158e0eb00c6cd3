"""Keeps the store's threads, locks and connections usable across `os.fork`."""

import os
import threading
import weakref


class ForkAware:
    """An object that is told when its process forks."""

    def __init__(self) -> None:
        with _lock:
            _instances.add(self)

    def before_fork(self) -> None:
        """Called in the parent, on the thread that forks."""

    def after_fork_in_parent(self) -> None:
        """Called in the parent, once the child exists."""

    def after_fork_in_child(self) -> None:
        """Called in the child, which has none of the parent's other threads."""


_instances: weakref.WeakSet[ForkAware] = weakref.WeakSet()
# This is held across a fork, so that the same objects are told before it and after it.
_lock = threading.Lock()


def _before() -> None:
    _lock.acquire()
    for instance in _instances:
        instance.before_fork()


def _after(in_child: bool) -> None:
    try:
        for instance in _instances:
            if in_child:
                instance.after_fork_in_child()
            else:
                instance.after_fork_in_parent()
    finally:
        _lock.release()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_before, after_in_parent=lambda: _after(False), after_in_child=lambda: _after(True)
    )
