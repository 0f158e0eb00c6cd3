"""The SQL behind delayed commands."""
