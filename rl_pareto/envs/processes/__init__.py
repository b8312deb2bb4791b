"""Environments in other processes: the reference engine's, and slow ones side by side."""
