"""The fast engine: the six Point tasks of Safety-Gymnasium 1.0.0, batched and compiled."""
