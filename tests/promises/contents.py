"""All that a store holds, as its public readers give it."""

import dataclasses
import json

from temporalio.converter import DataConverter

from counterfoil import Control
from counterfoil.delay import DelayClient
from tests.identity.test_converters import Cipher

CODED = dataclasses.replace(DataConverter.default, payload_codec=Cipher())


async def contents(url):
    async with Control(None, store=url, data_converter=CODED) as control:
        records = {r.id: await control.get(r.id) for r in await control.list(limit=1000)}
        keys = ("answered", "late", "open")
        awaits = {key: await control.get_await(f"approval:{key}") for key in keys}
        added = {
            "evidence": await control.evidence(),
            "findings": [*await control.findings(), *await control.findings(dismissed=True)],
            "pauses": [
                (g.name, g.by, g.since) for g in await control.limits() if g.kind == "pause"
            ],
            "shadow": await control.shadow_stats(),
        }
    async with DelayClient(store=url) as delays:
        messages = {m.message_id: await delays.get(m.message_id) for m in await delays.list()}
        trails = {name: await delays.history(name) for name in messages}
    found = {"records": records, "awaits": awaits, "messages": messages, "trails": trails}
    return json.loads(json.dumps(found | added, default=_plain))


def _plain(value):
    if not dataclasses.is_dataclass(value):
        return str(value)
    # Advice may be reworded.
    names = [field.name for field in dataclasses.fields(value) if field.name != "next_step"]
    return {name: getattr(value, name) for name in names}
