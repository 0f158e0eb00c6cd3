"""A provider's ledger: its own list of the writes that it made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple


@dataclass(frozen=True, kw_only=True)
class LedgerEntry:
    """One line of a provider's ledger. It needs a `key`, a `provider_key` or a `reference`.

    Args:
        key: The command's key, as one value or a tuple of values.
        provider_key: The idempotency key that the write was sent with.
        reference: The name that the provider gave the write when it accepted it.
        receipt: The provider's id for the write. Entries with one receipt are one write.
        output: What the command would have returned. None means that the ledger does not say.
        fields: Values to check against the input, by the name or the dotted path of each field.
        excluded: The provider lists the write but has not made it, as when it is pending.

    Raises:
        ValueError: It has none of `key`, `provider_key` and `reference`.
    """

    key: Any = None
    provider_key: str | None = None
    reference: str | None = None
    receipt: str | None = None
    output: Any = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    excluded: bool = False

    def __post_init__(self) -> None:
        if self.key is None and not self.provider_key and not self.reference:
            raise ValueError("A LedgerEntry needs a key, a provider_key or a reference.")


class LedgerQuery(NamedTuple):
    """Asks a connector for one page of its ledger. `after` is None for the first."""

    since: datetime
    until: datetime
    after: Any = None


class LedgerPage(NamedTuple):
    """A page of a connector's ledger. `after` asks for the next, and is None after the last."""

    entries: Sequence[LedgerEntry]
    after: Any = None


class Expected(NamedTuple):
    """How a connector's ledger shows the write for one input.

    Attributes:
        fields: What the `fields` of its entry should be. Other fields are not checked.
        any_status: Whether an `excluded` entry is the write too.
    """

    fields: Mapping[str, Any]
    any_status: bool = False


class Ledger(NamedTuple):
    """What `@cmd.ledger` declared.

    Attributes:
        fn: Takes two times, and yields the provider's entries between them.
        expects: For a connector, takes the command's arguments. It returns None if the ledger
            would not show their write, as when that is made in another account.
    """

    fn: Callable[..., Any]
    expects: Callable[..., Expected | None] | None = None
