"""The clients that schedule, cancel and reschedule messages."""
