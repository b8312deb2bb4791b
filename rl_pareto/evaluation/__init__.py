"""Episodes, scores, and the choice and test of a final policy."""
