"""Networks, per-objective gradients and step rules, on a plain batch."""
