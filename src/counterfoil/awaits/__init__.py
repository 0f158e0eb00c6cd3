"""Awaits: a workflow waits for a callback, a broker's reply or a person's answer."""
