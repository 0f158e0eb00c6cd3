"""The exit codes of the verbs, and the errors that produce them."""

from typing import IO, Any

import click

from counterfoil.common.text import printable

FAILED = 1
BAD_INPUT = 2
PARKED = 3
INTERRUPTED = 130
BROKEN_PIPE = 141


class CliError(click.ClickException):
    """The verb was refused or failed. Control characters in the message are escaped."""

    exit_code = FAILED

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"Error: {printable(self.message)}", file=file, err=True)


class BadInput(CliError):
    """The arguments or the input are wrong, and nothing was done."""

    exit_code = BAD_INPUT
