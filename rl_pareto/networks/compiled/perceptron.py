"""A multilayer perceptron on one flat vector, differentiated by hand.

At these sizes autograd's bookkeeping costs more than the arithmetic. The tests hold every
derivative here to PyTorch's.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numba import njit

from rl_pareto.maths.memory import aligned_zeros
from rl_pareto.maths.reflection import Reflection
from rl_pareto.networks.compiled.activations import (
    add_bias,
    chain,
    chain_halves,
)
from rl_pareto.networks.compiled.forward import layer_outputs, sides, times
from rl_pareto.networks.compiled.products import multiply
from rl_pareto.networks.compiled.symmetry import Halves

CHUNK = 1024
"""Rows at a time for which the activations stay in the processor's cache."""


class Perceptron:
    """A `Network`. Its `params` are each layer's [in, out] weights and bias, then `extra`."""

    state_size = 0

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str,
        rng: np.random.Generator,
        *,
        extra: int = 0,
        reflections: tuple[Reflection, Reflection] | None = None,
    ) -> None:
        self.sizes, self.relu = tuple(sizes), activation == "relu"
        self._offsets = np.cumsum([0] + [(i + 1) * o for i, o in pairwise(sizes)]).tolist()
        self.params = aligned_zeros(self._offsets[-1] + extra, np.float32)
        self._buffers: dict[tuple[str, int], np.ndarray] = {}
        self.layers = self.split(self.params)
        self.extra = self.params[self._offsets[-1] :]
        for weights, _ in self.layers:
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)
        self.layers[-1][0][:] *= 0.01

        self._halves, self._reflection, self.widths = None, None, self.sizes
        if reflections:
            # Hidden units come in pairs that trade places in the mirrored world.
            hidden = [Reflection(np.arange(n)[::-1], np.ones(n, np.float32)) for n in sizes[1:-1]]
            layers = [reflections[0], *hidden, reflections[1]]
            self._halves, self._reflection = (
                Halves(layers, extra),
                self._parameter_reflection(layers),
            )
            self.widths = (*self._halves.widths, sizes[-1])
            self.params[:] = self.project(self.params) * 2**0.5  # Averaging halved the variance.
        # What is multiplied by, and its gradient: the parameters themselves, or their halves.
        size = self._halves.fold.shape[0] if self._halves else self.params.size
        self._working = aligned_zeros(size, np.float32) if self._halves else self.params
        self._gradient = aligned_zeros(size, np.float32)
        self._blocks, self._gradient_blocks = map(self._in_blocks, (self._working, self._gradient))

    def split(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of a vector laid out like `params`, as each layer's weights and bias."""
        blocks = [
            vector[start:end].reshape(-1, width)
            for (start, end), width in zip(pairwise(self._offsets), self.sizes[1:], strict=True)
        ]
        return [(block[:-1], block[-1]) for block in blocks]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """[B, D] inputs in the coordinates that the other methods take."""
        return self._halves.encode(inputs) if self._halves else inputs

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._fold()
        self._trace = self._forward(inputs)
        return self._trace[-1]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """[B, out] outputs, for any number of encoded rows."""
        self._fold()
        outputs = np.empty((len(inputs), self.sizes[-1]), np.float32)
        for start in range(0, len(inputs), CHUNK):
            outputs[start : start + CHUNK] = self._forward(inputs[start : start + CHUNK])[-1]
        return outputs

    def backward(self, slope: np.ndarray) -> np.ndarray:
        """The [P] gradient of `sum(slope * outputs)`, for a [B, out] slope.

        If the weights are tied, it is the mean of the batch's and its mirror image's.
        """
        parts, trace = self._gradient_blocks, self._trace
        _sum_rows(slope, parts[-1][1])
        for depth in range(len(parts) - 1, -1, -1):
            count = len(parts[depth][0])
            multiply(sides(trace[depth], count).mT, sides(slope, count), parts[depth][0])
            if depth:
                slope = self._back_through(depth, slope)
        return self._halves.unfold @ self._gradient if self._halves else self._gradient.copy()

    def input_slopes(self, slope: np.ndarray, directions: np.ndarray) -> np.ndarray:
        for depth in range(len(self.layers) - 1, 0, -1):
            slope = self._back_through(depth, slope)
        along = self._buffer("tangent", 1, len(directions))
        return slope @ times(directions, self._blocks[0][0], along).T

    def _back_through(self, depth: int, slope: np.ndarray) -> np.ndarray:
        """From a layer's sums to those of the one before, whose bias gets its gradient."""
        weights = self._blocks[depth][0]
        turned = self._buffer("weights", depth, weights.shape[2]).reshape(weights.mT.shape)
        turned[:] = weights.mT
        slope = times(slope, turned, self._buffer("slope", depth, len(slope)))
        self._through_activation(slope, self._trace[depth], self._gradient_blocks[depth - 1][1])
        return slope

    def tangent(self, direction: np.ndarray) -> np.ndarray:
        """[B, out] the outputs' derivative along a [P] direction in the parameters."""
        trace, change = self._trace, None
        rows = len(trace[0])
        blocks = self._in_blocks(self._halves.fold @ direction if self._halves else direction)
        for depth, (weights, bias) in enumerate(blocks, 1):
            total = times(trace[depth - 1], weights, self._buffer("tangent", depth, rows))
            if change is not None:
                buffer = self._buffer("slope", depth, rows)
                total += times(change, self._blocks[depth - 1][0], buffer)
            add_bias(total, bias)
            if depth < len(blocks):
                self._through_activation(total, trace[depth], np.empty_like(bias))
            change = total
        return total

    def project(self, vector: np.ndarray) -> np.ndarray:
        """The part of a [P] vector that keeps the network symmetric."""
        return (vector + self._reflection(vector)) / 2 if self._reflection else vector

    def is_symmetric(self) -> bool:
        return np.allclose(self.project(self.params), self.params, atol=1e-4)

    def _fold(self) -> None:
        if self._halves:
            self._working[:] = self._halves.fold @ self.params

    def _forward(self, inputs: np.ndarray) -> list[np.ndarray]:
        return layer_outputs(
            self._blocks, inputs, self.relu, lambda depth: self._buffer("value", depth, len(inputs))
        )

    def _through_activation(self, slope: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
        (chain_halves if self._halves else chain)(slope, values, self.relu, sums)

    def _in_blocks(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of a working vector: each layer's [1 or 2, in, out] diagonal blocks, and bias."""
        layers, start = [], 0
        for depth, (before, after) in enumerate(pairwise(self.widths), 1):
            count = 2 if self._halves and depth < len(self.layers) else 1
            end = start + before * after // count
            weights = vector[start:end].reshape(count, before // count, after // count)
            layers.append((weights, vector[end : end + after]))
            start = end + after
        return layers

    def _parameter_reflection(self, layers: list[Reflection]) -> Reflection:
        order, sign = np.arange(self.params.size, dtype=np.uint32), np.ones_like(self.params)
        for (before, after), places, signs in zip(
            pairwise(layers), self.split(order), self.split(sign), strict=True
        ):
            places[0][:] = places[0][np.ix_(before.order, after.order)]
            places[1][:] = places[1][after.order]
            signs[0][:], signs[1][:] = np.outer(before.sign, after.sign), after.sign
        return Reflection(order, sign)

    def _buffer(self, use: str, depth: int, rows: int) -> np.ndarray:
        buffer, width = self._buffers.get((use, depth)), self.widths[depth]
        if buffer is None or len(buffer) < rows:
            buffer = aligned_zeros(rows * width, np.float32).reshape(rows, width)
            self._buffers[use, depth] = buffer
        return buffer[:rows]


@njit(cache=True, fastmath={"reassoc"})
def _sum_rows(values: np.ndarray, sums: np.ndarray) -> None:
    for unit in range(values.shape[1]):
        total = np.float32(0)
        for row in range(values.shape[0]):
            total += values[row, unit]
        sums[unit] = total
