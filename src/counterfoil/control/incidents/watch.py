"""Decides when an incident begins. Workers take turns, under a lease in the store."""

import hashlib
import json
import secrets
from collections import defaultdict
from typing import Any, NamedTuple

import sqlalchemy as sa

from counterfoil.common.loops import poll_forever
from counterfoil.control import gates
from counterfoil.control.gates import GateView
from counterfoil.control.inbox import MAX_COUNT, NEEDING_A_PERSON, Inbox, Pile, needs_a_person
from counterfoil.control.incidents.posting import post
from counterfoil.control.incidents.webhook import (
    BREAKER_OPEN,
    NEEDS_A_PERSON,
    POST_SECONDS,
    Trouble,
    Webhook,
)
from counterfoil.store import EffectStore
from counterfoil.store.sql.console_schema import ConsoleTables
from counterfoil.store.sql.store import SqlStore

_LEASE_SECONDS = 3 * POST_SECONDS


class Incident(NamedTuple):
    """A trouble that people have been told of, as it was last seen."""

    size: int
    newest: float
    grew_at: float


def follow(
    known: Incident | None, trouble: Trouble, now: float, quiet_for: float
) -> tuple[Incident, bool]:
    """The incident as it now is, and whether it is a new one.

    One record that nobody settles must not hide all later outages, so growth after a quiet time is
    a new incident.
    """
    if known is None:
        return Incident(trouble.size, trouble.newest, now), True
    grew = trouble.size > known.size or trouble.newest > known.newest
    newest = max(trouble.newest, known.newest)
    incident = Incident(trouble.size, newest, now if grew else known.grew_at)
    return incident, grew and now - known.grew_at >= quiet_for


class IncidentWatch:
    def __init__(self, store: EffectStore, webhook: Webhook) -> None:
        if not isinstance(store, SqlStore):
            raise ValueError("notify= needs the SQL store, on SQLite or PostgreSQL.")
        self._webhook = webhook
        self._store = store
        self._inbox = Inbox(store)
        self._table = ConsoleTables(store.names).incidents
        self._name = hashlib.sha256(webhook.url.encode()).hexdigest()
        self._holder = secrets.token_hex(8)

    async def run(self) -> None:
        every = self._webhook.check_every.total_seconds()
        await poll_forever("Posting to the webhook", self.once, every)

    async def once(self) -> None:
        """Take a turn if one is due. A message is noted only after it was delivered."""
        if (turn := await self._store.database.ask(self._take_turn)) is None:
            return
        detail, now = turn
        known = {key: Incident(*fields) for key, fields in json.loads(detail).items()}
        try:
            troubles = await self._troubles()
            known = {t.key: known[t.key] for t in troubles if t.key in known}
            for trouble in troubles:
                quiet_for = self._webhook.quiet_for.total_seconds()
                incident, is_new = follow(known.get(trouble.key), trouble, now, quiet_for)
                if is_new:
                    if not await self._save(known, _LEASE_SECONDS):
                        return
                    await post(self._webhook, trouble)
                known[trouble.key] = incident
        finally:
            await self._save(known, self._webhook.check_every.total_seconds())

    async def _troubles(self) -> list[Trouble]:
        piles: dict[str, list[Pile]] = defaultdict(list)
        for pile in await self._inbox.piles(NEEDING_A_PERSON):
            piles[pile.command].append(pile)
        breakers = [gate for gate in await gates.views(self._store) if gate.kind == "breaker"]
        stuck = [trouble for name in piles if (trouble := _of_command(name, piles[name]))]
        return [*map(_of_breaker, breakers), *stuck]

    def _take_turn(self, conn: sa.Connection) -> Any:
        database, c = self._store.database, self._table.c
        lease = {"holder": self._holder, "lease_until": database.now + _LEASE_SECONDS}
        insert = database.insert(self._table).values(webhook=self._name, detail="{}", **lease)
        take = insert.on_conflict_do_update(
            index_elements=["webhook"], set_=lease, where=c.lease_until <= database.now
        )
        return next(iter(conn.execute(take.returning(c.detail, database.now)).all()), None)

    async def _save(self, known: dict[str, Incident], hold_for: float) -> bool:
        """False if another worker has taken over."""
        database, c = self._store.database, self._table.c
        update = self._table.update().where(c.webhook == self._name, c.holder == self._holder)
        update = update.values(detail=json.dumps(known), lease_until=database.now + hold_for)
        return await database.ask(lambda conn: conn.execute(update).rowcount == 1)


def _of_breaker(breaker: GateView) -> Trouble:
    """It never grows, so that it is one incident until the breaker closes."""
    text = f"{breaker.name}: the breaker has opened, since the provider keeps failing. Writes wait."
    return Trouble(BREAKER_OPEN, breaker.name, 0, 0.0, text)


def _of_command(command: str, piles: list[Pile]) -> Trouble | None:
    times: dict[str, float] = {}
    unread = 0
    for pile in piles:
        found = {r.id: r.updated_at for r in pile.records if needs_a_person(pile, r)}
        times |= found
        if len(found) == len(pile.records):
            unread += pile.size - len(found)
    if not times:
        return None
    size = min(len(times) + unread, MAX_COUNT)
    needs = "1 write needs" if size == 1 else f"{size:,} writes need"
    text = f"{command}: {needs} a person so far."
    return Trouble(NEEDS_A_PERSON, command, size, max(times.values()), text)
