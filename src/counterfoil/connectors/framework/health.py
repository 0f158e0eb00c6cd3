"""Checks a binding's settings and secrets for `counterfoil doctor`, and calls no provider."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from counterfoil.common.findings import Finding
from counterfoil.connectors.framework.binding import Binding
from counterfoil.connectors.framework.config import ConfigError
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.core.definition import find_definition


def bindings_among(values: Iterable[Any]) -> list[Binding]:
    """The bindings among `values`, and those of the commands among them."""
    found = list(values)
    for definition in filter(None, [find_definition(value) for value in found]):
        found += [getattr(lifespan, "__self__", None) for lifespan in definition.lifespans]
    return list(dict.fromkeys(value for value in found if isinstance(value, Binding)))


def examine_binding(binding: Binding) -> Finding:
    """Check that a binding's client is installed, and that its settings and secrets are valid."""
    check = f"binding {binding.name}"
    if install := binding.provider.missing_install():
        return Finding(check, "failed", "Its client library is missing.", f"Run: {install}")
    try:
        for secret in _secrets(binding.check_connection()):
            secret.reveal()
    except ConfigError as error:
        fix = f"To see its settings, run: counterfoil providers {binding.provider.name}"
        return Finding(check, "failed", str(error), fix)
    except Exception as error:
        # Only the type is named, since the user's function may quote a secret.
        cause = type(error).__name__
        if isinstance(error, KeyError):
            cause += f" for {error}"
        fix = "Set what its connection function reads."
        return Finding(check, "failed", f"Finding its connection raised {cause}.", fix)
    return Finding(check, "ok", "Its settings are valid, and its secrets can be read.")


def _secrets(value: Any) -> Iterator[Secret]:
    if isinstance(value, Secret):
        yield value
    elif isinstance(value, BaseModel | Mapping):
        yield from _secrets(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item)
