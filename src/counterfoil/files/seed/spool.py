"""Checks and seals every hand-written row, and keeps them on disk until the store takes them."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator

from counterfoil.cli.errors import BadInput
from counterfoil.cli.output import counted, note
from counterfoil.core import ids
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.codec import StorageCodec
from counterfoil.files import BadRow, InputFile
from counterfoil.files.seed.rows import FIELDS, Seed, SeedReader
from counterfoil.temporal import wire

_MAX_PROBLEMS = 20


class Seeding:
    def __init__(self, codec: StorageCodec, namespace: str, task_queue: str) -> None:
        self.count = 0
        self._codec = codec
        self._namespace = namespace
        self._task_queue = task_queue
        # A database with no name is a temporary file that no other process can open.
        self._db = sqlite3.connect("")
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute(
            "CREATE TABLE seeds (id TEXT PRIMARY KEY, fingerprint, own_key, input, output, "
            "digest, line)"
        )

    def close(self) -> None:
        self._db.close()

    async def fill(self, file: InputFile, reader: SeedReader) -> None:
        """Keep every row, or report the bad ones and raise `BadInput`."""
        firsts: dict[tuple[str | None, str], BadRow] = {}
        counts: Counter[tuple[str | None, str]] = Counter()
        for row in file.rows(FIELDS):
            try:
                if isinstance(row, BadRow):
                    raise row
                await self._keep(row.line, reader.read(row))
            except BadRow as bad:
                firsts.setdefault((bad.field, bad.problem), bad)
                counts[bad.field, bad.problem] += 1
                if len(firsts) == _MAX_PROBLEMS:
                    break
        for kind, first in firsts.items():
            others = counts[kind] - 1
            note(f"{file.name}, {first}" + f" (and {counted(others, 'more row')})" * bool(others))
        if firsts:
            total = counted(counts.total(), "bad row") + " or more" * (len(firsts) == _MAX_PROBLEMS)
            raise BadInput(f"{file.name} has {total}. Nothing was imported.")

    async def _keep(self, line: int, seed: Seed) -> None:
        values = [seed.output, *(seed.input or ())]
        # Of the plain values, since a codec may never give the same bytes twice.
        digest = hashlib.sha256(b"\n".join(_spelled_alike(v.data) for v in values)).digest()
        query = "SELECT digest, line FROM seeds WHERE id = ?"
        if earlier := self._db.execute(query, (seed.id,)).fetchone():
            if earlier[0] != digest:
                problem = f"line {earlier[1]} also has {seed.id}, with other values. Keep one"
                raise BadRow(line, problem)
            return
        context, seal = (self._namespace, None), self._codec.encode_payloads
        sealed = None if seed.input is None else await seal(seed.input, context)
        row = (seed.id, seed.fingerprint, seed.own_key, sealed, await seal([seed.output], context))
        self._db.execute("INSERT INTO seeds VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, digest, line))
        self.count += 1

    def records(self, now: float) -> Iterator[Record]:
        query = "SELECT id, fingerprint, own_key, input, output FROM seeds ORDER BY id"
        for command_id, fingerprint, own_key, input, output in self._db.execute(query):
            yield Record(
                id=command_id,
                command=command_id.partition(":")[0],
                state=State.SUCCEEDED,
                attempt=1,
                generation=1,
                provider_key=ids.provider_key(command_id, 1, own_key),
                fingerprint=fingerprint,
                input=input,
                output=output,
                error=None,
                reason=None,
                flag=None,
                workflow_id=None,
                created_at=now,
                updated_at=now,
                version=1,
                namespace=self._namespace,
                task_queue=self._task_queue,
                timeout=wire.DEFAULT_TIMEOUT,
                own_key=own_key,
                settled_by="import",
            )


def _spelled_alike(data: bytes) -> bytes:
    try:
        return json.dumps(json.loads(data), sort_keys=True).encode()
    except ValueError:
        return data
