"""Asks before something that cannot be undone."""

import sys

import click

from counterfoil.cli.errors import CliError
from counterfoil.common.text import printable

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def confirm(question: str, yes: bool) -> None:
    try:
        if yes or click.confirm(printable(question), err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise CliError("Nothing was changed. To go ahead without the question, pass --yes.")


def on_terminal() -> bool:
    """Whether a person can see a question and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()
