"""Finds, starts and stops the local servers that a run needs when it is given no address."""
