"""Makes the commands that the library suggests ready to paste."""

import re
import shlex

from counterfoil.cli.options import StoreChoice


def decision_flags(store: StoreChoice, converter: str | None, target: str | None) -> str:
    """The options that a decision about this record needs as well."""
    named = (("--import", target), ("--converter", converter))
    return "".join(f" {flag} {shlex.quote(to)}" for flag, to in named if to) + store.flags()


def with_flags(text: str, command_id: str, flags: str) -> str:
    """`text`, with `flags` added to each decision that it suggests for this record."""
    verbs = "retry|resolve|redo|undo|observe"
    suggested = rf"counterfoil (?:{verbs}) {re.escape(shlex.quote(command_id))}"
    # `dismiss` checks no value, and so takes no --import.
    plain = re.sub(r"^ --import (?:'[^']*'|\S+)", "", flags)
    dismissal = f"counterfoil dismiss {shlex.quote(command_id)}"
    text = text.replace(dismissal, dismissal + plain)
    return re.sub(suggested, lambda found: found[0] + flags, text)
