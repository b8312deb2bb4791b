"""A layer's work beside its matrix product, in place: on whole values, or on their `halves`."""

import numpy as np
from numba import njit

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


@njit(cache=True, error_model="numpy")
def activate(values: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            values[row, unit] = _activation(values[row, unit] + bias[unit], relu)


@njit(cache=True, error_model="numpy")
def activate_halves(values: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    half = np.uint64(values.shape[1] // 2)
    for row in range(len(values)):
        parts = values[row]
        for unit in range(half):
            even, odd = parts[unit] + bias[unit], parts[half + unit]
            left, right = _activation(even + odd, relu), _activation(even - odd, relu)
            parts[unit], parts[half + unit] = _HALF * (left + right), _HALF * (left - right)


@njit(cache=True, inline="always")
def _activation(value: np.float32, relu: bool) -> np.float32:
    if relu:
        return _ZERO if value < _ZERO else value  # A NaN passes through.
    return _tanh(value)


@njit(cache=True, inline="always")
def _tanh(value: np.float32) -> np.float32:
    """To float32's precision, and several times as fast as NumPy's.

    Lambert's continued fraction gives tanh(x / 2) as p / q; the double-angle rule does the rest.
    """
    f32 = np.float32
    x = _HALF * (f32(9.5) if value > f32(9.5) else f32(-9.5) if value < f32(-9.5) else value)
    square = x * x
    p = x * (f32(135135) + square * (f32(17325) + square * (f32(378) + square)))
    q = f32(135135) + square * (f32(62370) + square * (f32(3150) + square * f32(28)))
    return (p + p) * q / (p * p + q * q)


@njit(cache=True, inline="always")
def _derivative(output: np.float32, relu: bool) -> np.float32:
    return (_ONE if output > _ZERO else _ZERO) if relu else _ONE - output * output


@njit(cache=True)
def add_bias(values: np.ndarray, bias: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            values[row, unit] += bias[unit]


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
