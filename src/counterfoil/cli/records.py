"""`list`, `show` and `stats`. They only read, and need no Temporal server."""

import shlex
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from counterfoil.cli import shadow_stats
from counterfoil.cli.errors import CliError
from counterfoil.cli.filters import filter_options
from counterfoil.cli.gates import holding, print_gates
from counterfoil.cli.hints import decision_flags, with_flags
from counterfoil.cli.options import StoreChoice, Text, converter_option, json_option, store_options
from counterfoil.cli.output import age, as_text, emit, note, say, table
from counterfoil.common.text import trimmed
from counterfoil.core.advice import FLAG_MEANINGS
from counterfoil.core.values import FINAL, State

if TYPE_CHECKING:
    from counterfoil.control import RecordDetails, RecordView

_PAGE = 500
_VALUE_CHARS = 2000


@click.command("list")
@filter_options
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after this many.")
@click.option(
    "--after", type=Text(), metavar="ID", help="Begin after this id: the last of the page before."
)
@click.option("--values", is_flag=True, help="Include each record's input and output.")
@store_options
@converter_option
@json_option
def list_(
    filters: dict[str, Any],
    limit: int | None,
    after: str | None,
    values: bool,
    store: StoreChoice,
    converter: str | None,
    as_json: bool,
) -> None:
    """List records, in order of id."""
    import asyncio

    from counterfoil.control import Control
    from counterfoil.runner.user_code import load_converter

    async def pages(last: str | None) -> None:
        shown = 0
        async with Control(None, store=store.build(), data_converter=data_converter) as control:
            while limit is None or shown < limit:
                size = _PAGE if limit is None else min(_PAGE, limit - shown)
                page = await control.list(after=last, limit=size, values=values, **filters)
                if not page:
                    break
                _print_page(page, as_json, first=not shown, values=values)
                shown, last = shown + len(page), page[-1].id
            else:
                if await control.list(after=last, limit=1, **filters):
                    note(
                        f"There are more. For the next page, add: --after {shlex.quote(last or '')}"
                    )
        if not shown:
            note("No record matches." if filters or after else "The store has no records.")

    data_converter = load_converter(converter)
    asyncio.run(pages(after))


def _print_page(page: "list[RecordView]", as_json: bool, *, first: bool, values: bool) -> None:
    if as_json:
        for record in page:
            emit(record)
        return
    now = datetime.now(UTC)
    more = ("input", "output") if values else ()
    heading = ("ID", "STATE", "ATTEMPTS", "AGE", "REASON", *map(str.upper, more))
    rows: list[tuple[object, ...]] = [heading] * first
    for record in page:
        reason = f"[{record.flag}] " * bool(record.flag) + trimmed(record.reason, 80)
        since = age((now - record.updated_at).total_seconds())
        shown = [trimmed(as_text(getattr(record, name)), 200) for name in more]
        rows.append((record.id, record.state, record.attempts, since, reason, *shown))
    table(rows, heading=first)


@click.command()
@click.option("--shadow-ids", is_flag=True, help="List the writes that shadow mode found at fault.")
@store_options
@json_option
def stats(shadow_ids: bool, store: StoreChoice, as_json: bool) -> None:
    """Count the records of each command in each state, with limits and shadow mode's findings."""
    import asyncio

    from counterfoil.control import Control

    if shadow_ids:
        return shadow_stats.print_ids(store.build(), as_json)
    control = Control(None, store=store.build())
    counts, gates = asyncio.run(control.stats()), asyncio.run(control.limits())
    if as_json:
        for count in counts:
            emit(count._asdict())
        for gate in gates:
            emit(gate)
    elif counts:
        rows = [(c.command, c.state, f"{c.records:>7,}", age(c.oldest_age)) for c in counts]
        table([("COMMAND", "STATE", "RECORDS", "OLDEST"), *rows])
    else:
        note("The store has no records.")
    if gates and not as_json:
        say()
        print_gates(gates)
    shadow_stats.print_counts(asyncio.run(control.shadow_stats()), as_json, store.flags())


@click.command()
@click.argument("command_id", metavar="ID")
@store_options
@converter_option
@json_option
def show(command_id: str, store: StoreChoice, converter: str | None, as_json: bool) -> None:
    """Show a record: its attempts and decisions, who waits for it, and the next step."""
    import asyncio

    from counterfoil.cli import temporal
    from counterfoil.control import Control
    from counterfoil.runner.connection import ui_url, workflow_link
    from counterfoil.runner.user_code import load_converter
    from counterfoil.runner.worker import is_home_queue

    async def get() -> "tuple[RecordDetails | None, bool]":
        effect_store, data_converter = store.build(), load_converter(converter)
        found = await Control(None, store=effect_store, data_converter=data_converter).get(
            command_id
        )
        # Only Temporal knows whether a workflow in the record's list is still waiting.
        if (
            found
            and found.waiters
            and (client := await temporal.client_for(effect_store, data_converter))
        ):
            return await Control(client, store=effect_store).get(command_id), True
        return found, False

    record, asked = asyncio.run(get())
    held = holding(asyncio.run(Control(None, store=store.build()).limits()), command_id)
    if record is None and held:
        raise CliError(
            f"There is no record {command_id}. A write has none while it waits. {' '.join(held)}"
        )
    if record is None:
        raise CliError(
            f"There is no record {command_id}. To see the ids, run: counterfoil list{store.flags()}"
        )
    from_run, ui = is_home_queue(record.task_queue), ui_url()
    flags = decision_flags(store, converter, "MODULE:COMMAND" if from_run else None)
    step = record.next_step
    if record.state is State.PENDING and from_run and not record.waiters:
        step = f"Run its file again, or: counterfoil retry {shlex.quote(record.id)}"
    facts: dict[str, Any] = vars(record) | {"next_step": with_flags(step, record.id, flags)}
    facts["workflow_url"] = workflow_link(ui, record.namespace, record.workflow_id)
    facts["waiters"] = [
        vars(waiter) | {"url": workflow_link(ui, waiter.namespace, waiter.workflow_id)}
        for waiter in record.waiters
    ]
    facts["held_back"] = held = [] if record.state in FINAL else held
    if as_json:
        emit(facts)
        return
    _print_record(record, facts["workflow_url"])
    say()
    if record.waiters:
        say("Waiting workflows" + " (as last noted: Temporal was not asked)" * (not asked))
        rows = [(w["workflow_id"], w["namespace"], w["url"] or "") for w in facts["waiters"]]
        table(rows, heading=False, indent="  ")
        if ui is None:
            say("  For links, set COUNTERFOIL_UI_URL to the address of the Temporal UI.")
        say()
    elif record.orphan:
        say("No workflow is waiting for it.")
    for sentence in held:
        say(sentence)
    say(f"Next: {facts['next_step']}")


def _print_record(record: "RecordDetails", link: str | None) -> None:
    def value(given: Any) -> str:
        text = as_text(given)
        return trimmed(text, _VALUE_CHARS) + " (--json has all of it)" * (len(text) > _VALUE_CHARS)

    say(f"{record.id} is {record.state}" + f": {record.reason}" * bool(record.reason))
    say()
    facts = (
        *(("Flag", f"{flag}: {FLAG_MEANINGS[flag]}") for flag in record.flags),
        ("Input", "erased" if record.erased else record.input is not None and value(record.input)),
        ("Output", record.state is State.SUCCEEDED and not record.erased and value(record.output)),
        *_undo_facts(record),
        ("Provider key", f"{record.provider_key} (generation {record.generation})"),
        ("Reference", record.reference),
        ("Asked by", f"{record.workflow_id or ''} {link or ''}".strip()),
        ("Task queue", record.task_queue and f"{record.task_queue} in {record.namespace}"),
        ("Created", _time(record.created_at)),
        ("Changed", _time(record.updated_at)),
    )
    table([fact for fact in facts if fact[1]], heading=False, indent="  ")
    say()
    attempts = [
        (a.number, a.cause, a.state, _time(a.started_at), _took(a.started_at, a.ended_at), a.reason)
        for a in record.history
    ]
    table([("ATTEMPT", "CAUSE", "STATE", "STARTED", "TOOK", "ERROR"), *attempts], indent="  ")
    if record.decisions:
        say()
        decisions = [(d.attempt, d.kind, d.by, _time(d.at), d.reason) for d in record.decisions]
        table([("ATTEMPT", "DECISION", "BY", "AT", "WHY"), *decisions], indent="  ")


def _undo_facts(record: "RecordDetails") -> list[tuple[str, object]]:
    if (undo := record.undo) is None:
        return [("Undoes", record.undoes)]
    held = "for good" if undo.kept else undo.holders and f"by {undo.holders} step(s) of sagas"
    waits = undo.unwanted_at and record.state is not State.UNDONE
    return [
        ("Held", held),
        ("Let go", undo.unwanted_at and _time(undo.unwanted_at)),
        ("Undo", (waits or undo.reversed) and undo.id),
        ("Later writes", waits and ", ".join(undo.blockers)),
    ]


def _time(time: datetime | None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ") if time else "-"


def _took(start: datetime | None, end: datetime | None) -> str:
    if start is None or end is None:
        return "-"
    seconds = (end - start).total_seconds()
    return f"{seconds:.2f}s" if seconds < 60 else age(seconds)
