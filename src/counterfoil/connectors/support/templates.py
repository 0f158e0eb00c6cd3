"""Text with `{field}` places, filled from an input. A value is never read as a template."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator

from counterfoil.connectors.framework.provider import Call
from counterfoil.connectors.support.wire import field_text

_PLACE = re.compile(r"\{\{|\}\}|\{(\$key|\$provider_key|[\w-]+(?:\.[\w-]+)*)\}")


def _template(text: str) -> str:
    if re.search("[{}]", _PLACE.sub("", text)):
        raise ValueError(
            "write {field}, {outer.inner}, {$key} or {$provider_key}; double a brace to keep it"
        )
    return text


def _path_template(text: str) -> str:
    if "://" in text:
        raise ValueError("write only the path; the host belongs in the connection's url")
    if not re.fullmatch(r"[A-Za-z0-9._~!$&'()*+,;=:@%/-]*", _PLACE.sub(_blank, text)):
        raise ValueError("percent-encode this path, and put its query under `query`")
    return text


def _blank(place: re.Match[str]) -> str:
    return "" if place[1] else place[0]


Template = Annotated[str, AfterValidator(_template)]
PathTemplate = Annotated[Template, AfterValidator(_path_template)]


def fill(template: str, value: Any, call: Call, escape: Callable[[str], str] = str) -> str:
    def replace(place: re.Match[str]) -> str:
        match place[1]:
            case None:
                return place[0][0]
            case "$key":
                return escape(call.key)
            case "$provider_key":
                return escape(call.provider_key)
            case path:
                return escape(field_text(value, path))

    return _PLACE.sub(replace, template)
