"""What a store needs for the provider's word: to keep it until a record can use it."""

import hashlib
import json
from typing import NamedTuple, Protocol

from counterfoil.core.record import Record
from counterfoil.store.protocol import EffectStore


class KeptEvidence(NamedTuple):
    """Evidence that no record has used yet. `output` is stored text that nobody has checked."""

    outcome: str
    command: str | None
    command_id: str | None
    provider_key: str | None
    reference: str | None
    receipt: str | None
    source: str
    output: str | None
    observed_at: float = 0.0

    @property
    def digest(self) -> str:
        """The same for each delivery of the same evidence."""
        return hashlib.sha256(json.dumps(self[:6]).encode()).hexdigest()[:32]


class EvidenceStore(Protocol):
    """Each method raises `StoreError` when the store cannot be used."""

    async def keep(self, evidence: KeptEvidence) -> None:
        """Keep it once. An output that it gives replaces the one that was kept."""

    async def drop(self, digest: str) -> bool:
        """Delete it, and return whether it was there."""

    async def about(self, record: Record) -> list[KeptEvidence]:
        """What names the record's id, provider key or reference, oldest first."""

    async def page(self, after: str | None, limit: int) -> list[KeptEvidence]:
        """A page of all that is kept, in order of digest."""

    async def ids_named(self, evidence: KeptEvidence) -> list[str]:
        """The records that have its provider key in any generation, or with no key its reference.

        If several have the key, those that also have the reference are given, if there are any.
        """


def evidence_store(store: EffectStore) -> EvidenceStore | None:
    """The part of `store` that keeps evidence. A user's own store has none."""
    found: EvidenceStore | None = getattr(store, "kept_evidence", None)
    return found
