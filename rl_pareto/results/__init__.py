"""The names by which the manual's programs read results."""
