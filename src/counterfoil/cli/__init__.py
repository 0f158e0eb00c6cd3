"""The `counterfoil` program."""

from types import MappingProxyType

import click

from counterfoil.cli.group import Verbs
from counterfoil.telemetry import from_environment

# Each verb and its module in this package. `--help` imports them all, so they import Temporal,
# SQLAlchemy and pydantic only inside functions.
_VERBS = MappingProxyType(
    {
        "awaits": "awaits:awaits",
        "complete": "complete:complete",
        "console": "console:console",
        "serve": "serve:serve",
        "list": "records:list_",
        "findings": "reconcile:findings",
        "reconcile": "reconcile:reconcile",
        "pause": "gates:pause",
        "resume": "gates:resume",
        "observe": "observe:observe",
        "evidence": "observe:evidence",
        "dismiss": "observe:dismiss",
        "redo": "decisions:redo",
        "resolve": "decisions:resolve",
        "retry": "decisions:retry",
        "run": "run:run",
        "show": "records:show",
        "stats": "records:stats",
        "undo": "undo:undo",
        "delay": "delay:delay",
        "check": "check:check",
        "graph": "graph:graph",
        "doctor": "doctor:doctor",
        "erase": "prune:erase",
        "export": "transfer:export",
        "hold": "hold:hold",
        "import": "transfer:import_",
        "init": "init:init",
        "migrate": "migrate:migrate",
        "prune": "prune:prune",
        "providers": "providers:providers",
    }
)


@click.group(
    "counterfoil",
    cls=Verbs,
    verbs=_VERBS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 refused or failed, 2 bad usage or input, 3 something is parked.",
)
@click.version_option(package_name="counterfoil")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Safe external writes from Temporal workflows."""
    ctx.with_resource(from_environment("counterfoil-cli"))
