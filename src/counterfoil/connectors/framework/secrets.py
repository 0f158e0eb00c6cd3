"""References to secrets. The value is read when a call needs it, and is never kept here."""

import os
import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from counterfoil.connectors.framework.config import Config, ConfigError

MAX_SECRET_BYTES = 64 * 1024

_FORMS = "write a reference to the secret, not its value: env:NAME or file:PATH"


class Secret(Config):
    """`"env:NAME"`, `"file:PATH"`, `{"env": NAME}` or `{"file": PATH}`. Safe to print."""

    env: str | None = None
    file: str | None = Field(None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if isinstance(given, Mapping | Secret):
            return given
        source, _, name = given.partition(":") if isinstance(given, str) else ("", "", "")
        if source.lower() not in ("env", "file"):
            raise ValueError(_FORMS)
        return {source.lower(): name.strip()}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.env is None) == (self.file is None):
            raise ValueError(_FORMS)
        if self.env is not None and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.env):
            raise ValueError("env takes the name of an environment variable")
        return self

    def __str__(self) -> str:
        return f"env:{self.env}" if self.env else f"file:{self.file}"

    def reveal(self) -> str:
        """Read the secret's value, without a byte order mark or a trailing line end.

        Raises:
            ConfigError: The secret is unset or empty, or its file cannot be read.
        """
        value = os.environ.get(self.env, "") if self.env else self._read_file()
        value = value.rstrip("\r\n")
        if not value.strip():
            raise ConfigError(f"the secret {self} is unset or empty; set it where the worker runs")
        return value

    def _read_file(self) -> str:
        try:
            with open(os.path.expanduser(self.file or ""), "rb") as file:
                data = file.read(MAX_SECRET_BYTES + 1)
            if len(data) <= MAX_SECRET_BYTES:
                return data.decode("utf-8-sig")
            cause = f"it is over {MAX_SECRET_BYTES} bytes"
        except OSError as error:
            cause = error.strerror or type(error).__name__
        except ValueError:
            cause = "it is not UTF-8 text"
        raise ConfigError(f"cannot read the secret {self}: {cause}")
