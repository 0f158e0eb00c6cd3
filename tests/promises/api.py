"""Lists what users can call: names, arguments, settings, verbs, flags, signals and routes."""

import dataclasses
import enum
import inspect
import re
import typing
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import click
from pydantic import BaseModel

import counterfoil
from counterfoil.cli import main
from counterfoil.connectors import Provider, Secret
from counterfoil.connectors.framework.provider import operations_of
from counterfoil.connectors.framework.registry import provider_names
from counterfoil.core.errors import CounterfoilError

SNAPSHOT = Path(__file__).with_name("api.txt")
PACKAGE = Path(counterfoil.__file__).parent
MODULES = [
    *("", ".connectors", ".connectors.kafka_replies", ".control", ".control.http", ".delay"),
    *(".agents", ".pipeline", ".store", ".telemetry", ".testing"),
    *(f".connectors.{name}" for name in sorted(provider_names())),
]
# Reachable, but for the library, Temporal or pytest to call. The docs describe none of them.
NOT_PROMISED = re.compile(
    r"CounterfoilPlugin\.(configure_\w+|run_worker|observer)|Observer\.reached|StoreSuite\.\w+"
    r"|CommandFailed\.retry_in|Record\.stamp|Attempt\.latest"
    r"|Record\.(disputed|reversed|unwanted|with_flag|without_flag)|GateView\.covers"
    r"|SqlStore\.(\w*fork\w*|is_open|transact|transact_each|updater)"
    r"|(AwaitTimedOut|AnswerRefused|Refused|InvalidCommand|NotManaged|StoreError|CommandUndone)\.of"
    r"|(BadFile|BoundOperation|ConformanceError|PipelineError)\.__init__"
)


def _signature(fn):
    shown = []
    # An implementation may take only **options.
    fn = [*typing.get_overloads(fn), fn][0]
    for p in inspect.signature(fn).parameters.values():
        if typing.get_origin(p.annotation) is typing.Unpack:
            [options] = typing.get_args(p.annotation)
            if typing.is_typeddict(options) and options.__module__.startswith("counterfoil"):
                keys = options.__annotations__
                shown += [inspect.Parameter(key, p.KEYWORD_ONLY, default=...) for key in keys]
                continue
        simple = isinstance(p.default, str | int | float | timedelta | None)
        default = p.default if simple or p.default is p.empty else ...
        shown.append(p.replace(annotation=p.empty, default=default))
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def _models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in typing.get_args(annotation):
        yield from _models_in(inner)


def _keys(model):
    """The keys of a connector's settings, with those of the settings inside them."""
    for key, field in model.model_fields.items():
        yield key
        for inner in _models_in(field.annotation):
            yield from () if inner is Secret else (f"{key}.{each}" for each in _keys(inner))


def _settings(name, provider):
    yield f"{name} is {provider.name} v{provider.version}: {' '.join(_keys(provider.config_type))}"
    yield f"{name} connection: {' '.join(_keys(provider.connection_type))}"
    for op in operations_of(provider):
        yield f"{name} operation {op.name} v{op.version}: {' '.join(_keys(op.config_type))}"


def _describe(name, value):
    if not inspect.isclass(value):
        yield name + (_signature(value) if inspect.isfunction(value) else "")
        return
    if issubclass(value, enum.Enum):
        yield f"{name}: {' '.join(value.__members__)}"
        return
    if issubclass(value, Provider) and value is not Provider:
        yield from (line.rstrip(": ") for line in _settings(name, value))
        return
    fields = list(getattr(value, "_fields", None) or getattr(value, "model_fields", ()))
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value)]
    yield f"{name}: {' '.join(field for field in fields if field[0] != '_')}".rstrip(": ")
    ours = [cls for cls in value.__mro__[::-1] if cls.__module__.startswith("counterfoil")]
    for member, found in sorted({k: v for cls in ours for k, v in vars(cls).items()}.items()):
        # The library builds its own errors.
        own_error = member == "__init__" and issubclass(value, CounterfoilError)
        if own_error or NOT_PROMISED.fullmatch(f"{value.__name__}.{member}"):
            continue
        found = inspect.unwrap(getattr(found, "__func__", found))
        code = getattr(found, "__code__", None)
        written_here = code and Path(code.co_filename).is_relative_to(PACKAGE)
        if written_here and (member[0] != "_" or member == "__init__"):
            yield f"{name}.{member}{_signature(found)}"
        elif isinstance(found, property) and member[0] != "_":
            yield f"{name}.{member}"


def _verbs(path, verb):
    flags = [o for p in verb.params for o in (*p.opts, *p.secondary_opts)]
    yield " ".join([path, *flags])
    if isinstance(verb, click.Group):
        context = click.Context(verb)
        for name in sorted(verb.list_commands(context)):
            yield from _verbs(f"{path} {name}", verb.get_command(context, name))


def lines():
    for suffix in MODULES:
        module = import_module(f"counterfoil{suffix}")
        for name in module.__all__:
            yield from _describe(f"{module.__name__}.{name}", getattr(module, name))
    yield from _verbs("$ counterfoil", main)
    for name, value in sorted(vars(import_module("counterfoil.temporal.wire")).items()):
        if name.endswith(("_SIGNAL", "_QUERY", "_ATTRIBUTE")):
            yield f"{name.rpartition('_')[2].lower()} {value}"
    source = inspect.getsource(import_module("counterfoil.control.http"))
    yield from (f"route {route}" for route in re.findall(r'Route\("([^"]+)"', source))


def extends(new, old):
    """Whether a program that relies on the line `old` works with the line `new`."""
    if new == old:
        return True
    if "(" not in old:
        name, now = old.replace(":", "").split(), new.replace(":", "").split()
        head = 3 if old.startswith("$") else 1
        return name[:head] == now[:head] and set(name) <= set(now)
    if new.partition("(")[0] != old.partition("(")[0]:
        return False
    (positional, named), (positional_now, named_now) = _parameters(old), _parameters(new)
    added = {*positional_now, *named_now} - {*positional, *named}
    return (
        positional_now[: len(positional)] == positional
        and set(named) <= {*positional_now, *named_now}
        and all("=" in each or each.startswith("*") for each in added)
    )


def _parameters(line):
    """The parameters of a signature that can be given by position, and the others."""
    every = re.split(r", (?![^()]*\))", line.partition("(")[2].removesuffix(")"))
    stars = [index for index, each in enumerate(every) if each.startswith("*")]
    split = stars[0] if stars else len(every)
    return [each for each in every[:split] if each], [each for each in every[split:] if each != "*"]


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(lines()) + "\n")
