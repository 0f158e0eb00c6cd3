"""`@command`, and the worker side that joins a Temporal activity to dispatch."""
