"""Turns the names in a pipeline file into Python objects, reporting those it cannot find."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_origin

from counterfoil.core.decoding import DecodeError
from counterfoil.core.definition import find_definition
from counterfoil.core.typed_json import shapes
from counterfoil.core.typed_json.validators import has_variants
from counterfoil.core.typed_json.values import type_name
from counterfoil.pipeline import usercode
from counterfoil.pipeline.check import command_search, type_fit
from counterfoil.pipeline.check.structure import Structure
from counterfoil.pipeline.parse import declared
from counterfoil.pipeline.parse.problems import Location, ProblemReport, nearest, quote, suggest
from counterfoil.pipeline.parse.settings import Settings
from counterfoil.pipeline.plan import TypeRef
from counterfoil.pipeline.type_refs import type_of
from counterfoil.pipeline.usercode import CodeError, UserFunction

Command = Callable[..., Any]


def command_name(value: object) -> str | None:
    """The name of a @command, or None for any other object."""
    definition = find_definition(value) if inspect.isroutine(value) else None
    return definition.name if definition else None


@dataclass
class NameScope:
    """Resolves the names of one pipeline file, and reports its problems."""

    name: str
    structure: Structure
    settings: Settings
    folder: Path
    report: ProblemReport
    # The worker's own commands may be methods or closures, which no import path can name.
    commands: Mapping[str, Command]
    # Whether any type that has been compared holds a union.
    has_variants: bool = False
    paths: set[str] = field(default_factory=set)

    @contextmanager
    def reporting(self, at: Location) -> Iterator[None]:
        try:
            yield
        except CodeError as error:
            self.report.error(at, error.message, error.fix)
        except DecodeError as error:
            self.report.error(at, str(error), "Use a dataclass, a pydantic model or plain JSON.")

    def path(self, name: str) -> str:
        self.paths.add(path := self.settings.python_name(name))
        return path

    def function(
        self, name: str, at: Location, method: str, arguments: int = 1
    ) -> UserFunction | None:
        with self.reporting(at):
            found = usercode.function(self.path(name), method, arguments)
            if command_name(found.target):
                fix = "Only a `kind: command` step may run it."
                raise CodeError(f"{quote(name)} is a @command", fix)
            for kind in found.takes:
                type_fit.json_schema(kind)
            return found
        return None

    def type(self, at: Location, *names: str | None) -> tuple[TypeRef, Any]:
        """Finds a type by any of its names. An unknown name gives `Any`, so the code decides."""
        given = [name for name in names if name]
        types = self.structure.types
        with self.reporting(at):
            ref = self._type_ref(given) if given else TypeRef()
            try:
                kind = type_of(ref)
            except ValueError as error:
                fix = "Map it to a Python class under `names` in the runtime settings."
                self.report.unsupported(at, f"the type {quote(given[0])}, as {error}", fix)
                return {}, Any
            if not (inspect.isclass(kind) or get_origin(kind) or shapes.variants(kind)):
                raise CodeError(f"{quote(given[0])} is not a type", "Name a class.")
            type_fit.json_schema(kind)
            if given and not ref and (close := nearest(given[0], types, cutoff=0.9)):
                fix = f"Did you mean {quote(close)}?"
                self.report.add("warning", at, f"the type {quote(given[0])} is not declared", fix)
            return ref, kind
        return {}, Any

    def _type_ref(self, names: list[str]) -> TypeRef:
        short, file, types = declared.simple(names[-1]), self.structure.file, self.structure.types
        # A short name stands for the one full name in the file that ends in it.
        spelled = {name for s in file.steps for name in (s.input, s.output) if name and "." in name}
        full = [name for name in spelled if declared.simple(name) == short]
        java = file.types.get(short, {}).get("java")
        names = [*names, *(full if len(full) == 1 else ()), *([str(java)] if java else ())]
        for name in names:
            if self.settings.python_name(name) != name:
                return {"python": self.path(name)}
        for name in names:
            if len(usercode.parts_of(name)) > 1 and not name.startswith("<"):
                try:
                    usercode.resolve(name)
                except CodeError:
                    if short not in types and name in names[:1]:
                        raise
                else:
                    return {"python": self.path(name)}
        if short not in types:
            return {}
        needed = declared.closure(short, types)
        for name in [name for union in needed.values() for name in union.get("variants", ())]:
            if declared.simple(name) == short:
                continue
            with suppress(CodeError):
                is_mapped = self.settings.python_name(name) != name
                if (is_mapped or "." in name) and "python" in (variant := self._type_ref([name])):
                    needed[name] = {"python": variant["python"]}
        return {"name": short, "declared": needed}

    def command(self, name: str, at: Location) -> tuple[Command, str | None] | None:
        """A @command, and the path that another worker can import it by."""
        if name in self.commands:
            return self.commands[name], None
        with self.reporting(at):
            if name in self.settings.values.names:
                found = usercode.resolve(path := self.path(name))
                if not command_name(found):
                    raise CodeError(f"{quote(path)} is not a @command", "Correct it in `names`.")
                return found, path
            return self._search(name)
        return None

    def _search(self, name: str) -> tuple[Command, str]:
        seen: dict[str, dict[Command, str]] = {}

        def look_in(modules: Sequence[str]) -> None:
            for module in modules:
                for attribute, value in vars(usercode.module(module, name)).items():
                    if declares := command_name(value):
                        seen.setdefault(declares, {}).setdefault(value, f"{module}:{attribute}")

        named = self._named_modules()
        look_in(named)
        for roots in (command_search.package_folders(named), [("", self.folder)]):
            if name not in seen:
                look_in(list(command_search.modules_declaring(name, roots)))
        pin = f"Give its path in the runtime settings: `names: {{{name}: module.function}}`."
        if name not in seen:
            known = [*seen, *self.commands, *command_search.commands_declared([("", self.folder)])]
            fix = suggest(name, known) if nearest(name, known) else pin
            raise CodeError(f"no @command is named {quote(name)}", fix)
        if len(seen[name]) > 1:
            places = ", ".join(seen[name].values())
            raise CodeError(f"several commands are named {quote(name)} ({places})", pin)
        [(found, path)] = seen[name].items()
        self.paths.add(path)
        return found, path

    def _named_modules(self) -> list[str]:
        file = self.structure.file
        names = [connector.provider for connector in file.connectors.values()]
        for step in file.steps:
            names += [step.input, step.output, step.code, step.command_id_generator]
        paths = dict.fromkeys(self.settings.python_name(name) for name in names if name)
        return list(dict.fromkeys(m for path in paths for m in usercode.modules_along(path)))

    def fit(self, given: Any, wanted: Any, at: Location, what: str) -> None:
        """Reports `what` if values of the first type cannot be read as the second."""
        with self.reporting(at):
            self.has_variants |= has_variants(given) or has_variants(wanted)
            if gaps := type_fit.gaps(given, wanted):
                self.report.error(
                    at,
                    f"{what}: {type_name(given)} does not fit {type_name(wanted)} "
                    f"({', '.join(gaps[:10])})",
                    "Correct the type, or convert it in a `service` step.",
                )
            elif names := type_fit.unreadable_variants(given, wanted):
                self.report.fails_some_runs(
                    at,
                    f"{what}: the variant {names[0]} cannot be read as {type_name(wanted)}",
                    "List the variants that the step takes under `accepts`, or give the code a "
                    "class of that name.",
                )

    def key_fields(self, fields: Sequence[str], kind: Any, at: Location) -> None:
        """Reports each key field that a type, or one of its variants, lacks or cannot supply."""
        for record in [variant.kind for variant in shapes.variants(kind)] or [kind]:
            report = self.report.error if record is kind else self.report.fails_some_runs
            for dotted in fields:
                if problem := _key_problem(record, dotted.split("."), len(fields) == 1):
                    report(at, f"the key field {quote(dotted)} {problem[0]}", problem[1])


def _key_problem(kind: Any, path: list[str], is_whole_key: bool) -> tuple[str, str] | None:
    for depth, name in enumerate(path):
        known = type_fit.field_names(type_fit.schema_at(kind, path[:depth]))
        if known is not None and name not in known:
            return f"is not in {type_name(kind)}", suggest(name, known, "Name a field.")
    schema = type_fit.schema_at(kind, path)
    # A list can be a key by itself, with its items as the parts.
    if schema.get("type") == "object" or (schema.get("type") == "array" and not is_whole_key):
        return "holds several values", "Name the fields inside it, with dots."
    if schema.get("format") == "password":
        return "is a secret, and an id is shown to operators", "Name another field."
    return None
