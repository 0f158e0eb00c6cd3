"""Protocol code that the shipped connectors share."""
