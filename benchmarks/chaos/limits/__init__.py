"""Limits, breakers and pauses, with three worker processes on PostgreSQL."""
