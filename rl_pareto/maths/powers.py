"""Whole powers of chosen columns."""

import numpy as np
from numba import njit


@njit(cache=True)
def column_powers(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """`values[:, terms[0]] ** terms[1]`, for float32 values and powers up to 31, by squaring."""
    columns, powers, one = terms[0], terms[1], np.float32(1)
    result = np.empty((len(values), len(columns)), np.float32)
    for row in range(len(values)):
        source, out = values[row], result[row]
        for i in range(len(columns)):
            out[i] = source[columns[i]]
        for i in range(len(columns)):
            square, product = out[i], one
            for bit in range(5):
                product *= square if powers[i] & (1 << bit) else one
                square *= square
            out[i] = product
    return result
