"""Makes text from outside safe to store and to show."""

import re

MAX_ERROR_CHARS = 2000
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def trimmed(text: str, limit: int = MAX_ERROR_CHARS) -> str:
    """`text` cut to `limit`, without the characters that databases and protobuf refuse."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def spreadsheet_text(text: str) -> str:
    """`text` as a cell that no spreadsheet takes for a formula, whichever delimiter it expects."""
    return re.sub(r"""(^|[,;])(?=[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20])""", r"\1'", printable(text))


def code_span(text: str) -> str:
    """`text` as Markdown code that nothing inside it can end."""
    text = printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{text}{fence}" if fence == "`" else f"{fence} {text} {fence}"


def message_of(error: BaseException) -> str:
    """An exception's own words, trimmed."""
    try:
        message = getattr(error, "message", None)
        return trimmed(message if isinstance(message, str) and message else str(error))
    except Exception:
        return ""
