"""`counterfoil export` and `counterfoil import`."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli.errors import BadInput, CliError
from counterfoil.cli.options import (
    StoreChoice,
    converter_option,
    input_file,
    input_options,
    json_option,
    store_options,
)
from counterfoil.cli.output import counted, emit, note, say

if TYPE_CHECKING:
    from counterfoil.files import InputFile
    from counterfoil.store.admin.importing import Tally


@click.command()
@store_options
@click.option("--json", is_flag=True, expose_value=False, help="The output is always JSON Lines.")
def export(store: StoreChoice) -> None:
    """Write the whole store to standard output, for `import` to read.

    Inputs and outputs are written as they are stored: encrypted only if you use a codec.
    """
    from counterfoil.cli.opening import opened
    from counterfoil.store.admin import exporting

    with opened(store.build()) as (sql, _), closing(exporting.export(sql)) as lines:
        sys.stdout.writelines(f"{line}\n" for line in lines)
        sys.stdout.flush()


@click.command("import")
@click.argument("path", metavar="FILE")
@click.option("--command", metavar="NAME", help="The command of rows that name none.")
@click.option(
    "--import",
    "imports",
    metavar="MODULE:COMMAND",
    multiple=True,
    help="The command's code, to check values and to take keys from inputs. May be repeated.",
)
@click.option("--task-queue", default="", metavar="NAME", help="Whose workers send a later redo.")
@click.option("--no-delayed", is_flag=True, help="Leave out an export's delayed commands.")
@click.option("--dry-run", is_flag=True, help="Check the file, and leave the store alone.")
@input_options
@store_options
@converter_option
@json_option
def import_(
    path: str,
    format: str | None,
    encoding: str | None,
    no_delayed: bool,
    dry_run: bool,
    store: StoreChoice,
    as_json: bool,
    **seed_options: Any,
) -> None:
    """Add an export to the store, or writes that were made without it.

    FILE is what `export` wrote, or JSON Lines, a JSON array or CSV whose rows have a `command` and
    a `key` (or an `id`), an `output`, and perhaps an `input`. Give - for standard input. The whole
    file is checked first, and a record that exists is never changed.
    """
    from counterfoil.files.exports import is_export

    target = None if dry_run else store
    with input_file(path, format, encoding, "Nothing was imported.") as file:
        if is_export(file):
            count, tally = _restore(file, target, no_delayed)
        else:
            count, tally = _seed(file, target, **seed_options)
    if tally is not None:
        _report(tally, as_json, store)
    elif as_json:
        emit({"records": count, "dry_run": True})
    else:
        say(f"{file.name} has {counted(count, 'good record')}. Nothing was imported.")


def _restore(
    file: "InputFile", choice: StoreChoice | None, no_delayed: bool
) -> "tuple[int, Tally | None]":
    from counterfoil.cli.opening import opened
    from counterfoil.files.exports import entries_of
    from counterfoil.store.admin import importing
    from counterfoil.store.admin.export_format import BadExport

    try:
        count, log = importing.survey(entries_of(file))
        if choice is None:
            return count, None
        with opened(choice.build(create=True)) as (sql, _):
            return count, importing.restore(sql, entries_of(file), None if no_delayed else log)
    except BadExport as error:
        raise BadInput(f"Nothing was imported from {file.name}. {error}") from None


def _seed(
    file: "InputFile",
    choice: StoreChoice | None,
    imports: tuple[str, ...],
    converter: str | None,
    task_queue: str,
    command: str | None,
    reading: dict[str, Any],
) -> "tuple[int, Tally | None]":
    import asyncio

    from counterfoil.cli.opening import opened
    from counterfoil.core.definition import definition_of
    from counterfoil.engine.codec import StorageCodec
    from counterfoil.files.seed.rows import SeedReader
    from counterfoil.files.seed.spool import SeedSpool
    from counterfoil.runner.connection import settings
    from counterfoil.runner.user_code import load_command, load_converter

    commands = [load_command(target, to_call=False) for target in imports]
    codec = StorageCodec(load_converter(converter, commands))
    namespace = settings().get("namespace") or "default"
    reader = SeedReader(
        map(definition_of, commands), codec.converter((namespace, None)), command, reading
    )
    with SeedSpool(codec, namespace, task_queue) as spool:
        asyncio.run(spool.fill(file, reader))
        if choice is None:
            return spool.count, None
        with opened(choice.build(create=True)) as (sql, _):
            return spool.count, spool.add_to(sql)


def _report(tally: "Tally", as_json: bool, store: StoreChoice) -> None:
    nouns = {"records": "record", "awaits": "await", "delay_messages": "delayed message"}
    present = tally.present["records"] + tally.present["awaits"]
    if as_json:
        added = {name: tally.added[name] for name in nouns}
        emit(added | {"present": present, "differing": tally.differing})
    else:
        shown = [name for name in nouns if tally.added[name] or name == "records"]
        done = ", ".join(counted(tally.added[name], nouns[name]) for name in shown)
        say(f"Imported {done}." + f" Already in the store: {present:,}." * bool(present))
    # The records prevent no repeat unless they are in the store that the workers use.
    note(f"The store is {store.build().database.name}. Your workers must use the same one.")
    for command_id, state in tally.examples:
        note(f"{command_id} is {state} in the store, and the file has another history for it.")
    if tally.differing:
        raise CliError(
            f"The store disagrees with {counted(tally.differing, 'row')}, and was left as it is. "
            f"Look at each with: counterfoil show ID{store.flags()}"
        )
