"""Every address of the console."""

from counterfoil.control.console_app.pages import (
    approvals,
    awaits,
    commands,
    inbox,
    messages,
    reconcile,
    record,
)

PAGES = [
    page
    for module in (inbox, record, approvals, commands, reconcile, awaits, messages)
    for page in module.PAGES
]
