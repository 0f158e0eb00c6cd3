"""Works out what the items of a set ask of the store."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from counterfoil.core.admission import ClaimRequest
from counterfoil.core.plain_json import json_payload_of
from counterfoil.engine.bulk.items import AlikeJobs, Item, takes_sets
from counterfoil.engine.bulk.turns import for_each
from counterfoil.engine.codec import as_line
from counterfoil.engine.engine import Engine, new_tokens
from counterfoil.engine.inputs.reading import CommandInput, identify_json, read_json
from counterfoil.engine.job import Job
from counterfoil.store.row_forms import FirstClaim

# Inputs are read this many at a time, since the store's thread needs the GIL too.
_STEP = 64


class Preparer:
    """Gives each item that a set can take its `claim` and `args`, or its error to `refuse`.

    That is `Engine.request_for`. Alike jobs of plain JSON then copy the first one's request.
    """

    def __init__(self, engine: Engine, refuse: Callable[[Item, Exception], None]) -> None:
        self._engine, self._refuse = engine, refuse
        self._model: ClaimRequest | None = None

    async def prepare(self, items: list[Item], while_waiting: bool) -> None:
        items = [item for item in items if takes_sets(item.model)]
        for item in items:
            item.is_for_sets = True
        alike = items[0].alike if items else None
        if alike is not None and self._model is None:
            await self._prepare(first := items.pop(0))
            self._model = first.request if first.is_prepared else None
        copied: list[tuple[Item, bytes]] = []
        others: list[Item] = []
        for start in range(0, len(items), _STEP):
            if while_waiting:
                await asyncio.sleep(0)
            some = items[start : start + _STEP]
            if alike is None or not self._copy_model(alike, some, copied):
                jobs = [item.job for item in some]
                CommandInput.identify_all([job.input for job in jobs if job.command_id is None])
                others += some
        if alike is not None:
            await for_each(copied, partial(self._encode, alike.model))
        await for_each(others, self._prepare)

    async def _prepare(self, item: Item) -> None:
        try:
            item.request, item.kept_defaults = await self._engine.request_for(item.job)
        except Exception as error:
            self._refuse(item, error)
        else:
            item.claim, item.args = FirstClaim.of(item.request), item.job.input.args
            item.is_prepared = True

    def _copy_model(
        self, alike: AlikeJobs, items: list[Item], to_encode: list[tuple[Item, bytes]]
    ) -> bool:
        """Whether all of `items` could copy it. Those that need the codec go into `to_encode`."""
        model, given, step = self._model, alike.model.input, alike.model.caller.step
        entries = [alike.items[item.index] for item in items]
        sent: list[Any] = [data for _, data in entries if type(data) is bytes]
        if model is None or len(sent) < len(items):
            return False
        # An item keeps what was read even if it cannot copy, so that no validator runs twice.
        read = read_json(given.definition, given.converter, sent)
        for item, value in zip(items, read, strict=False):
            item.args = (value,)
        if (found := identify_json(given.definition, sent, read)) is None:
            return False
        lines = map(as_line, sent) if self._engine.codec.stores_json else [None] * len(sent)
        columns = zip(items, entries, sent, found, lines, new_tokens(len(sent)), strict=True)
        for item, (index, _), data, (id, fingerprint), line, token in columns:
            item.is_json = True
            item.claim = FirstClaim(model, id, fingerprint, line or "", f"{step}/{index}", token)
            if line:
                item.is_prepared = True
            else:
                to_encode.append((item, data))
        return True

    async def _encode(self, model: Job, entry: tuple[Item, bytes]) -> None:
        (item, data), context = entry, model.context or model.caller_context
        try:
            item.claim.input = await self._engine.codec.encode_payloads(
                [json_payload_of(data)], context
            )
        except Exception as error:
            self._refuse(item, error)
        else:
            item.is_prepared = True
