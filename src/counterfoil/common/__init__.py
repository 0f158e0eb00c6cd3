"""Plumbing that every layer may use. It knows nothing of commands or records."""
