"""Finds the modules that declare a command by reading their sources, without importing them."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from counterfoil.pipeline.usercode import parts_of

_DECLARATION = re.compile(r"""\bcommand\(\s*(?:name\s*=\s*)?["']([^"'\n]+)["']""")


def modules_declaring(command: str, roots: Iterable[tuple[str, Path]]) -> list[str]:
    return list(dict.fromkeys(where for name, where in _declarations(roots) if name == command))


def commands_declared(roots: Iterable[tuple[str, Path]]) -> list[str]:
    return [name for name, _ in _declarations(roots)]


def _declarations(roots: Iterable[tuple[str, Path]]) -> Iterator[tuple[str, str]]:
    """Each command name in the sources, with its module. A root is a package and its folder."""
    for package, folder in roots:
        for path in sorted(folder.iterdir()) if folder.is_dir() else ():
            name = f"{package}.{path.stem}".strip(".").removesuffix(".__init__")
            if not path.stem.isidentifier() or re.match(r"tests?($|_)|conftest|__main", path.stem):
                continue
            with contextlib.suppress(OSError):
                if path.suffix == ".py" and path.is_file():
                    source = path.read_text("utf-8", "replace")
                    yield from ((found, name) for found in _DECLARATION.findall(source))
                elif not path.is_symlink() and (path / "__init__.py").exists():
                    yield from _declarations([(name, path)])


def package_folders(names: Iterable[str]) -> list[tuple[str, Path]]:
    tops = dict.fromkeys(parts_of(name)[0] for name in names)
    return [
        (top, Path(folder))
        for top in tops
        if top not in sys.stdlib_module_names and top != "counterfoil"
        for folder in getattr(sys.modules.get(top), "__path__", ())
    ]
