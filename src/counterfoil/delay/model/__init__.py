"""The values and pure rules of delayed commands."""
