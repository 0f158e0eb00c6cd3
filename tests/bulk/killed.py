"""A process that sends a list at full speed, and kills itself in mid-call."""

import asyncio
import os
import signal
import sys

from counterfoil import command
from tests.bulk.support import engine_on, send

KEYS = [f"k{number}" for number in range(600)]
FATAL, CONCURRENCY, TIMEOUT = "k437", 8, 3600


def putting(ledger, size, fatal=None):
    """A command whose provider is the file `ledger`. Above a `size` of 1, it has batches."""

    async def write(keys):
        with open(ledger, "a") as file:
            file.writelines(f"{key}\n" for key in keys)
        # Calls end out of order, so that saves and claims are under way at the kill.
        await asyncio.sleep(int(keys[0][1:]) % 3 / 1000)
        if fatal in keys:
            os.kill(os.getpid(), signal.SIGKILL)
        return keys

    @command("put", key="key")
    async def put(key: str) -> str:
        return (await write([key]))[0]

    if size > 1:
        put.batch(size=size)(write)
    return put


async def main(url, ledger, size):
    async with engine_on(url) as engine:
        await send(engine, putting(ledger, int(size), FATAL), KEYS, CONCURRENCY, timeout=TIMEOUT)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
