"""The library's logger, and how to name an error in it without quoting the user's data."""

import logging

log = logging.getLogger("counterfoil")


def describe(error: BaseException) -> str:
    """The text of one of the library's own errors, or else only the error's class name.

    The message of any other error may quote a payload or a secret.
    """
    ours = type(error).__module__.startswith("counterfoil.") and hasattr(error, "facts")
    return str(error) if ours else type(error).__name__
