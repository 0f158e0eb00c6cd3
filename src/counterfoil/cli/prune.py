"""`counterfoil prune` and `counterfoil erase`."""

from datetime import timedelta

import click

from counterfoil.cli.asking import confirm, yes_option
from counterfoil.cli.errors import CliError
from counterfoil.cli.options import Duration, StoreChoice, Text, json_option, store_options
from counterfoil.cli.output import counted, emit, note, say

_REPEAT_WARNING = "A forgotten id is new again: its write is repeated if anything asks for it."
_OLD_DATA_REMAINS = (
    "The rows are cleared, but another process is reading the store, so its files still hold the "
    "old data. When that has ended, run this in SQLite: PRAGMA wal_checkpoint(TRUNCATE)"
)


@click.command()
@click.option("--older-than", type=Duration(), required=True, help="Settled this long ago: 90d.")
@click.option(
    "--command", type=Text(), metavar="NAME", help="Only this command's records, and no awaits."
)
@click.option("--forget-ids", is_flag=True, help=f"Delete the records too. {_REPEAT_WARNING}")
@click.option("--dry-run", is_flag=True, help="Count, and change nothing.")
@yes_option
@store_options
@json_option
def prune(
    older_than: timedelta,
    command: str | None,
    forget_ids: bool,
    dry_run: bool,
    yes: bool,
    store: StoreChoice,
    as_json: bool,
) -> None:
    """Erase the inputs, outputs and errors of old, settled records.

    Each id stays on record, so its write is still never repeated.
    """
    from counterfoil.awaits.table import AwaitStore
    from counterfoil.cli.opening import opened
    from counterfoil.store.admin.pruning import Pruner

    age = older_than.total_seconds()
    with opened(store.build()) as (sql, run):
        pruner, awaits = Pruner(sql, forget=forget_ids), AwaitStore(sql)
        until = pruner.cutoff(age)
        records = answers = 0
        if dry_run or not yes:
            records = pruner.count(until, command)
            answers = run(awaits.prune(age, dry_run=True)) if command is None else 0
        if not dry_run and (yes or records or answers):
            warning = (
                _REPEAT_WARNING if forget_ids else "A repeat of one then fails, and sends nothing."
            )
            confirm(f"{warning} Prune {_summary(records, answers)} in {sql.database.name}?", yes)
            answers = run(awaits.prune(age)) if command is None else 0
            records = pruner.prune(until, command)
            if not pruner.scrub():
                note(_OLD_DATA_REMAINS)
    if as_json:
        emit({"records": records, "awaits": answers, "forgotten": forget_ids, "dry_run": dry_run})
    else:
        ids = "go too" if forget_ids else "stay on record"
        ending = f" The records' ids {ids}." if records else ""
        say(f"{'Would prune' if dry_run else 'Pruned'} {_summary(records, answers)}.{ending}")


def _summary(records: int, awaits: int) -> str:
    return f"{counted(records, 'record')} and {counted(awaits, 'await')}"


@click.command()
@click.argument("id", type=Text())
@click.option("--forget-id", is_flag=True, help=f"Delete the record too. {_REPEAT_WARNING}")
@yes_option
@store_options
@json_option
def erase(id: str, forget_id: bool, yes: bool, store: StoreChoice, as_json: bool) -> None:
    """Erase the data of one record or await, for a deletion request."""
    from counterfoil.awaits.table import AwaitStore
    from counterfoil.cli.opening import opened
    from counterfoil.store.admin.pruning import Pruner

    with opened(store.build()) as (sql, run):
        pruner, awaits = Pruner(sql, forget=forget_id), AwaitStore(sql)
        is_record = pruner.erase(id, dry_run=True)
        is_await = run(awaits.read(id))[0] is not None
        if not is_record and not is_await:
            raise CliError(
                f"There is no record or await {id}. To see the ids, run: counterfoil list"
            )
        if forget_id and not is_record:
            raise CliError(f"{id} is an await, whose id is always kept. Leave out --forget-id.")
        confirm(
            f"{_REPEAT_WARNING} Forget {id}?" if forget_id else f"Erase the data of {id} for good?",
            yes,
        )
        if is_await and not run(awaits.erase(id)):
            raise CliError(
                f"The await {id} is open, or its workflow has yet to read the answer. Erase it "
                "once it has ended. A worker notices a terminated workflow within an hour."
            )
        pruner.erase(id)
        if not pruner.scrub():
            raise CliError(_OLD_DATA_REMAINS)
    if as_json:
        emit({"id": id, "record": is_record, "await": is_await, "forgotten": forget_id})
    else:
        done = f"Forgot {id}." if forget_id else f"Erased the data of {id}."
        say(f"{done} Temporal's histories and your backups keep their own copies.")
