"""`counterfoil graph`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from counterfoil.cli.errors import BAD_INPUT
from counterfoil.cli.options import StoreChoice, json_option, store_options
from counterfoil.cli.output import emit, note

if TYPE_CHECKING:
    from counterfoil.pipeline.parse.model import PipelineFile


@click.command()
@click.argument("file")
@store_options
@json_option
def graph(file: str, store: StoreChoice, as_json: bool) -> None:
    """Draw a pipeline as a Mermaid flowchart.

    With --store or COUNTERFOIL_STORE, each step shows how many records are in each state.
    """
    import asyncio

    from counterfoil.pipeline.graph import kind_of, mermaid
    from counterfoil.pipeline.loading import read_structure
    from counterfoil.pipeline.parse.problems import ProblemReport

    report = ProblemReport(file, "structure")
    structure = read_structure(Path(file), report)
    errors = [problem for problem in report.sorted() if problem.severity == "error"]
    if errors or structure is None:
        for error in errors:
            note(str(error))
        raise click.exceptions.Exit(BAD_INPUT)
    counts = asyncio.run(_counts(structure.file, store)) if store.url else {}
    if not as_json:
        click.echo(mermaid(structure.file, counts))
        return
    for index, step in enumerate(structure.file.steps):
        emit({"step": step.name, "kind": kind_of(step), "counts": counts.get(index)})


async def _counts(file: "PipelineFile", choice: StoreChoice) -> dict[int, dict[str, int]]:
    from counterfoil.awaits.table import AwaitStore
    from counterfoil.pipeline.graph import kind_of

    store = choice.build()
    await store.open()
    try:
        records, waiting = await store.counts(), await AwaitStore(store).count_open()
    finally:
        await store.close()
    counts: dict[int, dict[str, int]] = {}
    for index, step in enumerate(file.steps):
        if (kind := kind_of(step)) == "command":
            name = step.command or step.slug
            counts[index] = {str(c.state): c.records for c in records if c.command == name}
        elif kind == "await":
            sent = (c for c in records if c.command == f"{step.slug}.request")
            counts[index] = {f"request {c.state}": c.records for c in sent}
            counts[index]["OPEN"] = waiting.get(step.slug, 0)
    return counts
