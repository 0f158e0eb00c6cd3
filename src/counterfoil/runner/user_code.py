"""Imports what the user names on the command line, and nothing that a store or a file names."""

import dataclasses
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter, PayloadCodec

from counterfoil.common.suggestions import closest
from counterfoil.common.text import message_of
from counterfoil.core.definition import as_function, definition_of, find_definition
from counterfoil.files.schemas import adapter_for


class LoadError(Exception):
    """The code that the user named cannot be imported, or is not what was asked for."""


def load(target: str) -> Any:
    """Import `package.module:name`, or `folder/module.py:name`, from the current folder."""
    path, _, names = target.rpartition(":")
    if not path or not names:
        raise LoadError(f"{target!r} is not MODULE:NAME, as in activities.payments:charge_card.")
    found: Any = _module(path)
    for name in names.split("."):
        if not hasattr(found, name):
            commands = [n for n in dir(found) if find_definition(getattr(found, n, None))]
            best = closest(name, commands or dir(found))
            close = [best] if best else commands[:10]
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise LoadError(f"{path} has no {name}.{hint}")
        found = getattr(found, name)
    return found


def _module(path: str) -> Any:
    folder, name = os.getcwd(), path
    if path.endswith(".py"):
        relative = os.path.relpath(path[:-3])
        name = relative.replace(os.sep, ".")
        if not all(part.isidentifier() for part in name.split(".")):
            folder, name = os.path.split(os.path.abspath(path[:-3]))
    for entry in (os.getcwd(), folder):
        if entry not in sys.path:
            sys.path.insert(0, entry)
    try:
        return import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise LoadError(f"There is no module {path} in {folder} or on Python's path.") from None
        cause = f"{type(error).__name__}: {message_of(error)}"
        raise LoadError(f"Importing {path} raised {cause}") from None


def load_command(target: str, *, to_call: bool = True) -> Callable[..., Any]:
    """Import a command. Without `to_call`, a method may be named on its class, for its types."""
    fn: Callable[..., Any] = load(target)
    if find_definition(fn) is None:
        raise LoadError(f"{target} is not a command: declare it with @command(name, key=…).")
    fn = as_function(fn)
    if to_call and definition_of(fn).is_method and not inspect.ismethod(fn):
        raise LoadError(f"{target} is a method. Name it on an instance: MODULE:INSTANCE.METHOD.")
    return fn


def load_converter(
    target: str | None, commands: Iterable[Callable[..., Any]] = ()
) -> DataConverter:
    """Import the converter that `--converter` names, or choose one for the commands' types."""
    default = pydantic_data_converter
    for definition in map(definition_of, commands):
        # Temporal's own converter reads a few types that pydantic does not.
        if not all(map(adapter_for, (*definition.arg_types, definition.output_type))):
            default = DataConverter.default
    if target is None:
        return default
    found = load(target)
    if callable(found):
        try:
            found = found()
        except Exception as error:
            cause = f"{type(error).__name__}: {message_of(error)}"
            raise LoadError(f"Calling {target} raised {cause}") from None
    if isinstance(found, PayloadCodec):
        return dataclasses.replace(default, payload_codec=found)
    if not isinstance(found, DataConverter):
        raise LoadError(f"{target} is neither a DataConverter nor a PayloadCodec.")
    return found
