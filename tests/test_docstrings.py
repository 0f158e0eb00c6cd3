"""An editor can show help for every public name."""

import inspect
from importlib import import_module

from tests.promises import api


def public_objects():
    for suffix in api.MODULES:
        module = import_module(f"counterfoil{suffix}")
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isfunction(value):
                yield f"{module.__name__}.{name}", value


def test_every_public_name_has_a_docstring():
    promised, missing = {line.partition("(")[0] for line in api.lines()}, []
    for name, value in public_objects():
        # A dataclass or a named tuple with no docstring is given its signature as one.
        if not value.__doc__ or value.__doc__.startswith(f"{value.__name__}("):
            missing.append(name)
        for member, found in inspect.getmembers(value) if inspect.isclass(value) else ():
            if f"{name}.{member}" in promised and member[0] != "_" and not inspect.getdoc(found):
                missing.append(f"{name}.{member}")
    assert missing == []
