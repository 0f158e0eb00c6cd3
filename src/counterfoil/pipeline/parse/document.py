"""Reads a YAML file into plain values, under limits, noting the line of every key.

Values are built from ruamel's node graph and never by its constructors, so no tag can make an
object. The limits are counted with every alias expanded.
"""

import json
import re
import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from counterfoil.pipeline.parse.problems import Location, ProblemReport, quote

MAX_BYTES = 512 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000
MAX_TEXT = 2 * MAX_BYTES

_TAG = "tag:yaml.org,2002:"
_NO_TAG = "?"
_PLAIN_TAGS = frozenset(_TAG + t for t in ("str", "int", "float", "bool", "null", "map", "seq"))
# A leading zero stays text: 007 is an id far more often than it is a number.
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})?\.[0-9]+([eE][-+]?[0-9]{1,2})?")
_ODD_SPACES = "\u00a0\u2000-\u200b\u202f\u3000"
_ODD_INDENT = re.compile(f"^ *([\t{_ODD_SPACES}])")
_ODD_AFTER_KEY = re.compile(rf"^[ -]*[\w.-]+:([{_ODD_SPACES}])")


class _DocumentError(Exception):
    def __init__(self, line: int, message: str, fix: str) -> None:
        self.line, self.message, self.fix = line, message, fix


class _NoTagResolver(VersionedResolver):
    """Marks each node that the file gives no tag, where ruamel would guess at a type."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return Tag(suffix=_NO_TAG)


def read_document(path: Path, report: ProblemReport) -> dict[str, Any] | None:
    """The file's top-level mapping, or None with the reason in the report."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        report.error(1, f"cannot read the file: {error.strerror}", "Check the path.")
        return None
    return parse_document(data, report)


def parse_document(data: bytes, report: ProblemReport) -> dict[str, Any] | None:
    try:
        if (root := _compose(_decode(data))) is None:
            return {}
        if not isinstance(root, MappingNode):
            raise _DocumentError(
                _line(root), "the top level is not a mapping", "Write `key: value` lines."
            )
        mapping: dict[str, Any] = _Expander(report).value(root, (), ())
    except _DocumentError as error:
        report.error(error.line, error.message, error.fix)
        return None
    return mapping


def _decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise _DocumentError(1, f"the file is over {MAX_BYTES // 1024} KiB", "Split the pipeline.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise _DocumentError(line, "the file is not UTF-8 text", "Save it as UTF-8.") from None
    text = re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a")
    # Editors leave tabs at the ends of lines, where YAML's scanner refuses them. Block scalars
    # keep theirs, since there they are content.
    if "\t" in text and not re.search(r"[|>][-+0-9]{0,2}\s*(#.*)?$", text, re.MULTILINE):
        text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    return text


def _compose(text: str) -> Node | None:
    """The one document in `text`, or None if it is empty."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = _NoTagResolver
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = [node for node in yaml.compose_all(text) if not _is_null(node)]
    except RecursionError:
        raise _too_deep(1) from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except ReaderError as error:
        raise _DocumentError(
            text.count("\n", 0, error.position) + 1,
            f"the file holds the control character U+{error.character:04X}",
            "Remove it, and save the file as UTF-8.",
        ) from None
    except (YAMLError, ValueError, OverflowError, AssertionError):
        # The scanner raises these for a bad escape or an unknown %YAML version.
        raise _DocumentError(1, "invalid YAML", "Check its escapes and its % directives.") from None
    if len(found) > 1:
        raise _DocumentError(_line(found[1]), "a second YAML document", "Keep one in each file.")
    return found[0] if found else None


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and _scalar(node) is None


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _too_deep(line: int) -> _DocumentError:
    return _DocumentError(line, f"nested more than {MAX_DEPTH} levels deep", "Flatten it.")


def _syntax_error(error: MarkedYAMLError, text: str) -> _DocumentError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    lines = text.split("\n")
    for number in (line, line - 1):
        if 0 < number <= len(lines) and (odd := _ODD_INDENT.match(lines[number - 1])):
            what = "a tab" if odd[1] == "\t" else f"the special space U+{ord(odd[1]):04X}"
            return _DocumentError(
                number, f"the line is indented with {what}", "Indent with spaces."
            )
        if 0 < number <= len(lines) and (odd := _ODD_AFTER_KEY.match(lines[number - 1])):
            return _odd_after_key(number, odd[1])
        if 0 < number <= len(lines) and lines[number - 1].startswith("```"):
            return _DocumentError(number, "this line is a Markdown code fence", "Remove it.")
    fix = "Check the indentation, brackets and quotes here"
    if error.context_mark and error.context_mark.line + 1 != line:
        fix += f" and from line {error.context_mark.line + 1}"
    return _DocumentError(line, f"invalid YAML: {error.problem}", fix + ".")


def _odd_after_key(line: int, space: str) -> _DocumentError:
    message = f"the special space U+{ord(space):04X} follows a key"
    return _DocumentError(line, message, "Type an ordinary space there.")


class _Expander:
    """Builds plain values from nodes. An alias is the same node again, and is counted again."""

    def __init__(self, report: ProblemReport) -> None:
        self._report = report
        self._values = 0
        self._text = 0

    def value(self, node: Node, at: Location, within: tuple[Node, ...]) -> Any:
        self._check_node(node, within)
        if isinstance(node, ScalarNode):
            return _scalar(node)
        within = (*within, node)
        if isinstance(node, MappingNode):
            entries = self._entries(node, within)
            for name, (line, _) in entries.items():
                self._report.place((*at, name), line)
            return {name: self.value(v, (*at, name), within) for name, (_, v) in entries.items()}
        for index, item in enumerate(node.value):
            self._report.place((*at, index), _line(item))
        return [self.value(item, (*at, index), within) for index, item in enumerate(node.value)]

    def _entries(self, node: Node, within: tuple[Node, ...]) -> dict[str, tuple[int, Node]]:
        """Each key of a mapping with its line and its value, including those merged by `<<`."""
        own: dict[str, tuple[int, Node]] = {}
        merged: dict[str, tuple[int, Node]] = {}
        for key, value in node.value:
            self._check_node(key, within)
            line, name = _line(key), key.value
            if not isinstance(key, ScalarNode):
                raise _DocumentError(line, "a key is a list or a mapping", "Put it in quotes.")
            _scalar(key)
            if odd := _ODD_INDENT.match(name):
                what = f"the special space U+{ord(odd[1]):04X}"
                raise _DocumentError(
                    line, f"the line is indented with {what}", "Indent with spaces."
                )
            if name == "<<":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        raise _DocumentError(line, "`<<` takes a mapping", "Write `<<: *anchor`.")
                    self._check_node(source, within)
                    merged = self._entries(source, (*within, source)) | merged
            elif name in own:
                message = f"the key {quote(name)} is repeated (first on line {own[name][0]})"
                self._report.error(line, message, "Keep one of them.")
            else:
                own[name] = (line, value)
        return merged | own

    def _check_node(self, node: Node, within: tuple[Node, ...]) -> None:
        """Counts a node, and refuses one that has a custom tag or is over a limit."""
        line = _line(node)
        if node.tag != _NO_TAG and node.tag not in _PLAIN_TAGS:
            raise _DocumentError(line, f"the tag {quote(node.tag)} is not allowed", "Remove it.")
        if node in within:
            name = quote(f"*{node.anchor}")
            raise _DocumentError(line, f"the alias {name} has no finished anchor above it", "")
        if len(within) >= MAX_DEPTH:
            raise _too_deep(line)
        self._values += 1
        self._text += len(node.value) if isinstance(node, ScalarNode) else 0
        if self._values > MAX_VALUES or self._text > MAX_TEXT:
            raise _DocumentError(
                line,
                f"over {MAX_VALUES:,} values or {MAX_TEXT // 1024} KiB once aliases are expanded",
                "Use fewer aliases, or split the pipeline.",
            )


def _scalar(node: ScalarNode) -> Any:
    text: str = node.value
    line = _line(node)
    if not node.style and (odd := _ODD_AFTER_KEY.match(text)):
        raise _odd_after_key(line, odd[1])
    if re.search("[\ud800-\udfff]", text):
        try:  # JSON spells an emoji as two escapes.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise _DocumentError(line, "an escape names half a character", "Remove it.") from None
    if node.tag == _TAG + "str" or (node.style and node.tag == _NO_TAG):
        return text
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INT.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
