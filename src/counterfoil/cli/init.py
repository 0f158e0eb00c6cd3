"""`counterfoil init`."""

import os
import shlex
from pathlib import Path

import click

from counterfoil.cli.errors import CliError
from counterfoil.cli.options import json_option
from counterfoil.cli.output import emit, say

# An existing file of one of these names is kept, since the project works without our copy.
_OPTIONAL = (".gitignore", "README.md")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@json_option
def init(folder: Path, as_json: bool) -> None:
    """Write a small working project, with its tests. No file is ever overwritten."""
    starter = Path(__file__).with_name("starter")
    files = {path.relative_to(starter).with_suffix(""): path for path in starter.rglob("*.in")}
    kept = {name for name in files if os.path.lexists(folder / name)}
    in_the_way = {name for name in kept if str(name) not in _OPTIONAL} | {
        name.parent
        for name in files
        if os.path.lexists(folder / name.parent) and not (folder / name.parent).is_dir()
    }
    if in_the_way:
        raise CliError(
            f"Nothing was written, since {folder} has {', '.join(sorted(map(str, in_the_way)))}. "
            "Name a new folder: counterfoil init FOLDER"
        )
    for name in sorted(files):
        path = folder / name
        if name not in kept:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(files[name].read_bytes())
        if as_json:
            emit({"path": str(path), "written": name not in kept})
        else:
            say(f"{'Kept' if name in kept else 'Wrote'} {path}")
    if not as_json:
        enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
        say(f"Next: {enter}counterfoil run activities.payments:charge_card samples/payments.jsonl")
