"""The part of `counterfoil stats` that tells what shadow mode has seen."""

from typing import TYPE_CHECKING

from counterfoil.cli.output import counted, emit, note, say, table

if TYPE_CHECKING:
    from counterfoil.core.shadow_tally import ShadowCount
    from counterfoil.store.sql.store import SqlStore

_MEANINGS = {
    "twice": "writes that two or more tries made",
    "maybe_twice": "writes that were tried again when a try's outcome was unknown",
    "conflict": "writes that were asked for with different inputs. Enforcing refuses the later one",
    "unknown": "writes that enforcing must settle by a resend, a lookup or a person",
    "stopped": "writes whose retry by Temporal enforcing would have failed",
    "refused": "tries that enforcing would refuse. The workers' logs say why",
    "unrecorded": "tries that were forgotten while the store was down",
}


def print_counts(counts: "list[ShadowCount]", as_json: bool, flags: str) -> None:
    if as_json:
        for count in counts:
            totals = count._asdict()
            emit({"command": totals.pop("command"), "shadow": totals})
    elif counts:
        say()
        say("In shadow mode:")
        heading = [_title(name) for name in counts[0]._fields]
        table([heading, *([c.command, *(f"{n:,}" for n in c[1:])] for c in counts)])
        say()
        for name, meaning in _MEANINGS.items():
            if any(getattr(count, name) for count in counts):
                say(f"{_title(name)}: {meaning}.")
        twice = counted(sum(count.twice for count in counts), "write")
        say(f"Made twice: {twice}. For the ids, run: counterfoil stats --shadow-ids{flags}")


def print_ids(store: "SqlStore", as_json: bool) -> None:
    from counterfoil.cli.opening import opened
    from counterfoil.store.sql.shadow import findings

    shown = False
    with opened(store):
        for id, found in findings(store):
            shown = True
            if as_json:
                emit({"id": id, "findings": found})
            else:
                say(f"{id}  {', '.join(map(_title, found))}")
    if not shown:
        note("Shadow mode has found nothing.")


def _title(name: str) -> str:
    return name.upper().replace("_", "-")
