"""Checks and encodes every hand-written row, and keeps them on disk until the store takes them."""

import hashlib
import json
from collections.abc import Iterator

from counterfoil.core import ids
from counterfoil.core.record import Record
from counterfoil.core.values import State
from counterfoil.engine.codec import StorageCodec
from counterfoil.files import BadRow, InputFile, Row
from counterfoil.files.checking import checked_rows
from counterfoil.files.seed.rows import FIELDS, Seed, SeedReader
from counterfoil.files.spool import Spool
from counterfoil.temporal import wire


class Seeding(Spool):
    def __init__(self, codec: StorageCodec, namespace: str, task_queue: str) -> None:
        super().__init__()
        self._codec = codec
        self._namespace = namespace
        self._task_queue = task_queue

    async def fill(self, file: InputFile, reader: SeedReader) -> None:
        """Check and keep every row. A row that repeats another is kept once. Raises `BadFile`."""

        def check(row: Row) -> Seed | None:
            seed = reader.read(row)
            # The digest is of the plain values, since a codec may never give the same bytes twice.
            values = (_spelled_alike(v.data) for v in (seed.output, *(seed.input or ())))
            digest = hashlib.sha256(b"\n".join(values)).hexdigest()
            earlier = self.earlier_use(seed.id, digest, row.line)
            if earlier and earlier[0] != digest:
                raise BadRow(
                    row.line, f"line {earlier[1]} also has {seed.id}, with other values. Keep one"
                )
            return None if earlier else seed

        context, encode = (self._namespace, None), self._codec.encode_payloads
        for row, seed in checked_rows(file, FIELDS, check):
            if seed is not None:
                input = None if seed.input is None else await encode(seed.input, context)
                values = (
                    seed.fingerprint,
                    seed.own_key,
                    input,
                    await encode([seed.output], context),
                )
                self.add(row.line, seed.id, json.dumps(values).encode())

    def records(self, now: float) -> Iterator[Record]:
        for _, command_id, data in self.rows(by_id=True):
            fingerprint, own_key, input, output = json.loads(data)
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
