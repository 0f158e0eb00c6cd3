"""Faults that must not stop the workers: a deploy, a locked row, a hung proxy and a failover."""
