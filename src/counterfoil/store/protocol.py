"""What a store must do. It applies rules atomically, and decides nothing."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from counterfoil.core.record import Applied, Attempt, Decision, Record, Step
from counterfoil.core.values import State


@dataclass(frozen=True)
class Filter:
    """Which records to list. Ages and times are those of a record's last change of state.

    Args:
        states: Only records in one of these states.
        command: Only records of the command with this name.
        workflow_id: Only records that this workflow asked for first, or is waiting for.
        older_than: Only records at least this many seconds old.
        newer_than: Only records at most this many seconds old.
        since: Only records from this time on, in epoch seconds.
        until: Only records from before this time.
        flagged: Only records that have a flag.
        provider_key: Only records whose latest attempt has this provider key.
        reference: Only records with this reference. A user's own store is never given these two.
        earlier_keys: Whether `provider_key` may also be that of an earlier generation.
    """

    states: Collection[State] = ()
    command: str | None = None
    workflow_id: str | None = None
    older_than: float | None = None
    newer_than: float | None = None
    since: float | None = None
    until: float | None = None
    flagged: bool = False
    provider_key: str | None = None
    reference: str | None = None
    earlier_keys: bool = False


class History(NamedTuple):
    """The attempts before the record's latest, and all decisions, oldest first."""

    attempts: list[Attempt]
    decisions: list[Decision]


class Count(NamedTuple):
    """How many records a command has in one state, and the age in seconds of the oldest."""

    command: str
    state: State
    records: int
    oldest_age: float


@runtime_checkable
class EffectStore(Protocol):
    """Where records are kept. Each method raises `StoreError` when the store cannot be used."""

    @property
    def keeps_history(self) -> bool:
        """Whether earlier attempts are kept. If not, no record gets a second attempt."""

    async def open(self) -> None:
        """Prepare for use. Each call is paired with one `close`, and the pairs may overlap."""

    async def close(self) -> None:
        """Undo one `open`. The last call releases what the store holds."""

    async def update(self, command_id: str, step: Step, known: Record | None = None) -> Applied:
        """Apply a rule to one record atomically, and return once the change is durable.

        The stored record gets the next `version`.

        Args:
            command_id: The id of the record, which need not exist.
            step: The rule. What it raises is raised here, with nothing changed.
            known: The record as the caller last saw it, given only for a rule that needs no exact
                time. A store may ignore it, or try it before reading.
        """

    async def history(self, command_id: str) -> History:
        """The earlier attempts of a record and all of its decisions, oldest first.

        Args:
            command_id: The id of the record. An unknown id has an empty history.
        """

    async def find(self, where: Filter, after: str | None, limit: int) -> list[Record]:
        """A page of records, in the order of their ids' code points.

        Args:
            where: Which records to list.
            after: The last id of the page before, or None for the first page.
            limit: The most records to return.
        """

    async def due(self, commands: Collection[str], limit: int) -> list[Record]:
        """Records whose `due_at` has come, the earliest first.

        Args:
            commands: The names of the commands whose records are wanted.
            limit: The most records to return.
        """

    async def counts(self, states: Collection[State] = ()) -> list[Count]:
        """How many records each command has in each state.

        Args:
            states: The states to count. By default, all.
        """


async def read(store: EffectStore, command_id: str) -> Record | None:
    """The record with this id, if there is one."""
    return (await store.update(command_id, lambda _record, _at: None)).record
