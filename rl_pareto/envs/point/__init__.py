"""The name by which the manual's programs reach the fast engine."""
