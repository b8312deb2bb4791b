"""A layer's work beside its matrix product, in place: on whole values, or on their `halves`."""

import numpy as np
from numba import njit

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


def activate(values: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    add_bias(values, bias, relu)
    if not relu:
        np.tanh(values, out=values)


def activate_halves(values: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    if relu:
        _relu_halves(values, bias)
        return
    even, odd = np.hsplit(values + bias, 2)
    left, right = np.tanh(even + odd), np.tanh(even - odd)
    np.concatenate([left + right, left - right], axis=1, out=values)
    values /= 2


@njit(cache=True, inline="always")
def _relu(value: np.float32) -> np.float32:
    return _ZERO if value < _ZERO else value  # A NaN passes through.


@njit(cache=True, inline="always")
def _derivative(output: np.float32, relu: bool) -> np.float32:
    return (_ONE if output > _ZERO else _ZERO) if relu else _ONE - output * output


@njit(cache=True)
def add_bias(values: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            value = values[row, unit] + bias[unit]
            values[row, unit] = _relu(value) if relu else value


@njit(cache=True)
def _relu_halves(values: np.ndarray, bias: np.ndarray) -> None:
    half = np.uint64(values.shape[1] // 2)
    for row in range(len(values)):
        parts = values[row]
        for unit in range(half):
            even, odd = parts[unit] + bias[unit], parts[half + unit]
            left, right = _relu(even + odd), _relu(even - odd)
            parts[unit], parts[half + unit] = _HALF * (left + right), _HALF * (left - right)


@njit(cache=True)
def chain(slope: np.ndarray, values: np.ndarray, relu: bool, sums: np.ndarray) -> None:
    """Multiply by the activation's derivative at its outputs `values`; add up each column."""
    sums[:] = 0
    for row in range(slope.shape[0]):
        for unit in range(slope.shape[1]):
            slope[row, unit] *= _derivative(values[row, unit], relu)
            sums[unit] += slope[row, unit]


@njit(cache=True)
def chain_halves(slope: np.ndarray, values: np.ndarray, relu: bool, sums: np.ndarray) -> None:
    """`chain`. A bias has no odd part, so only the even columns are added up."""
    half = np.uint64(values.shape[1] // 2)
    sums[:] = 0
    for row in range(len(values)):
        slopes, parts = slope[row], values[row]
        for unit in range(half):
            even, odd = parts[unit], parts[half + unit]
            left = (slopes[unit] + slopes[half + unit]) * _derivative(even + odd, relu)
            right = (slopes[unit] - slopes[half + unit]) * _derivative(even - odd, relu)
            slopes[unit], slopes[half + unit] = _HALF * (left + right), _HALF * (left - right)
            sums[unit] += _HALF * (left + right)
