"""A mirror image of a vector."""

from typing import NamedTuple

import numpy as np


class Reflection(NamedTuple):
    """In the mirrored world a vector `x` reads `sign * x[order]`."""

    order: np.ndarray
    sign: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.sign * values[..., self.order]

    @classmethod
    def identity(cls, size: int) -> Reflection:
        return cls(np.arange(size), np.ones(size, np.float32))

    def padded(self, count: int) -> Reflection:
        """For a vector with `count` more values, which the mirror leaves as they are."""
        return self.then(Reflection.identity(count))

    def then(self, other: Reflection) -> Reflection:
        """For two vectors, end to end."""
        order = np.r_[self.order, len(self.order) + other.order]
        return Reflection(order, np.r_[self.sign, other.sign])
