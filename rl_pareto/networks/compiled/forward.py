"""A perceptron's forward pass, for training and for acting."""

from collections.abc import Callable, Sequence

import numpy as np

from rl_pareto.networks.compiled.activations import activate, activate_halves, add_bias
from rl_pareto.networks.compiled.products import multiply

Blocks = Sequence[tuple[np.ndarray, np.ndarray]]
"""Each layer's [1 or 2, in, out] diagonal blocks, and its bias."""


def layer_outputs(
    blocks: Blocks, inputs: np.ndarray, relu: bool, room: Callable[[int], np.ndarray] | None = None
) -> list[np.ndarray]:
    """The [B, D] float32 inputs, then each layer's outputs, in `room(depth)` if that is given."""
    trace = [inputs]
    for depth, (weights, bias) in enumerate(blocks, 1):
        out = room(depth) if room else np.empty((len(inputs), len(bias)), np.float32)
        trace.append(values := times(trace[-1], weights, out))
        if depth == len(blocks):
            add_bias(values, bias)
        else:
            (activate_halves if len(weights) == 2 else activate)(values, bias, relu)
    return trace


def sides(values: np.ndarray, count: int) -> np.ndarray:
    """A [count, B, N / count] view of [B, N] values."""
    if count == 1:
        return values[None]
    return values.reshape(len(values), count, values.shape[1] // count).swapaxes(0, 1)


def times(values: np.ndarray, blocks: np.ndarray, out: np.ndarray) -> np.ndarray:
    multiply(sides(values, len(blocks)), blocks, sides(out, len(blocks)))
    return out
