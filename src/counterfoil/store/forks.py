"""Keeps the store's threads, locks and connections usable across `os.fork`."""

import os
import weakref


class ForkAware:
    """An object that is told when its process forks."""

    def __init__(self) -> None:
        _instances.add(self)

    def before_fork(self) -> None:
        """Called in the parent, on the thread that forks."""

    def after_fork_in_parent(self) -> None:
        """Called in the parent, once the child exists."""

    def after_fork_in_child(self) -> None:
        """Called in the child, which has none of the parent's other threads."""


_instances: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def _tell(event: str) -> None:
    for instance in list(_instances):
        getattr(instance, event)()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=lambda: _tell("before_fork"),
        after_in_parent=lambda: _tell("after_fork_in_parent"),
        after_in_child=lambda: _tell("after_fork_in_child"),
    )
