"""Runs commands and pipelines from a file, on a worker inside the `counterfoil` program."""
