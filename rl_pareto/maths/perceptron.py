"""A fixed network, for acting."""

from collections.abc import Sequence

import numpy as np

from rl_pareto.maths.activations import activate, add_bias
from rl_pareto.maths.powers import column_powers
from rl_pareto.maths.products import multiply


class Perceptron:
    def __init__(
        self, layers: Sequence[tuple[np.ndarray, np.ndarray]], relu: bool, terms: np.ndarray | None
    ) -> None:
        self.layers = [(weights[None], bias) for weights, bias in layers]
        self.relu, self.terms = relu, terms

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """[B, out] outputs for [B, D] float32 observations."""
        values = (obs if self.terms is None else column_powers(obs, self.terms))[None]
        for depth, (weights, bias) in enumerate(self.layers, 1):
            inputs, values = values, np.empty((1, len(obs), len(bias)), np.float32)
            multiply(inputs, weights, values)
            if depth < len(self.layers):
                activate(values[0], bias, self.relu)
        add_bias(values[0], bias)
        return values[0]
