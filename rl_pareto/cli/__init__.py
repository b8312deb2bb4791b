"""The arguments, and what the terminal shows."""
