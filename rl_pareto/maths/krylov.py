"""Solvers that know a symmetric positive-definite matrix only by its products."""

from collections.abc import Callable

import numpy as np

Product = Callable[[np.ndarray], np.ndarray]


def conjugate_gradient(product: Product, target: np.ndarray, iterations: int) -> np.ndarray:
    """Approach the x for which `product(x)` is `target`, in a set number of iterations."""
    solution = np.zeros(target.shape)
    residual = direction = target.astype(np.float64)
    error = residual @ residual
    solved = error * 1e-24  # Going on from here would divide rounding noise by itself.
    for _ in range(iterations):
        if error <= solved:
            break
        image = product(direction)
        length = error / (direction @ image)
        solution += length * direction
        residual = residual - length * image
        error, last_error = residual @ residual, error
        direction = residual + error / last_error * direction
    return solution


def largest_eigenvalue(product: Product, start: np.ndarray, iterations: int = 20) -> float:
    """Power iteration from `start`; 0 if that is zero."""
    for _ in range(iterations):
        if start.any():
            start = product(start / np.linalg.norm(start))
    return float(np.linalg.norm(start))
