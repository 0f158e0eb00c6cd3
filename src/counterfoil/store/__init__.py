"""The effect store: the protocol, and its SQL form on SQLite and PostgreSQL."""

from typing import TYPE_CHECKING, Any

from counterfoil.common.lazy import lazy_exports
from counterfoil.core.errors import StoreError
from counterfoil.core.record import Applied, Attempt, Change, Decision, Moment, Record, Step
from counterfoil.core.waiters import due_at
from counterfoil.store.protocol import Count, EffectStore, Filter, History

if TYPE_CHECKING:
    from counterfoil.store.sql.store import SqlStore

__all__ = [
    "Applied",
    "Attempt",
    "Change",
    "Count",
    "Decision",
    "EffectStore",
    "Filter",
    "History",
    "Moment",
    "Record",
    "SqlStore",
    "Step",
    "StoreError",
    "due_at",
]


def as_store(given: Any) -> EffectStore:
    """`given` if it is a store, or else the SQL store on that URL or engine."""
    if isinstance(given, EffectStore):
        return given
    from counterfoil.store.sql.store import SqlStore

    return SqlStore(given)


# Workflow files import this package on the way to `command`, and must not load SQLAlchemy.
__getattr__ = lazy_exports(__name__, {"SqlStore": "sql.store"})
