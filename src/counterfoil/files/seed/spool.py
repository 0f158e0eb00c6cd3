"""Checks and encodes every hand-written row, and keeps the rows until the store takes them."""

import hashlib
import json
from collections.abc import Iterator

from counterfoil.core import ids
from counterfoil.core.record import Record, without_input
from counterfoil.core.values import State
from counterfoil.engine.codec import StorageCodec
from counterfoil.files import BadRow, InputFile, Row
from counterfoil.files.checking import checked_rows
from counterfoil.files.seed.rows import FIELDS, Seed, SeedReader
from counterfoil.files.spool import Spool, SpooledRow
from counterfoil.store.admin import importing
from counterfoil.store.sql.store import SqlStore
from counterfoil.temporal import wire


class SeedSpool(Spool):
    """The checked rows of one import, already encoded for the store."""

    def __init__(self, codec: StorageCodec, namespace: str, task_queue: str) -> None:
        super().__init__()
        self._codec = codec
        self._namespace = namespace
        self._task_queue = task_queue

    async def fill(self, file: InputFile, reader: SeedReader) -> None:
        """Check and keep every row. A row that repeats another is kept once. Raises `BadFile`."""

        def check(row: Row) -> Seed | None:
            seed = reader.read(row)
            earlier = self.first(seed.id)
            if earlier and earlier.digest != _digest(seed):
                problem = f"line {earlier.line} also has {seed.id}, with other values. Keep one"
                raise BadRow(row.line, problem)
            return None if earlier else seed

        context, encode = (self._namespace, None), self._codec.encode_payloads
        for row, seed in checked_rows(file, FIELDS, check):
            if seed is not None:
                input = None if seed.input is None else await encode(seed.input, context)
                output = await encode([seed.output], context)
                data = json.dumps([seed.fingerprint, seed.own_key, input, output]).encode()
                self.add(SpooledRow(row.line, seed.id, _digest(seed), data))

    def add_to(self, store: SqlStore) -> importing.Tally:
        """Add a succeeded record for each row. A record that exists is left as it is."""
        now = store.database.query(lambda conn: store.records.read_rows(conn, ())).at.now
        return importing.seed(store, self._records(now))

    def _records(self, now: float) -> Iterator[Record]:
        for _, command_id, _, data in self.rows(by_id=True):
            fingerprint, own_key, input, output = json.loads(data)
            key = ids.provider_key(command_id, 1, own_key)
            yield without_input(command_id, State.SUCCEEDED, key, now)._replace(
                fingerprint=fingerprint,
                input=input,
                output=output,
                version=1,
                namespace=self._namespace,
                task_queue=self._task_queue,
                timeout=wire.DEFAULT_TIMEOUT,
                own_key=own_key,
                settled_by="import",
            )


def _digest(seed: Seed) -> str:
    """A hash of the values before they are encoded, since a codec may never repeat its bytes."""
    values = (_with_sorted_keys(payload.data) for payload in (seed.output, *(seed.input or ())))
    return hashlib.sha256(b"\n".join(values)).hexdigest()


def _with_sorted_keys(data: bytes) -> bytes:
    try:
        return json.dumps(json.loads(data), sort_keys=True).encode()
    except ValueError:
        return data
