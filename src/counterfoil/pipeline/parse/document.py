"""Reads a YAML file into plain values, under limits, noting the line of every key.

Values are built from the parser's events, so no tag can construct an object, and a limit stops
the read at the point where it is passed.
"""

import codecs
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from counterfoil.pipeline.parse.problems import Location, Report, quote

MAX_BYTES = 512 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000  # counted, like MAX_TEXT, with every alias expanded
MAX_TEXT = 2 * MAX_BYTES

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = frozenset(_TAG + t for t in ("str", "int", "float", "bool", "null", "map", "seq"))
# A leading zero stays text: 007 is an id far more often than it is a number.
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})?\.[0-9]+([eE][-+]?[0-9]{1,2})?")
_ODD_SPACES = "\u00a0\u2000-\u200b\u202f\u3000"
_ODD_INDENT = re.compile(f"^ *([\t{_ODD_SPACES}])")
_ODD_AFTER_KEY = re.compile(rf"^[ -]*[\w.-]+:([{_ODD_SPACES}])")


class _Refused(Exception):
    def __init__(self, line: int, message: str, fix: str) -> None:
        self.line, self.message, self.fix = line, message, fix


@dataclass(frozen=True)
class _Node:
    line: int
    scalar: Any = None
    items: "list[_Node] | None" = None
    entries: "dict[str, tuple[int, _Node]] | None" = None
    values: int = 1
    text: int = 0
    height: int = 0


def read_document(path: Path, report: Report) -> dict[str, Any] | None:
    """The file's top-level mapping, or None with the reason in the report."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        report.error(1, f"cannot read the file: {error.strerror}", "Check the path.")
        return None
    return parse_document(data, report)


def parse_document(data: bytes, report: Report) -> dict[str, Any] | None:
    try:
        root = _compose(_decode(data), report)
    except _Refused as refused:
        report.error(refused.line, refused.message, refused.fix)
        return None
    if root is None:
        return {}
    if root.entries is None:
        report.error(root.line, "the top level is not a mapping", "Write `key: value` lines.")
        return None
    mapping: dict[str, Any] = _expand(root, (), report)
    return mapping


def _decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise _Refused(1, f"the file is over {MAX_BYTES // 1024} KiB", "Split the pipeline.")
    encoding = "utf-8-sig"
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise _Refused(line, "the file is not UTF-8 text", "Save it as UTF-8.") from None
    text = re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a")
    # Editors leave tabs at the ends of lines, where YAML's scanner refuses them. Block scalars
    # keep theirs, since there they are content.
    if "\t" in text and not re.search(r"[|>][-+0-9]{0,2}\s*(#.*)?$", text, re.MULTILINE):
        text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    return text


def _compose(text: str, report: Report) -> _Node | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _Composer(YAML(typ="safe", pure=True).parse(text), report).document()
    except MarkedYAMLError as error:
        raise _syntax(error, text) from None
    except ReaderError as error:
        raise _Refused(
            text.count("\n", 0, error.position) + 1,
            f"the file holds the control character U+{error.character:04X}",
            "Remove it, and save the file as UTF-8.",
        ) from None
    except (YAMLError, ValueError, OverflowError, AssertionError):
        # The scanner lets these out for a bad escape or an unknown %YAML version.
        raise _Refused(1, "invalid YAML", "Check its escapes and its % directives.") from None


def _syntax(error: MarkedYAMLError, text: str) -> _Refused:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    lines = text.split("\n")
    for number in (line, line - 1):
        if 0 < number <= len(lines) and (odd := _ODD_INDENT.match(lines[number - 1])):
            what = "a tab" if odd[1] == "\t" else f"the special space U+{ord(odd[1]):04X}"
            return _Refused(number, f"the line is indented with {what}", "Indent with spaces.")
        if 0 < number <= len(lines) and (odd := _ODD_AFTER_KEY.match(lines[number - 1])):
            return _odd_after_key(number, odd[1])
        if 0 < number <= len(lines) and lines[number - 1].startswith("```"):
            return _Refused(number, "this line is a Markdown code fence", "Remove it.")
    fix = "Check the indentation, brackets and quotes here"
    if error.context_mark and error.context_mark.line + 1 != line:
        fix += f" and from line {error.context_mark.line + 1}"
    return _Refused(line, f"invalid YAML: {error.problem}", fix + ".")


def _odd_after_key(line: int, space: str) -> _Refused:
    message = f"the special space U+{ord(space):04X} follows a key"
    return _Refused(line, message, "Type an ordinary space there.")


class _Composer:
    def __init__(self, stream: Iterator[Any], report: Report) -> None:
        self._stream = stream
        self._report = report
        self._anchors: dict[str, _Node] = {}
        self._values = 0
        self._text = 0

    def document(self) -> _Node | None:
        root = None
        for event in self._stream:
            if not isinstance(event, events.DocumentStartEvent):
                continue
            node = self._node(next(self._stream), 1)
            if node.scalar is None and node.items is None and node.entries is None:
                continue
            if root is not None:
                raise _Refused(node.line, "a second YAML document", "Keep one in each file.")
            root = node
        return root

    def _node(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if (node := self._anchors.get(event.anchor)) is None:
                name = quote(f"*{event.anchor}")
                raise _Refused(line, f"the alias {name} has no finished anchor above it", "")
            self._count(line, node.values, node.text, depth + node.height)
            return node
        if event.tag not in (None, "!") and event.tag not in _PLAIN_TAGS:
            raise _Refused(line, f"the tag {quote(event.tag)} is not allowed", "Remove it.")
        values, text = self._values, self._text
        scalar = items = entries = None
        children: list[_Node] = []
        if isinstance(event, events.ScalarEvent):
            self._count(line, 1, len(event.value), depth)
            scalar = _scalar(event, line)
        elif isinstance(event, events.SequenceStartEvent):
            self._count(line, 1, 0, depth)
            children = items = [self._node(e, depth + 1) for e in self._until_end()]
        else:
            self._count(line, 1, 0, depth)
            entries = self._entries(depth + 1)
            children = [child for _, child in entries.values()]
        height = max((child.height + 1 for child in children), default=0)
        node = _Node(line, scalar, items, entries, self._values - values, self._text - text, height)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _entries(self, depth: int) -> dict[str, tuple[int, _Node]]:
        own: dict[str, tuple[int, _Node]] = {}
        merged: dict[str, tuple[int, _Node]] = {}
        for event in self._until_end():
            key = self._node(event, depth)
            if key.items is not None or key.entries is not None:
                raise _Refused(key.line, "a key is a list or a mapping", "Put it in quotes.")
            name = event.value if isinstance(event, events.ScalarEvent) else str(key.scalar)
            if odd := _ODD_INDENT.match(name):
                what = f"the special space U+{ord(odd[1]):04X}"
                raise _Refused(key.line, f"the line is indented with {what}", "Indent with spaces.")
            value = self._node(next(self._stream), depth)
            if name == "<<":
                for source in [value] if value.items is None else value.items:
                    if source.entries is None:
                        raise _Refused(key.line, "`<<` takes a mapping", "Write `<<: *anchor`.")
                    merged = source.entries | merged
            elif name in own:
                self._report.error(
                    key.line,
                    f"the key {quote(name)} is repeated (first on line {own[name][0]})",
                    "Keep one of them.",
                )
            else:
                own[name] = (key.line, value)
        return merged | own

    def _count(self, line: int, values: int, text: int, depth: int) -> None:
        self._values += values
        self._text += text
        if depth > MAX_DEPTH:
            raise _Refused(line, f"nested more than {MAX_DEPTH} levels deep", "Flatten it.")
        if self._values > MAX_VALUES or self._text > MAX_TEXT:
            raise _Refused(
                line,
                f"over {MAX_VALUES:,} values or {MAX_TEXT // 1024} KiB once aliases are expanded",
                "Use fewer aliases, or split the pipeline.",
            )


def _scalar(event: Any, line: int) -> Any:
    text: str = event.value
    if not event.style and (odd := _ODD_AFTER_KEY.match(text)):
        raise _odd_after_key(line, odd[1])
    if re.search("[\ud800-\udfff]", text):
        try:  # JSON spells an emoji as two escapes
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise _Refused(line, "an escape names half a character", "Remove it.") from None
    if event.tag in ("!", _TAG + "str") or (event.style and event.tag is None):
        return text
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INT.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _expand(node: _Node, at: Location, report: Report) -> Any:
    if node.items is not None:
        for index, item in enumerate(node.items):
            report.place((*at, index), item.line)
        return [_expand(item, (*at, i), report) for i, item in enumerate(node.items)]
    if node.entries is not None:
        for key, (line, _) in node.entries.items():
            report.place((*at, key), line)
        return {key: _expand(v, (*at, key), report) for key, (_, v) in node.entries.items()}
    return node.scalar
