"""Holds the store against a provider's ledger.

A run reads the whole ledger into a spool (`loading`), compares it with the records (`matching`),
and only then changes anything (`applying`). So a bad ledger changes nothing.
"""
