"""Keeps an uploaded export on disk while its owner picks columns and reads the findings."""

import hashlib
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from starlette.exceptions import HTTPException

KEEP_SECONDS = 3600
_SUFFIX = ".counterfoil-upload"


class Uploads:
    """The methods block."""

    def __init__(self, folder: str | PathLike[str] | None, max_bytes: int) -> None:
        if max_bytes < 1:
            raise ValueError("The upload limit must be 1 byte or more.")
        if folder is not None and not Path(folder).is_dir():
            raise ValueError(f"upload_folder must be a folder that exists, and {folder} is not.")
        self._given = folder
        self.max_bytes = max_bytes

    @cached_property
    def _temporary(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="counterfoil-uploads-")

    @property
    def _folder(self) -> Path:
        return Path(self._given or self._temporary.name)

    @property
    def limit(self) -> str:
        megabytes = self.max_bytes / 2**20
        return f"{megabytes:,.4g} MB" if megabytes >= 1 else f"{self.max_bytes:,} bytes"

    def too_large(self) -> HTTPException:
        return HTTPException(
            413, f"The file is over the limit of {self.limit}. Export a shorter period."
        )

    def save(self, user: str, content: BinaryIO) -> str:
        """Keep a file, and return the name by which only `user` can find it."""
        self._delete_old()
        name = secrets.token_hex(16)
        path = self._path(user, name)
        path.touch(0o600, exist_ok=False)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        if path.stat().st_size > self.max_bytes:
            path.unlink()
            raise self.too_large()
        return name

    def find(self, user: str, name: str) -> Path:
        self._delete_old()
        if not (path := self._path(user, name)).exists():
            raise HTTPException(404, "That file is no longer kept. Upload it again.")
        return path

    def _path(self, user: str, name: str) -> Path:
        return self._folder / (hashlib.sha256(f"{user}\n{name}".encode()).hexdigest() + _SUFFIX)

    def _delete_old(self) -> None:
        for path in self._folder.glob(f"*{_SUFFIX}"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - KEEP_SECONDS:
                    path.unlink()
