"""Checks the URLs that the console and its webhook are given."""

from urllib.parse import urlsplit


def web_address(option: str, address: str) -> str:
    """`address`, if it is a web address. The error never quotes it, as it may hold a secret."""
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not address.isascii() or not address.isprintable() or " " in address:
        raise ValueError(f"{option} must be a URL that begins with https:// or http://")
    return address
