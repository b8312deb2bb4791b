"""The on-disk format, evaluation and export."""
