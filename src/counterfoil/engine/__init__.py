"""Admit, call, record, and recover from evidence. Every external write passes through here."""
