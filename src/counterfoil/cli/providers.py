"""`counterfoil providers`: each operation, its config and what it can prove."""

import inspect
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from counterfoil.connectors import Config, Provider
    from counterfoil.connectors.framework.provider import Operation


@click.command()
@click.argument("names", nargs=-1, metavar="[PROVIDER]...")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each operation.")
def providers(names: tuple[str, ...], as_json: bool) -> None:
    """List each operation, its config and what it can prove.

    Name a provider to see its settings in full. Nothing is started and no secret is read.
    """
    from counterfoil.connectors.framework.config import ConfigError, suggest
    from counterfoil.connectors.framework.registry import provider_names, provider_versions

    known = provider_names()
    for name in names:
        if name not in known:
            raise click.UsageError(f"no provider is named {name!r}{suggest(name, known)}")
    broken = False
    for name in names or known:
        try:
            versions = provider_versions(name)
        except ConfigError as error:
            click.echo(f"Error: {error.problems[0].message}", err=True)
            broken = True
            continue
        for provider in versions:
            for line in _json_lines(provider) if as_json else _text(provider, full=bool(names)):
                click.echo(line)
    if broken:
        raise click.exceptions.Exit(1)


def _json_lines(provider: "type[Provider]") -> Iterator[str]:
    from counterfoil.connectors.framework.provider import operations_of

    for operation in operations_of(provider):
        yield json.dumps(
            {
                "provider": provider.name,
                "provider_version": provider.version,
                "operation": operation.name,
                "operation_version": operation.version,
                "summary": operation.summary,
                "missing_install": provider.missing_install(),
                "input": _type_name(operation.input_type),
                "output": _type_name(operation.output_type),
                "proves": _default_guarantees(operation),
                "depends_on_config": operation.depends_on_config,
                "config": _schema(operation.config_type),
                "provider_config": _schema(provider.config_type),
                "connection": _schema(provider.connection_type),
            }
        )


def _text(provider: "type[Provider]", *, full: bool) -> Iterator[str]:
    from counterfoil.connectors.framework.provider import operations_of

    summary = inspect.cleandoc(provider.__doc__ or "").partition("\n")[0]
    yield f"{click.style(provider.name, bold=True)} v{provider.version}  {summary}".rstrip()
    if install := provider.missing_install():
        yield f"  Its client is not installed. Run: {install}"
    if full:
        yield from _settings("  config:", provider.config_type, full=True)
        yield from _settings("  connection:", provider.connection_type, full=True)
    for op in operations_of(provider):
        yield f"  {click.style(op.name, bold=True)} v{op.version}  {op.summary}".rstrip()
        yield f"    types: {_type_name(op.input_type)} -> {_type_name(op.output_type)}"
        label = "proves, by default" if op.depends_on_config else "proves"
        yield f"    {label}: {_describe_guarantees(_default_guarantees(op))}"
        yield from _settings("    config:", op.config_type, full=full)
    yield ""


def _settings(heading: str, model: "type[Config]", *, full: bool) -> Iterator[str]:
    from pydantic_core import to_json

    fields = model.model_fields
    if not (full and fields):
        names = [name + " (required)" * field.is_required() for name, field in fields.items()]
        yield f"{heading} {', '.join(names) or 'none'}"
        return
    yield heading
    indent = " " * (len(heading) - len(heading.lstrip()) + 2)
    for name, field in fields.items():
        default = "(required)"
        if not field.is_required():
            value = field.get_default(call_default_factory=True, validated_data={})
            default = to_json(value, serialize_unknown=True).decode()
        yield f"{indent}{name:<20} {default:<18} {field.description or ''}".rstrip()


def _default_guarantees(operation: "Operation") -> dict[str, Any] | None:
    """Return the guarantees under the default config, or None if they need a required setting."""
    try:
        offered = operation.guarantees(operation.config_type.model_construct())
    except AttributeError:
        return None
    return {
        "resend_within": offered.resend_within.total_seconds() if offered.resend_within else None,
        "lookup": offered.lookup,
        "settle": offered.settle.total_seconds() if offered.lookup else None,
        "confirmation": offered.confirmation.value,
        "attended": offered.attended,
        "user_confirmation": offered.user_confirmation,
        "redrive": offered.redrive,
    }


def _describe_guarantees(proves: dict[str, Any] | None) -> str:
    if proves is None:
        return "it depends on the required config"
    window = proves["resend_within"]
    parts = [
        f"resend within {_duration(window)}" if window else "no resend",
        f"lookup (settles in {_duration(proves['settle'])})" if proves["lookup"] else "no lookup",
        proves["confirmation"],
        "attended" if proves["attended"] else "automated",
        *(["a person's confirmation"] if proves["user_confirmation"] else []),
        *([] if proves["redrive"] else ["no retry"]),
    ]
    return ", ".join(parts)


def _duration(seconds: float) -> str:
    for size, unit in ((3600, "h"), (60, "min")):
        if seconds and not seconds % size:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:g} s"


def _schema(model: "type[Config]") -> dict[str, Any]:
    return model.model_json_schema(by_alias=False)


def _type_name(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else str(hint).replace("typing.", "")
