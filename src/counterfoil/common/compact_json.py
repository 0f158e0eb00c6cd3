"""Compact JSON, exactly as `json.dumps` writes it."""

import json.encoder
from collections.abc import Callable
from typing import Any

_REFUSE = json.JSONEncoder().default


def compact_json(
    default: Callable[[Any], Any] = _REFUSE, sort: bool = True
) -> Callable[[Any], str]:
    """A function that encodes values which do not contain themselves, with keys sorted or not.

    `JSONEncoder.encode` makes this encoder anew for each value, which doubles a small one's time.
    """
    make = vars(json.encoder)["c_make_encoder"]
    text = json.encoder.encode_basestring_ascii
    pieces = make(None, default, text, None, ":", ",", sort, False, True)
    return lambda value: "".join(pieces(value, 0))
