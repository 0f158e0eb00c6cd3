"""Finds providers through the `counterfoil.providers` entry point."""

import re
from importlib.metadata import EntryPoint, entry_points

from counterfoil.connectors.framework.config import ConfigError, ConfigProblem, suggest
from counterfoil.connectors.framework.provider import Provider

GROUP = "counterfoil.providers"


def provider_names() -> list[str]:
    """The names of the installed providers. Loads none of them."""
    return sorted({_name(entry) for entry in entry_points(group=GROUP)})


def provider_versions(name: str) -> list[type[Provider]]:
    """Each installed major version of a provider, oldest first."""
    found = {_load(entry) for entry in entry_points(group=GROUP) if _name(entry) == name}
    if not found:
        raise _error(f"no provider is named {name!r}{suggest(name, provider_names())}")
    if len({provider.version for provider in found}) < len(found):
        modules = ", ".join(sorted(provider.__module__ for provider in found))
        raise _error(f"several packages provide {name!r} ({modules}); uninstall all but one")
    return sorted(found, key=lambda provider: provider.version)


def find_provider(provider: str | type[Provider], version: int | None = None) -> type[Provider]:
    """Return a provider's class.

    The default version is the oldest, so that installing a newer one changes no binding.
    """
    candidates = provider_versions(provider) if isinstance(provider, str) else [provider]
    for candidate in candidates:
        if version in (None, candidate.version):
            return candidate
    known = ", ".join(str(candidate.version) for candidate in candidates)
    raise ConfigError(
        ConfigProblem(
            ("version",), f"{candidates[0].name} has no version {version!r} (known: {known})"
        )
    )


def _name(entry: EntryPoint) -> str:
    # One package cannot repeat an entry's name, so its second major version is `name.v2`.
    return re.sub(r"\.v\d+$", "", entry.name)


def _load(entry: EntryPoint) -> type[Provider]:
    try:
        loaded = entry.load()
    except Exception as error:
        raise _error(f"provider {entry.name!r} ({entry.value}) did not load: {error!r}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Provider)):
        raise _error(f"entry point {entry.name!r} ({entry.value}) is not a Provider class")
    if getattr(loaded, "name", None) != _name(entry):
        raise _error(f"{entry.value} must have the name of its entry point, {_name(entry)!r}")
    return loaded


def _error(message: str) -> ConfigError:
    return ConfigError(ConfigProblem(("provider",), message))
