"""A multilayer perceptron on one flat vector, differentiated by hand.

At these sizes autograd's bookkeeping costs more than the arithmetic. The tests hold every
derivative here to PyTorch's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import njit

from rl_pareto.envs.priors import Mirror

CHUNK = 1024
"""Rows at a time for which the activations stay in the processor's cache."""


@dataclass(init=False, eq=False)
class Network:
    params: np.ndarray
    """Each layer's [in, out] weights and [out] bias, then `spare` values for the owner's use."""

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str,
        rng: np.random.Generator,
        *,
        spare: int = 0,
        mirrors: tuple[Mirror, Mirror] | None = None,
    ) -> None:
        self.sizes, self.relu = tuple(sizes), activation == "relu"
        self._offsets = np.cumsum([0] + [(i + 1) * o for i, o in pairwise(sizes)]).tolist()
        self.params = np.zeros(self._offsets[-1] + spare, np.float32)
        self._mirror = mirrors and self._parameter_mirror(*mirrors)
        self._buffers: dict[tuple[str, int], np.ndarray] = {}
        self.layers = self.split(self.params)
        self.spare = self.spare_of(self.params)
        for weights, _ in self.layers:
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)
        self.layers[-1][0][:] *= 0.01
        if self._mirror:
            self.params[:] = self.project(self.params) * 2**0.5  # Averaging halved the variance.

    def split(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of a vector laid out like `params`, as each layer's weights and bias."""
        blocks = [
            vector[start:end].reshape(-1, width)
            for (start, end), width in zip(pairwise(self._offsets), self.sizes[1:], strict=True)
        ]
        return [(block[:-1], block[-1]) for block in blocks]

    def spare_of(self, vector: np.ndarray) -> np.ndarray:
        return vector[..., self._offsets[-1] :]

    def forward(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs [B, D], then each layer's outputs; valid until the next call."""
        trace = [inputs]
        for depth, (weights, bias) in enumerate(self.layers, 1):
            hidden = np.dot(trace[-1], weights, out=self._buffer("value", depth, len(inputs)))
            is_hidden = depth < len(self.layers)
            _add_bias(hidden, bias, is_hidden and self.relu)
            if is_hidden and not self.relu:
                np.tanh(hidden, out=hidden)
            trace.append(hidden)
        return trace

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """[B, out] outputs, for any number of rows."""
        outputs = np.empty((len(inputs), self.sizes[-1]), np.float32)
        for start in range(0, len(inputs), CHUNK):
            outputs[start : start + CHUNK] = self.forward(inputs[start : start + CHUNK])[-1]
        return outputs

    def backward(self, trace: list[np.ndarray], slope: np.ndarray) -> np.ndarray:
        """The [P] gradient of `sum(slope * outputs)`, for a [B, out] slope."""
        gradient = np.zeros_like(self.params)
        parts = self.split(gradient)
        _sum_rows(slope, parts[-1][1])
        for depth in range(len(parts) - 1, -1, -1):
            np.dot(trace[depth].T, slope, out=parts[depth][0])
            if depth:
                buffer = self._buffer("slope", depth, len(slope))
                slope = np.dot(slope, self.layers[depth][0].T, out=buffer)
                _through_activation(slope, trace[depth], self.relu, parts[depth - 1][1])
        return gradient

    def tangent(self, trace: list[np.ndarray], direction: np.ndarray) -> np.ndarray:
        """[B, out] the outputs' derivative along a [P] direction in the parameters."""
        rows, change = len(trace[0]), None
        for depth, (weights, bias) in enumerate(self.split(direction), 1):
            total = np.dot(trace[depth - 1], weights, out=self._buffer("tangent", depth, rows))
            if change is not None:
                buffer = self._buffer("slope", depth, rows)
                total += np.dot(change, self.layers[depth - 1][0], out=buffer)
            _add_bias(total, bias, False)
            if depth < len(self.layers):
                _through_activation(total, trace[depth], self.relu, np.zeros_like(bias))
            change = total
        return total

    def project(self, vector: np.ndarray) -> np.ndarray:
        """The part of a [P] vector that keeps the network symmetric.

        A gradient so projected is that of the batch together with its mirror image.
        """
        return _mean_with_mirror(vector, *self._mirror) if self._mirror else vector

    def _parameter_mirror(self, inputs: Mirror, outputs: Mirror) -> Mirror:
        """Hidden units come in pairs that trade places in the mirrored world."""
        hidden = [Mirror(np.arange(n)[::-1], np.ones(n, np.float32)) for n in self.sizes[1:-1]]
        order, sign = np.arange(self.params.size, dtype=np.uint32), np.ones_like(self.params)
        sides = pairwise([inputs, *hidden, outputs])
        for (before, after), places, signs in zip(
            sides, self.split(order), self.split(sign), strict=True
        ):
            places[0][:] = places[0][np.ix_(before.order, after.order)]
            places[1][:] = places[1][after.order]
            signs[0][:], signs[1][:] = np.outer(before.sign, after.sign), after.sign
        return Mirror(order, sign)

    def _buffer(self, use: str, depth: int, rows: int) -> np.ndarray:
        buffer = self._buffers.get((use, depth))
        if buffer is None or len(buffer) < rows:
            buffer = self._buffers[use, depth] = np.empty((rows, self.sizes[depth]), np.float32)
        return buffer[:rows]


@njit(cache=True)
def _add_bias(values: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    floor = np.float32(0 if relu else -np.inf)
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            value = values[row, unit] + bias[unit]
            values[row, unit] = floor if value < floor else value  # A NaN passes through.


@njit(cache=True)
def _through_activation(
    slope: np.ndarray, values: np.ndarray, relu: bool, sums: np.ndarray
) -> None:
    """Multiply by the activation's derivative at its outputs `values`; add up each column."""
    zero, one = np.float32(0), np.float32(1)
    for row in range(slope.shape[0]):
        for unit in range(slope.shape[1]):
            value = values[row, unit]
            derivative = (one if value > zero else zero) if relu else one - value * value
            slope[row, unit] *= derivative
            sums[unit] += slope[row, unit]


@njit(cache=True, fastmath={"reassoc"})
def _sum_rows(values: np.ndarray, sums: np.ndarray) -> None:
    for unit in range(values.shape[1]):
        total = np.float32(0)
        for row in range(values.shape[0]):
            total += values[row, unit]
        sums[unit] = total


@njit(cache=True)
def _mean_with_mirror(vector: np.ndarray, order: np.ndarray, sign: np.ndarray) -> np.ndarray:
    mean = np.empty_like(vector)
    for i in range(len(vector)):
        mean[i] = (vector[i] + sign[i] * vector[order[i]]) * np.float32(0.5)
    return mean
