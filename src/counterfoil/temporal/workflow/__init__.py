"""What runs inside a workflow. It is deterministic, and imports only `core`."""
