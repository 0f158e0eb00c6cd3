"""Limits the Python paths that a worker will import for a run.

A run names its code in its history, so the paths come from Temporal and not from this worker's
files. Without a limit, whoever can start a workflow could call any function on the worker.
"""

import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from counterfoil.pipeline import usercode
from counterfoil.pipeline.parse.problems import quote
from counterfoil.pipeline.usercode import CodeError


class Trust:
    """Allows the paths in this worker's files, their packages, and the code beside the files."""

    def __init__(self, paths: Iterable[str], folders: Iterable[Path]) -> None:
        self._paths = frozenset(paths)
        self._folders = frozenset(folders)
        packages = {usercode.parts_of(path)[0] for path in self._paths}
        self._packages = packages - sys.stdlib_module_names - {"counterfoil"}

    def require(self, path: str, *, is_command: bool = False) -> None:
        """Raises `CodeError` unless this worker may follow `path`.

        Args:
            is_command: The caller uses the object only if it is a `@command`, so it does not
                matter which module defined it.
        """
        if path in self._paths:
            return
        # The package is checked before anything is imported. Then the module that defines each
        # object is checked, which refuses a path such as `shop.os.system`.
        if self._is_trusted(path) and (
            is_command or all(map(self._is_trusted, usercode.owners(path)))
        ):
            return
        raise CodeError(
            f"{quote(path)} is outside the packages that this worker's pipelines use",
            "Keep a step that names that package until the runs that use it have finished.",
        )

    def _is_trusted(self, name: str) -> bool:
        top = usercode.parts_of(name)[0]
        if top in self._packages:
            return True
        spec = importlib.util.find_spec(top) if top.isidentifier() and top != "__main__" else None
        if spec is None:
            return False
        places = spec.submodule_search_locations or (
            [str(spec.origin)] if spec.has_location else []
        )
        return any(Path(place).resolve().parent in self._folders for place in places)
