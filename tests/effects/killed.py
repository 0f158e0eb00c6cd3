"""Books orders in forked children, each of which gets SIGKILL one step later than the last.

A step is a point of the engine, or the moment before or after a statement or the commit of the
command's transaction. For each child it prints the order, and the state and rows that it left.
"""

import asyncio
import itertools
import json
import os
import signal
import sys

import sqlalchemy as sa
import sqlalchemy.ext.asyncio

from counterfoil import Effects
from counterfoil.engine.observer import Observer
from counterfoil.store.sql.command_transaction import CommandTransaction
from tests.effects.ledger import Ledger, booking, insert


def book_until_killed(url, is_async, order, last_step):
    steps = itertools.count()

    def step(*_):
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    class Points(Observer):
        reached = step

    begin, commit = CommandTransaction.begin, CommandTransaction.commit

    def watched_begin(self, *args):
        for event in ("after_cursor_execute", "commit"):
            sa.event.listen(self._conn, event, step)
        begin(self, *args)

    def watched_commit(self, *args):
        applied = commit(self, *args)
        step()
        return applied

    CommandTransaction.begin, CommandTransaction.commit = watched_begin, watched_commit
    book = booking(is_async, lambda conn, order: insert(conn, order) and insert(conn, order))
    asyncio.run(Effects(url, observer=Points()).run(book, order))


def main(url, is_async):
    ledger = Ledger(url)
    with Effects(url) as effects:  # This loads what every child would otherwise load for itself.
        effects.run_sync(booking(is_async), "warm")
    for last_step in itertools.count():
        order = f"order-{last_step}"
        if not (child := os.fork()):
            book_until_killed(url, is_async, order, last_step)
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != -signal.SIGKILL:
            sys.exit(code)
        with ledger.engine.connect() as conn:
            # One statement sees both tables at one moment.
            left = sa.text(
                "SELECT (SELECT state FROM counterfoil_records WHERE id = :id), "
                "(SELECT count(*) FROM entries WHERE order_id = :order)"
            )
            state, rows = conn.execute(left, {"id": f"book:{order}", "order": order}).one()
        print(json.dumps([order, state, rows]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] == "async")
