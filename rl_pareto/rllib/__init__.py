"""The RLlib classes: glue, no equations."""
