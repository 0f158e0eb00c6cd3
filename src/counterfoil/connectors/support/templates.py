"""Fills `{field}` placeholders from an input. A value is never itself read as a template."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator

from counterfoil.connectors.framework.provider import Call
from counterfoil.connectors.support.text import field_text
from counterfoil.core.outcomes import TerminalFailure

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\$key|\$provider_key|\$reference|[\w-]+(?:\.[\w-]+)*)\}")


def _check_template(text: str) -> str:
    if re.search("[{}]", _PLACEHOLDER.sub("", text)):
        raise ValueError(
            "write {field}, {outer.inner}, {$key} or {$provider_key}; double a brace to keep it"
        )
    return text


def _check_path(text: str) -> str:
    if "://" in text:
        raise ValueError("write only the path; the host belongs in the connection's url")
    if not re.fullmatch(r"[A-Za-z0-9._~!$&'()*+,;=:@%/-]*", _PLACEHOLDER.sub(_drop_field, text)):
        raise ValueError("percent-encode this path, and put its query under `query`")
    return text


def _drop_field(found: re.Match[str]) -> str:
    return "" if found[1] else found[0]


Template = Annotated[str, AfterValidator(_check_template)]
PathTemplate = Annotated[Template, AfterValidator(_check_path)]


def fill(template: str, value: Any, call: Call, escape: Callable[[str], str] = str) -> str:
    """Replace each placeholder with its text, passed through `escape`."""

    def replace(found: re.Match[str]) -> str:
        match found[1]:
            case None:
                return found[0][0]
            case "$key":
                return escape(call.key)
            case "$provider_key":
                return escape(call.provider_key)
            case "$reference" if call.reference is None:
                raise TerminalFailure("nothing was sent: the provider has given no {$reference}")
            case "$reference":
                return escape(call.reference or "")
            case path:
                return escape(field_text(value, path))

    return _PLACEHOLDER.sub(replace, template)
