"""Stateless functions on arrays."""
