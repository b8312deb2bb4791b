"""The fast engine: the Point and the Car of Safety-Gymnasium 1.0.0, batched and compiled."""
