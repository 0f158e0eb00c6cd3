"""A command's input: reading it from the payloads that were sent, and comparing two of them."""
