"""Loads a verb when it is asked for, and turns whatever it raises into one line."""

import logging
import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

from counterfoil.cli.errors import BROKEN_PIPE, INTERRUPTED, BadInput, CliError
from counterfoil.common.text import message_of, printable

DEBUG = "COUNTERFOIL_DEBUG"


class Verbs(click.Group):
    """A command group that imports each verb from the `module:name` in `verbs` on first use."""

    def __init__(self, *args: Any, verbs: Mapping[str, str], **options: Any) -> None:
        super().__init__(*args, **options)
        self._verbs = verbs

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._verbs)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._verbs:
            return None
        module, _, name = self._verbs[cmd_name].partition(":")
        verb: click.Command = getattr(import_module(f"counterfoil.cli.{module}"), name)
        return verb

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get(DEBUG):
            return super().invoke(ctx)
        handler = _OneLineHandler(logging.WARNING)
        # This handler is only the last resort, so a verb or a user's module can set up logging.
        previous, logging.lastResort = logging.lastResort, handler
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if type(error) is not click.UsageError:
                raise
            # Click's message quotes an unexpected argument with its control characters.
            raise click.UsageError(printable(error.message), error.ctx) from None
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            # Python flushes standard output at exit, which would raise the same error again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(BROKEN_PIPE)
        except Exception as error:
            raise _as_cli_error(error) from None
        finally:
            logging.lastResort = previous


class _OneLineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = record.exc_info[1] if record.exc_info else None
        text = record.getMessage() + (f" ({type(cause).__name__})" if cause else "")
        click.echo(f"{record.levelname.title()}: {printable(text)}", err=True)


def _as_cli_error(error: Exception) -> CliError:
    from counterfoil.runner.connection import TemporalUnreachable, UnreadableSettings
    from counterfoil.runner.user_code import LoadError

    if isinstance(error, LoadError | UnreadableSettings):
        return BadInput(str(error))
    return CliError(str(error) if isinstance(error, TemporalUnreachable) else _explain(error))


def _explain(error: BaseException) -> str:
    from temporalio.service import RPCError

    from counterfoil.core.errors import CounterfoilError

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, CounterfoilError):
        return error.message
    if isinstance(error, RPCError):
        return f"Temporal answered {error.status.name}: {error.message}"
    if isinstance(error, OSError):
        return str(error)
    return f"{type(error).__name__}: {message_of(error)} (set {DEBUG}=1 for the traceback)"
