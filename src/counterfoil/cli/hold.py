"""`counterfoil hold`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from counterfoil.cli.asking import confirm, yes_option
from counterfoil.cli.options import StoreChoice, json_option, store_options
from counterfoil.cli.output import counted, emit, say

if TYPE_CHECKING:
    from counterfoil.store.sql.store import SqlStore


@click.command()
@click.argument(
    "action", type=click.Choice(["status", "set", "lift"], case_sensitive=False), default="status"
)
@yes_option
@store_options
@json_option
def hold(action: str, yes: bool, store: StoreChoice, as_json: bool) -> None:
    """Distrust the store after restoring a backup.

    A restored backup has forgotten writes. Set the hold before any worker starts: until it is
    lifted, an id with no record is AMBIGUOUS and is not sent.
    """
    from counterfoil.cli.opening import opened

    with opened(store.build()) as (sql, run):
        if action == "set":
            run(sql.hold())
        elif action == "lift" and (since := run(sql.held_since())) is not None:
            question = "An id with no record will be sent again."
            if unsent := _unsent_before(sql, since):
                question += f" So can {counted(unsent, 'unsent record')} from the backup."
            confirm(f"{question} Lift the hold?", yes)
            run(sql.lift_hold())
        since = run(sql.held_since())
    began = None if since is None else datetime.fromtimestamp(since, UTC)
    if as_json:
        emit({"held": began is not None, "since": began})
    elif began is None:
        say("There is no hold.")
    else:
        say(f"On hold since {began:%Y-%m-%d %H:%M:%SZ}: an id with no record is AMBIGUOUS.")
        say(f"The store is {sql.database.name}. Your workers must use the same one.")
        say(f"To end it, run: counterfoil hold lift{store.flags()}")


def _unsent_before(store: "SqlStore", since: float) -> int:
    import sqlalchemy as sa

    from counterfoil.core.values import State
    from counterfoil.store import Filter
    from counterfoil.store.sql.store import conditions

    where = Filter(states=(State.PENDING, State.FAILED_RETRYABLE), until=since)
    count = sa.select(sa.func.count()).where(*conditions(store, where))
    with store.database.read() as conn:
        return conn.execute(count).scalar_one()
