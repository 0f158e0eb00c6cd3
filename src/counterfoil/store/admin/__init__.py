"""What operators do to a whole store: check, export, import, prune and erase."""
